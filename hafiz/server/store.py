"""The official SQLite store, with the index and TTL of langgraph.json."""

import sqlite3
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from langgraph.store.base import Op, PutOp, Result, SearchOp, get_text_at_path
from langgraph.store.sqlite import SqliteStore
from langgraph.store.sqlite.aio import AsyncSqliteStore
from langgraph_api import config as server_config
from langgraph_api.graph import resolve_embeddings

from hafiz.server import files
from hafiz_memory.marks import ends_a_forget


class Store(AsyncSqliteStore):
    """Embeds first, then has the blocking store run the whole batch on the connection's thread.

    The parent class embeds while it holds the only connection, and switches threads six times.
    """

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops, vectors = list(ops), {}
        if self.embeddings and (texts := [text for op in ops for text in self._texts(op)]):
            vectors = dict(zip(texts, await self.embeddings.aembed_documents(texts), strict=True))
        if not self.is_setup:
            await self.setup()
        results = await files.run(self.conn, lambda db: self._blocking(db, vectors).batch(ops))
        if any(map(ends_a_forget, ops)):  # The write-ahead log still has the text as it was.
            await files.empty_log(self.conn)
        return results

    async def sweep_ttl(self) -> int:
        return await files.run(self.conn, lambda db: self._blocking(db, {}).sweep_ttl())

    def _texts(self, op: Op) -> list[str]:
        if isinstance(op, PutOp) and op.value is not None and op.index is not False:
            config: Any = self.index_config
            fields = [path for _, path in config["__tokenized_fields"]]
            paths = fields if op.index is None else op.index
            return [text for path in paths for text in get_text_at_path(op.value, path)]
        return [op.query] if isinstance(op, SearchOp) and op.query else []

    def _blocking(self, db: sqlite3.Connection, vectors: dict[str, list[float]]) -> SqliteStore:
        index: Any = self.index_config
        index = index and index | {"embed": lambda texts: [vectors[text] for text in texts]}
        blocking = SqliteStore(db, index=index, ttl=self.ttl_config)
        blocking.is_setup = True
        return blocking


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
