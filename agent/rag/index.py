"""This process's copy of one namespace, with a keyword index, kept right across processes.

The store has no keyword search, so each process builds its own. It reads the namespace once, and
from then on only the records that changed.
"""

import asyncio
import math
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary, proxy

from cachetools import LRUCache
from langgraph.store.base import BaseStore, Item, PutOp

from agent.rag.keywords import KeywordIndex
from hafiz_memory.formats import Format, Json, stamped
from hafiz_memory.scope import Namespace
from hafiz_memory.store import FIRST_PAGE, batches, embed_ahead, put, read_all, read_items

T = TypeVar("T")
Stamps = dict[str, Json]
"""By writer."""

_MAX_STAMPS = 16
_MAX_KEYS = 256


class Index:
    """Get one from `open_index`. Call `refresh` before reading, and change it by `write`."""

    def __init__(self, store: BaseStore, namespace: Namespace, data_format: Format) -> None:
        self.namespace = namespace
        self.records: dict[str, Json] = {}
        """By key, upgraded. Each change puts a new dict here, so a reader's copy stands still."""
        self.keywords = KeywordIndex()
        self.outdated: set[str] = set()
        """The keys whose vectors another embedder made, and so cannot be searched."""
        self._store, self._format = store, data_format
        self._as_stored: dict[str, Json] = {}  # those that `records` has in another form
        self._read_at = -math.inf
        self._changes = Changes(store, namespace)
        self._lock = asyncio.Lock()

    async def refresh(self, *, force: bool = False) -> Self:
        """Catch up with other writers. `force` also sees edits that left no stamp, as Studio's."""
        await embed_ahead(self._format)
        async with self._lock:
            await self._catch_up(force)
        return self

    async def refresh_within(self, seconds: float) -> None:
        """`refresh`, and see edits that left no stamp within this time. 0 reads no stamps."""
        await embed_ahead(self._format)
        async with self._lock:
            if seconds:
                await self._catch_up(force=False)
            if time.monotonic() - self._read_at >= seconds:
                await self._reread()

    async def notice(self, found: Iterable[Item]) -> None:
        """Take in those of a search's results that were written without a stamp."""
        await self.check(item.key for item in found if self._differs(item.key, self._value(item)))

    async def check(self, keys: Iterable[str]) -> None:
        """Read these records again."""
        if keys := list(keys):
            async with self._lock:
                await self._apply(await self._read(keys))

    @asynccontextmanager
    async def writing(self, key: str, record: Json) -> AsyncIterator[list[PutOp]]:
        """The operations that put one record and tell other processes. The caller runs them."""
        async with self._lock:
            operation = put(self.namespace, key, stamped(record, self._format))
            stamps, known = self._changes.stamp([key])
            yield [operation, *stamps]
            await self._apply({key: dict(operation.value or {})})
            self._changes.known = known

    async def write(self, changes: Mapping[str, Json | None]) -> None:
        """Put records in order, deleting those given as None."""
        for batch in batches(
            put(self.namespace, key, record and stamped(record, self._format))
            for key, record in changes.items()
        ):
            await embed_ahead(self._format, batch)
            async with self._lock:
                await self._write(batch)

    async def replace(self, key: str, record: Json | None) -> None:
        """Write a record afresh. An update would keep the vectors of the fields that it drops."""
        await self.write({key: None})
        await self.write({key: record} if record else {})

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
            await self._reread()
            if stamps is not None and len(self.records) >= FIRST_PAGE:
                # A deletion between two pages moves a record onto the page that was already read.
                stamps = stamps if stamps == await self._changes.read() else None
        elif keys:
            await self._apply(await self._read(keys))
        self._changes.known = stamps

    async def _reread(self) -> None:
        found = await self._read_all()
        await self._apply(dict.fromkeys([*self.records, *self._as_stored]) | found)
        self._read_at = time.monotonic()

    async def _read_all(self) -> dict[str, Json]:
        return {item.key: self._value(item) for item in await read_all(self._store, self.namespace)}

    async def _read(self, keys: Iterable[str]) -> dict[str, Json | None]:
        items = await read_items(self._store, self.namespace, keys)
        return {key: self._value(item) if item else None for key, item in items.items()}

    def _value(self, item: Item) -> Json:
        return item.value

    def _differs(self, key: str, stored: Json | None) -> bool:
        return stored != self._as_stored.get(key, self.records.get(key))

    async def _write(self, batch: list[PutOp], along: Sequence[PutOp] = ()) -> None:
        """Write records that this index holds, along with others."""
        stamps, known = self._changes.stamp([op.key for op in batch])
        await self._store.abatch([*along, *batch, *stamps])
        await self._apply({op.key: dict(op.value) if op.value else None for op in batch})
        self._changes.known = known

    async def _apply(self, changes: Mapping[str, Json | None]) -> None:
        changes = {key: value for key, value in changes.items() if self._differs(key, value)}
        if len(changes) >= 8:
            await uncancelled(self._index, changes)
        elif changes:
            self._index(changes)

    def _index(self, changes: Mapping[str, Json | None]) -> None:
        upgraded = {key: value and self._format.upgrade(value) for key, value in changes.items()}
        records = dict(self.records)
        embedder = self._format.embedder and self._format.embedder.name()
        for key, record in upgraded.items():
            self.outdated.discard(key)
            self._as_stored.pop(key, None)
            if key in records:
                self._remove(key, records.pop(key))
            if record and self._is_valid(key, record):
                self._add(key, record)
                records[key] = record
                if embedder and record.get("embedder", embedder) != embedder:
                    self.outdated.add(key)
            if (stored := changes[key]) and stored != records.get(key):
                self._as_stored[key] = stored
        self.records = records

    def _is_valid(self, key: str, record: Json) -> bool:
        return isinstance(record.get("text", ""), str)

    def _add(self, key: str, record: Json) -> None:
        self.keywords.add(key, record.get("text", ""))

    def _remove(self, key: str, record: Json) -> None:
        self.keywords.remove(key)


class Changes:
    """How a process learns what others changed in a namespace, as the store has no change feed.

    Each writer keeps a stamp under a key of its own, and renews it in one batch with its changes.
    A stamp counts the records that its writer has changed, and names the latest.
    """

    def __init__(self, store: BaseStore, namespace: Namespace) -> None:
        self.known: Stamps | None = None
        """The stamps that this process has caught up with."""
        self._store, self._at = store, (*namespace[:-1], f"{namespace[-1]}~stamps")
        self._writer = uuid.uuid4().hex
        self._mine: Json = {"count": 0, "keys": []}

    async def read(self) -> Stamps:
        stamps = {item.key: item.value for item in await read_all(self._store, self._at)}
        if self._mine["count"] and self._writer not in stamps:
            # Our stamp was deleted. If we wrote it back as it was, nobody would learn of that.
            self._lose_track()
        return stamps

    def missed(self, stamps: Stamps) -> set[str] | None:
        """The keys that changed since the known stamps, or None if there is no telling."""
        if self.known is None or self.known.keys() - stamps.keys():
            return None
        keys: set[str] = set()
        for writer, stamp in stamps.items():
            if stamp != (seen := self.known.get(writer, {})):
                behind = stamp.get("count", -1) - seen.get("count", 0)  # Old ones have no count.
                if not 0 <= behind <= len(stamp.get("keys", ())):
                    return None
                keys.update(stamp["keys"][:behind])
        return keys

    def stamp(self, keys: Sequence[str]) -> tuple[list[PutOp], Stamps | None]:
        """The writes that announce a change of these keys, and what is known once it is applied."""
        known, before = self.known or {}, self._mine
        # Every restart adds a writer. When there are too many stamps, delete all but our own.
        past = known.keys() - {self._writer} if len(known) > _MAX_STAMPS else set()
        latest = [*keys, *before["keys"]][:_MAX_KEYS]
        mine = {"stamp": uuid.uuid4().hex, "count": before["count"] + len(keys), "keys": latest}
        self._mine = mine | {"version": 1}
        if past:  # A reader that is behind can no longer learn what those writers changed.
            self._lose_track()
        stamps = [put(self._at, writer, None) for writer in past]
        stamps.append(put(self._at, self._writer, self._mine))
        # If an earlier write of ours was cancelled halfway, the index lacks it. Leave our stamp
        # unknown, so that the next refresh reads those records.
        if self.known is None or known.get(self._writer, {}).get("count", 0) != before["count"]:
            return stamps, self.known
        return stamps, known | {self._writer: self._mine}

    def forget(self) -> None:
        """For when records may have changed without a stamp."""
        self.known = None
        self._lose_track()

    def _lose_track(self) -> None:
        """Count a change that has no key, so that every reader has to read everything again."""
        self._mine = self._mine | {"count": self._mine["count"] + 1, "keys": []}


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
    store: BaseStore, namespace: Namespace, data_format: Format, kind: type[Index] = Index
) -> Index:
    """The index of a namespace. Its records are found by their `text`."""
    recent = _indexes.setdefault(store, defaultdict(lambda: LRUCache(maxsize=4096)))[namespace[0]]
    if namespace not in recent:
        recent[namespace] = kind(proxy(store), namespace, data_format)
    return recent[namespace]
