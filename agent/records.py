"""Reading and writing store records, in ways that hold on every back end."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from langgraph.store.base import BaseStore, Item, PutOp

from agent.migrations import Format
from store_config.embeddings import embedder_name

Record = dict[str, Any]
Namespace = tuple[str, ...]

RECORD = Format("record", migrations=[])
"""The format of bookkeeping records. Memories and documents have their own."""

_BATCH = 64


def key_of(*parts: object) -> str:
    """A key that derives from what caused the write, so a replayed run writes nothing new."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def now() -> str:
    return datetime.now(UTC).isoformat()


@lru_cache(maxsize=65_536)
def parse_time(at: str) -> datetime:
    """An ISO 8601 time. One without a zone is taken as UTC."""
    parsed = datetime.fromisoformat(at)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


async def read_all(store: BaseStore, prefix: Namespace, **equal: Any) -> list[Item]:
    """Every item under a prefix, from one query.

    Stores order pages by a time that many items share, so paging by offset can skip some.
    """
    limit = 20_000
    while len(items := await store.asearch(prefix, filter=equal or None, limit=limit)) == limit:
        limit *= 20
    return list(items)


def stamped(record: Mapping[str, Any], data_format: Format) -> Record:
    """The record as it is stored: with its version and, if it has `text`, its embedder."""
    embedder = {"embedder": embedder_name()} if record.get("text") else {}
    return {**record, **embedder, "version": data_format.version}


def put(namespace: Namespace, key: str, record: Record | None) -> PutOp:
    """The operation that writes a record, indexing its `text` if it has one, or deletes it."""
    return PutOp(namespace, key, record, index=["text"] if record and record.get("text") else False)


def batches(operations: Iterable[PutOp]) -> Iterable[list[PutOp]]:
    """Short batches, so that others get their turn, in which no text occurs twice.

    The in-memory store raises on a batch that would embed the same text twice.
    """
    batch: list[PutOp] = []
    texts: set[str] = set()
    for operation in operations:
        text = operation.value.get("text") if operation.value else None
        if len(batch) == _BATCH or text in texts:
            yield batch
            batch, texts = [], set()
        batch.append(operation)
        if text:
            texts.add(text)
    if batch:
        yield batch
