"""Reading and writing store records, in ways that hold on every back end."""

import hashlib
import json
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import orjson
from langgraph.store.base import BaseStore, GetOp, Item, PutOp

from agent.migrations import Format
from store_config.embeddings import embedder_name

Record = dict[str, Any]
Namespace = tuple[str, ...]

RECORD = Format("record", migrations=[])
"""The format of bookkeeping records. Memories and documents have their own."""

FIRST_PAGE = 32
_PAGE_BYTES = 1_000_000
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


async def read_all(store: BaseStore, prefix: Namespace, **where: Any) -> list[Item]:
    """Every item under a prefix whose fields pass the store's filter `where`."""

    def search(offset: int, limit: int) -> Awaitable[Sequence[Item]]:
        return store.asearch(prefix, filter=where or None, offset=offset, limit=limit)

    # Stores order pages by a time that many items share, so a page can repeat one item and skip
    # another. The count shows that, and pages that break elsewhere then find the rest.
    found: dict[tuple[Namespace, str], Item] = {}
    expected = math.inf
    for attempt in range(FIRST_PAGE, 0, -1):
        items = await _paged(search, attempt)
        found |= {(item.namespace, item.key): item for item in items}
        if len(found) >= (expected := min(expected, len(items))):
            return list(found.values())
    raise RuntimeError(f"The store did not return every item under {prefix}.")


async def read_keys(
    store: BaseStore, namespace: Namespace, keys: Iterable[str]
) -> dict[str, Record | None]:
    """The records with these keys, and None for each that is not there."""
    gets = [GetOp(namespace, key) for key in keys]
    if not gets:
        return {}
    items = await _paged(lambda start, limit: store.abatch(gets[start : start + limit]), FIRST_PAGE)
    return {get.key: item and item.value for get, item in zip(gets, items, strict=True)}


async def _paged(read: Callable[[int, int], Awaitable[Sequence[Any]]], limit: int) -> list[Any]:
    """Read in pages of about a megabyte, going by the last one: a hosted store's cap is four."""
    items: list[Any] = []
    while True:
        try:
            page = await read(len(items), limit)
        except Exception:  # Stores have no common error for a reply that is too large.
            if limit == 1:
                raise
            limit = max(1, limit // 4)
            continue
        items += page
        if len(page) < limit:
            return items
        size = sum(len(orjson.dumps(item and item.value)) + 200 for item in page)
        limit = max(1, min(4 * limit, limit * _PAGE_BYTES // size))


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
