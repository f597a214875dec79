"""This process's copy of one namespace, with a keyword index, kept right across processes.

The store has no keyword search, so each process builds its own. It reads the namespace once, and
from then on only the records that changed.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary, proxy

import structlog
from cachetools import LRUCache
from langgraph.store.base import BaseStore, PutOp

from agent.migrations import Format
from agent.records import FIRST_PAGE, Namespace, Record, batches, put, read_all, read_keys, stamped
from agent.search.changes import Changes
from agent.search.keywords import KeywordIndex
from store_config.embeddings import embedder_name

T = TypeVar("T")

log = structlog.get_logger(__name__)


class Index:
    """Get one from `open_index`. Call `refresh` before reading, and change it by `write`."""

    def __init__(
        self,
        store: BaseStore,
        namespace: Namespace,
        data_format: Format,
        searchable: Callable[[Record], str],
    ) -> None:
        self.namespace = namespace
        self.records: dict[str, Record] = {}
        """By key, upgraded. Each change puts a new dict here, so a reader's copy stands still."""
        self.keywords = KeywordIndex()
        self.outdated: set[str] = set()
        """The keys whose vectors another embedder made, and so cannot be searched."""
        self._store, self._format, self._searchable = store, data_format, searchable
        self._changes = Changes(store, namespace)
        self._lock = asyncio.Lock()

    async def refresh(self, *, force: bool = False) -> Self:
        """Catch up with other writers. `force` also sees edits that left no stamp, as Studio's."""
        async with self._lock:
            await self._catch_up(force)
        return self

    async def write(self, changes: Mapping[str, Record | None]) -> None:
        """Put records in order, deleting those given as None."""
        for batch in batches(
            put(self.namespace, key, record and stamped(record, self._format))
            for key, record in changes.items()
        ):
            async with self._lock:
                await self._write(batch)

    async def reembed(self) -> int:
        """Write outdated records again with the present embedder. Safe to interrupt and repeat."""
        await self.refresh(force=True)
        keys = list(self.outdated)
        for batch in batches(put(self.namespace, key, self.records[key]) for key in keys):
            await self.write(
                {op.key: self.records[op.key] for op in batch if op.key in self.records}
            )
        return len(keys)

    async def _catch_up(self, force: bool) -> None:
        if force:
            self._changes.forget()
        stamps = None if force else await self._changes.read()
        if stamps is None or (keys := self._changes.missed(stamps)) is None:
            found = await self._read_all()
            await self._apply(dict.fromkeys(self.records) | found)
            if stamps is not None and len(found) >= FIRST_PAGE:
                # A deletion between two pages moves a record onto the page that was already read.
                stamps = stamps if stamps == await self._changes.read() else None
        elif keys:
            await self._apply(await read_keys(self._store, self.namespace, keys))
        self._changes.known = stamps

    async def _read_all(self) -> dict[str, Record]:
        return {item.key: item.value for item in await read_all(self._store, self.namespace)}

    async def _write(self, batch: list[PutOp], along: Sequence[PutOp] = ()) -> None:
        """Write records that this index holds, along with others."""
        known = await self._changes.write([*along, *batch], [op.key for op in batch])
        await self._apply({op.key: dict(op.value) if op.value else None for op in batch})
        self._changes.known = known

    async def _apply(self, changes: Mapping[str, Record | None]) -> None:
        upgraded = {key: value and self._format.upgrade(value) for key, value in changes.items()}
        if len(changes) < 8:
            self._index(upgraded)
        else:
            await uncancelled(self._index, upgraded)

    def _index(self, changes: Mapping[str, Record | None]) -> None:
        records, embedder = dict(self.records), embedder_name()
        for key, record in changes.items():
            self.outdated.discard(key)
            if record != records.get(key):
                records.pop(key, None)
                self.keywords.remove(key)
                try:
                    if record:
                        self.keywords.add(key, self._searchable(record))
                        records[key] = record
                except ValueError:
                    log.warning("malformed_record_skipped", format=self._format.name)
            if records.get(key, {}).get("embedder", embedder) != embedder:
                self.outdated.add(key)
        self.records = records


async def uncancelled(function: Callable[..., T], *args: Any) -> T:
    """Call it in a thread. A cancelled run cannot stop that, so it keeps its lock until the end."""
    work = asyncio.ensure_future(asyncio.to_thread(function, *args))
    try:
        return await asyncio.shield(work)
    finally:
        await work


# Kept apart by first label, so that a crowd of users never evicts a collection of documents.
_indexes: WeakKeyDictionary[BaseStore, defaultdict[str, LRUCache[Namespace, Index]]]
_indexes = WeakKeyDictionary()


def open_index(
    store: BaseStore,
    namespace: Namespace,
    data_format: Format,
    searchable: Callable[[Record], str] = lambda record: record.get("text", ""),
    kind: type[Index] = Index,
) -> Index:
    """The index of a namespace.

    `searchable` gives the text to find a record by, or raises ValueError to have it left out.
    """
    recent = _indexes.setdefault(store, defaultdict(lambda: LRUCache(maxsize=1024)))[namespace[0]]
    if namespace not in recent:
        recent[namespace] = kind(proxy(store), namespace, data_format, searchable)
    return recent[namespace]
