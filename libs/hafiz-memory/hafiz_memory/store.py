"""Reading and writing in ways that hold on every supported store.

The hosted store takes 4 MB in a request or a reply. Its `aget` and `asearch` share one reply, and
its failure, with whoever else is reading, so everything here goes through `abatch`. Some stores
match a prefix loosely (`1` also finds `12`), so every result's namespace is checked.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    SearchItem,
    SearchOp,
)

from .blocking import is_blocking
from .errors import refuse
from .formats import Format, Json
from .scope import PRIVATE, Namespace, Scope

FIRST_PAGE = 32
_SHARED_PAGE, _PAGE_BYTES, _BATCH, _PLAIN_BATCH = 100, 1_000_000, 64, 500
_EMBEDDED = ("text", "reply", "when", "example")
_UNSUPPORTED = {
    "langgraph.store.redis": "Redis's store filters after it pages, so memories would be missed",
    "langgraph.store.mongodb": "MongoDB's store cannot page, and embeds only one field",
}


def require_supported(store: BaseStore | None) -> BaseStore:
    if store is None:
        raise RuntimeError("Memory needs a store: run the graph on a server, or give it one.")
    for module, fault in _UNSUPPORTED.items():
        if any(each.__module__.startswith(module) for each in type(store).__mro__):
            refuse("store", f"{fault}. Use the PostgreSQL, SQLite or in-memory store.")
    return store


async def send(store: BaseStore, operations: Sequence[Op]) -> list[Any]:
    """One trip to the store, for a blocking caller or an async one."""
    if not operations:
        return []
    for _ in range(9):
        try:
            return await _send(store, operations)
        except RuntimeError as error:  # The in-memory store takes no lock against other threads.
            if "during iteration" not in str(error):
                raise
    return await _send(store, operations)


async def _send(store: BaseStore, operations: Sequence[Op]) -> list[Any]:
    if not is_blocking():
        try:
            return await store.abatch(operations)
        except NotImplementedError:  # as SqliteStore's is
            return await asyncio.to_thread(store.batch, operations)
    if (loop := getattr(store, "_loop", None)) and loop is asyncio._get_running_loop():
        raise RuntimeError("This store runs on the current event loop. Use the async method.")
    return store.batch(operations)


class Portable(BaseStore):
    """A store whose `abatch` also works within a blocking call."""

    def __init__(self, store: BaseStore) -> None:
        self._store = store

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        return self._store.batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        return await send(self._store, list(ops))


async def read_all(
    store: BaseStore, prefix: Namespace, first: int = FIRST_PAGE, /, **where: Any
) -> list[Item]:
    """Every item under a prefix whose fields pass the store's filter `where`."""
    # Stores order pages by a time that many items share, so a page can repeat one item and skip
    # another. The count shows that, and pages that break elsewhere then find the rest.
    found: dict[tuple[Namespace, str], Item] = {}
    expected = math.inf
    for attempt in range(first, max(first - FIRST_PAGE, 0), -1):
        items = [item async for page in pages(store, prefix, attempt, **where) for item in page]
        found |= {(item.namespace, item.key): item for item in items}
        if len(found) >= (expected := min(expected, len(items))):
            return list(found.values())
    raise RuntimeError(f"The store did not return every item under {prefix}.")


async def pages(
    store: BaseStore, prefix: Namespace, first: int = FIRST_PAGE, /, **where: Any
) -> AsyncIterator[list[Item]]:
    """One pass over a prefix. A write meanwhile can make it repeat an item, or skip one."""

    async def page(offset: int, limit: int) -> Any:
        return (await send(store, [SearchOp(prefix, where or None, limit, offset)]))[0]

    async for items in _paged(page, first):
        yield _under(prefix, items)


async def read_first(
    store: BaseStore, prefixes: Sequence[Namespace], gets: Sequence[GetOp] = ()
) -> tuple[list[list[Item] | None], list[Item | None]]:
    """In one trip: the items of each prefix, or None if they fill a page; and those of `gets`."""
    with suppress(Exception):  # Stores have no common error for a reply that is too large.
        searches = [SearchOp(prefix, None, _SHARED_PAGE, 0) for prefix in prefixes]
        results = await send(store, [*searches, *gets])
        return [
            _under(prefix, page) if len(page) < _SHARED_PAGE else None
            for prefix, page in zip(prefixes, results, strict=False)
        ], results[len(prefixes) :]
    return [None] * len(prefixes), await send(store, gets)


async def read_small(store: BaseStore, prefix: Namespace) -> list[Item]:
    """`read_all`, for items that are likely to fit into one reply."""
    [items], _ = await read_first(store, [prefix])
    return await read_all(store, prefix) if items is None else items


async def read_items(
    store: BaseStore, namespace: Namespace, keys: Iterable[str], first: int = FIRST_PAGE
) -> dict[str, Item | None]:
    """The items with these keys, and None for each that is not there."""
    gets = [GetOp(namespace, key) for key in dict.fromkeys(keys)]
    paged = _paged(lambda start, limit: send(store, gets[start : start + limit]), first)
    items = [item async for page in paged for item in page]
    return {get.key: item for get, item in zip(gets, items, strict=True)}


async def read_item(store: BaseStore, namespace: Namespace, key: str) -> Item | None:
    return (await read_items(store, namespace, [key]))[key]


async def has_more_than(store: BaseStore, prefix: Namespace, count: int) -> bool:
    return bool((await send(store, [SearchOp(prefix, None, 1, count)]))[0])


async def labels_under(store: BaseStore, prefix: Namespace) -> list[str]:
    """The labels that follow a prefix, in namespaces that hold something."""
    query = ListNamespacesOp((MatchCondition("prefix", prefix),), len(prefix) + 1, 10**7, 0)
    [found] = await send(store, [query])
    below = [tuple(each) for each in found if tuple(each[:-1]) == prefix]
    # The in-memory store also lists those that were emptied, or only read.
    firsts = _paged(
        lambda start, limit: send(
            store, [SearchOp(ns, None, 1, 0) for ns in below[start:][:limit]]
        ),
        FIRST_PAGE,
    )
    held = [bool(items) async for page in firsts for items in page]
    return sorted(each[-1] for each, has_items in zip(below, held, strict=True) if has_items)


async def read_private(store: BaseStore, tenant: Scope, name: str, **where: Any) -> list[Item]:
    """The items in `private(name)` of all of a tenant's users.

    A search of the whole root would read through every user's keyword index as well.
    """
    root = tenant.shared(PRIVATE)
    wanted = (MatchCondition("prefix", root), MatchCondition("suffix", (name,)))
    [listed] = await send(store, [ListNamespacesOp(wanted, None, 10**7, 0)])
    spaces = [ns for ns in map(tuple, listed) if ns[:-2] == root and ns[-1] == name]
    return [
        item for ns in spaces for item in await read_all(store, ns, **where) if item.namespace == ns
    ]


async def nearest(
    store: BaseStore, prefix: Namespace, query: str, limit: int, offset: int = 0
) -> list[SearchItem]:
    """The items closest in meaning to the query, in halves if one reply cannot hold them."""
    try:
        [found] = await send(store, [SearchOp(prefix, None, limit, offset, query)])
    except Exception as error:
        if not (half := limit // 2) or "RESOURCE_EXHAUSTED" not in str(error):
            raise
        first = await nearest(store, prefix, query, half, offset)
        return first + await nearest(store, prefix, query, limit - half, offset + half)
    return _under(prefix, found)


async def write(
    store: BaseStore, operations: Iterable[PutOp], data_format: Format | None = None
) -> None:
    """Run the operations in order. `data_format` has the embedder of those that are indexed."""
    for batch in batches(operations):
        if data_format:
            await embed_ahead(data_format, batch)
        await send(store, batch)


def put(namespace: Namespace, key: str, record: Json | None) -> PutOp:
    """The operation that writes a record, embedding its texts if it has any, or deletes it."""
    return PutOp(namespace, key, record, index=list(_texts(record).values()) or False)


def batches(operations: Iterable[PutOp]) -> Iterable[list[PutOp]]:
    """Short batches, so that others get their turn, in which no text occurs twice."""
    batch: list[PutOp] = []
    texts: set[str] = set()
    size = 0
    for operation in operations:
        own = _texts(operation.value) if operation.index else {}
        is_full = len(batch) >= (_BATCH if texts else _PLAIN_BATCH) or size > _PAGE_BYTES
        if is_full or not texts.isdisjoint(own):
            yield batch
            batch, texts, size = [], set(), 0
        batch.append(operation)
        texts.update(own)
        size += len(str(operation.value).encode(errors="replace"))
    if batch:
        yield batch


async def embed_ahead(data_format: Format, batch: Iterable[PutOp] = ()) -> None:
    """Embed a batch in one request: the hosted store would make one for each record.

    With no batch, this only waits until the embedder has loaded and can tell its name.
    """
    if data_format.embedder and not is_blocking():
        texts = [text for operation in batch if operation.index for text in _texts(operation.value)]
        await data_format.embedder.aembed_documents(texts)


def _under(prefix: Namespace, items: Iterable[Any]) -> list[Any]:
    return [item for item in items if tuple(item.namespace[: len(prefix)]) == prefix]


async def _paged(
    read: Callable[[int, int], Awaitable[Sequence[Any]]], limit: int
) -> AsyncIterator[Sequence[Any]]:
    """Read in pages of about a megabyte. Each is sized by the items of the one before."""
    offset = 0
    while True:
        try:
            page = await read(offset, limit)
        except Exception:  # Stores have no common error for a reply that is too large.
            if limit == 1:
                raise
            limit = max(1, limit // 4)
            continue
        yield page
        if len(page) < limit:
            return
        size = sum(len(orjson.dumps(getattr(item, "value", None))) + 200 for item in page)
        offset, limit = offset + limit, max(1, min(4 * limit, limit * _PAGE_BYTES // size))


def _texts(record: Mapping[str, Any] | None) -> dict[str, str]:
    """Each text to embed, with its field. The in-memory store raises if a batch repeats one."""
    if not record or not record.get("text"):
        return {}
    texts = {text: f"examples[{n}]" for n, text in enumerate(record.get("examples", ()))}
    fields = [name for name in reversed(_EMBEDDED) if isinstance(record.get(name), str)]
    # A reply as short as "Done." says nothing that keywords would not find. One that forgetting
    # has shortened is embedded all the same, or its old vector would stay.
    shortest_reply = 0 if record.get("gaps") else 40
    least = {"reply": shortest_reply}
    return texts | {record[f]: f for f in fields if len(record[f]) > least.get(f, 0)}
