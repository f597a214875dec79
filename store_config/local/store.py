"""The official SQLite store, with the index and TTL of langgraph.json."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from langgraph.store.base import Op, PutOp, Result, SearchOp
from langgraph.store.sqlite.aio import AsyncSqliteStore
from langgraph_api import config as server_config
from langgraph_api.graph import resolve_embeddings

from store_config.local import files

_CACHED_TEXTS = 256


class Store(AsyncSqliteStore):
    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        # The parent embeds while it holds the only connection. Now it finds the vectors cached.
        texts = [text for op in ops if (text := _text(op))]
        if self.embeddings and 0 < len(texts) <= _CACHED_TEXTS:
            await self.embeddings.aembed_documents(texts)
        # A run cancelled just after BEGIN would leave the transaction open, and fail all others.
        return await asyncio.shield(super().abatch(ops))


def _text(op: Op) -> str | None:
    if isinstance(op, PutOp) and op.value and op.index is not False:
        text = op.value.get("text")
        return text if isinstance(text, str) else None
    return op.query if isinstance(op, SearchOp) else None


@asynccontextmanager
async def store() -> AsyncIterator[Store]:
    """What `store.path` points at. With a path, the platform leaves the index and TTL to us."""
    config: Any = server_config.STORE_CONFIG
    index: Any = config.get("index")
    if index:
        index = {**index, "embed": resolve_embeddings(index), "text_fields": index.get("fields")}
    async with files.connect_store() as db:
        opened = Store(db, index=index, ttl=config.get("ttl"))
        await opened.setup()
        yield opened
