"""This process's copy of one namespace, with a keyword index, kept right across processes.

The store has neither keyword search nor a change feed. So each writer leaves a fresh random stamp
under a key of its own, in the same batch as its changes, and a reader loads the namespace again
only when the stamps differ from those it knows. No two writers share a key, so none is lost.
"""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary, proxy

import structlog
from cachetools import LRUCache
from langgraph.store.base import BaseStore

from agent.migrations import Format
from agent.records import RECORD, Namespace, Record, batches, put, read_all, stamped
from agent.search.keywords import KeywordIndex
from store_config.embeddings import embedder_name

_MAX_STAMPS = 16

log = structlog.get_logger(__name__)


class Index:
    """Get one from `index`. Call `refresh` before reading, and make every change with `write`."""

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
        self._stamps_at = (*namespace[:-1], f"{namespace[-1]}~stamps")
        self._stamps: dict[str, str] | None = None
        self._writer = uuid.uuid4().hex
        self._lock = asyncio.Lock()

    async def refresh(self, *, force: bool = False) -> "Index":
        """Catch up with other writers. `force` also sees edits that left no stamp, as Studio's."""
        async with self._lock:
            stamps = None
            if not force:
                items = await read_all(self._store, self._stamps_at)
                stamps = {item.key: item.value["stamp"] for item in items}
            if force or stamps != self._stamps:
                items = await read_all(self._store, self.namespace)
                changes: dict[str, Record | None] = dict.fromkeys(self.records)
                await self._apply(changes | {item.key: item.value for item in items})
                self._stamps = stamps
        return self

    async def write(self, changes: Mapping[str, Record | None]) -> None:
        """Put records in order, deleting those given as None."""
        for batch in batches(
            put(self.namespace, key, record and stamped(record, self._format))
            for key, record in changes.items()
        ):
            async with self._lock:
                known, stamp = {} if self._stamps is None else self._stamps, uuid.uuid4().hex
                # Dropping past writers' stamps is safe: to a reader it is one more change.
                past = known.keys() - {self._writer} if len(known) > _MAX_STAMPS else set()
                mine = stamped({"stamp": stamp}, RECORD)
                await self._store.abatch(
                    [*batch, put(self._stamps_at, self._writer, mine)]
                    + [put(self._stamps_at, writer, None) for writer in past]
                )
                await self._apply({op.key: dict(op.value) if op.value else None for op in batch})
                known[self._writer] = stamp

    async def reembed(self) -> int:
        """Write outdated records again with the present embedder. Safe to interrupt and repeat."""
        await self.refresh(force=True)
        keys = list(self.outdated)
        for batch in batches(put(self.namespace, key, self.records[key]) for key in keys):
            await self.write(
                {op.key: self.records[op.key] for op in batch if op.key in self.records}
            )
        return len(keys)

    async def _apply(self, changes: Mapping[str, Record | None]) -> None:
        if len(changes) < 8:
            self._index(changes)
            return
        # A cancelled run cannot stop the thread, so it must not release the lock before it ends.
        indexing = asyncio.ensure_future(asyncio.to_thread(self._index, changes))
        try:
            await asyncio.shield(indexing)
        finally:
            await indexing

    def _index(self, changes: Mapping[str, Record | None]) -> None:
        upgraded = {key: value and self._format.upgrade(value) for key, value in changes.items()}
        records, embedder = dict(self.records), embedder_name()
        for key, record in upgraded.items():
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
        if self.keywords.removed > len(records):
            keywords = KeywordIndex()
            for key, record in records.items():
                keywords.add(key, self._searchable(record))
            self.keywords = keywords
        self.records = records


# Kept apart by first label, so that a crowd of users never evicts a collection of documents.
_indexes: WeakKeyDictionary[BaseStore, defaultdict[str, LRUCache[Namespace, Index]]]
_indexes = WeakKeyDictionary()


def open_index(
    store: BaseStore,
    namespace: Namespace,
    data_format: Format,
    searchable: Callable[[Record], str] = lambda record: record.get("text", ""),
) -> Index:
    """The index of a namespace.

    `searchable` gives the text to find a record by, or raises ValueError to have it left out.
    """
    recent = _indexes.setdefault(store, defaultdict(lambda: LRUCache(maxsize=1024)))[namespace[0]]
    if namespace not in recent:
        recent[namespace] = Index(proxy(store), namespace, data_format, searchable)
    return recent[namespace]
