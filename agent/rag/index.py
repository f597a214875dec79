"""This process's copy of the records in one namespace, kept up to date across processes.

A process reads the namespace once, and from then on only the records that changed. collection.py
builds a collection's keyword index on this, as the store has no keyword search.
"""

import asyncio
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary, proxy

from cachetools import LRUCache
from langgraph.store.base import BaseStore, PutOp

from hafiz_memory.formats import Format, Json, stamped
from hafiz_memory.scope import Namespace
from hafiz_memory.store import FIRST_PAGE, batches, embed_ahead, put, read_all, read_items

T = TypeVar("T")
Stamps = dict[str, Json]
"""Each writer's stamp, by the writer's id. `Changes` explains them."""

_MAX_STAMPS = 16
_MAX_KEYS = 256


class Index:
    """Get one from `open_index`. Call `refresh` before reading, and change it by `write`."""

    def __init__(self, store: BaseStore, namespace: Namespace, data_format: Format) -> None:
        self.namespace = namespace
        self.records: dict[str, Json] = {}
        """By key. A change replaces the whole dict, so one that a reader holds never changes."""
        self._store, self._format = store, data_format
        self._changes = Changes(store, namespace)
        self._lock = asyncio.Lock()

    async def refresh(self, *, force: bool = False) -> Self:
        """Catch up with other writers. `force` reads everything, to see edits made in Studio."""
        await embed_ahead(self._format)
        async with self._lock:
            await self._catch_up(force)
        return self

    async def write(self, changes: Mapping[str, Json | None]) -> None:
        """Put records in order, deleting those given as None."""
        for batch in batches(
            put(self.namespace, key, record and stamped(record, self._format))
            for key, record in changes.items()
        ):
            await embed_ahead(self._format, batch)
            async with self._lock:
                await self._write(batch)

    async def _catch_up(self, force: bool) -> None:
        if force:
            self._changes.forget()
        stamps = None if force else await self._changes.read()
        if stamps is None or (keys := self._changes.missed(stamps)) is None:
            found = await self._read_all()
            await self._apply(dict.fromkeys(self.records) | found)
            if stamps is not None and len(self.records) >= FIRST_PAGE:
                # A deletion between two pages moves a record onto a page that was already read.
                # So if anyone wrote meanwhile, the next refresh reads everything again.
                stamps = stamps if stamps == await self._changes.read() else None
        elif keys:
            items = await read_items(self._store, self.namespace, keys)
            await self._apply({key: item.value if item else None for key, item in items.items()})
        self._changes.known = stamps

    async def _read_all(self) -> dict[str, Json]:
        return {item.key: item.value for item in await read_all(self._store, self.namespace)}

    async def _write(self, batch: list[PutOp], along: Sequence[PutOp] = ()) -> None:
        """Store `batch` and apply it to `records`. `along` is only stored, in the same call."""
        stamps, known = self._changes.stamp([op.key for op in batch])
        await self._store.abatch([*along, *batch, *stamps])
        await self._apply({op.key: dict(op.value) if op.value else None for op in batch})
        self._changes.known = known

    async def _apply(self, changes: Mapping[str, Json | None]) -> None:
        if changes:
            await uncancelled(self._take_in, changes)

    def _take_in(self, changes: Mapping[str, Json | None]) -> None:
        upgraded = {key: value and self._format.upgrade(value) for key, value in changes.items()}
        for key, record in upgraded.items():
            self._on_change(self.records.get(key), record)
        self.records = {key: each for key, each in (self.records | upgraded).items() if each}

    def _on_change(self, old: Json | None, new: Json | None) -> None:
        """For a subclass that derives something from the records. It runs in a thread."""


class Changes:
    """How a process learns what others changed in a namespace, as the store has no change feed.

    Each process that writes keeps one small record, its stamp, and renews it in the same batch as
    its changes. The stamp counts the records that the process has changed, and lists the keys of
    the latest. A reader compares the stamps with those that it saw last.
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
            # Another process deleted our stamp, perhaps along with records. If we wrote the stamp
            # back unchanged, a reader would not notice that it had been gone.
            self._lose_track()
        return stamps

    def missed(self, stamps: Stamps) -> set[str] | None:
        """The keys that changed since the known stamps, or None if all must be read again."""
        if self.known is None or self.known.keys() - stamps.keys():
            return None
        keys: set[str] = set()
        for writer, stamp in stamps.items():
            if stamp != (seen := self.known.get(writer, {})):
                behind = stamp.get("count", -1) - seen.get("count", 0)  # 0.1.0 wrote no count.
                if not 0 <= behind <= len(stamp.get("keys", ())):
                    return None
                keys.update(stamp["keys"][:behind])
        return keys

    def stamp(self, keys: Sequence[str]) -> tuple[list[PutOp], Stamps | None]:
        """The writes that announce a change of these keys, and the next value of `known`."""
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
        """Make every process read all records again, as some may have changed with no stamp."""
        self.known = None
        self._lose_track()

    def _lose_track(self) -> None:
        """Count a change that has no key, so that every reader has to read everything again."""
        self._mine = self._mine | {"count": self._mine["count"] + 1, "keys": []}


async def uncancelled(function: Callable[..., T], *args: Any) -> T:
    """Run a function in a thread, and wait for its end even if the caller is cancelled.

    A thread cannot be stopped, so the caller must hold its lock for as long as the thread runs.
    """
    work = asyncio.ensure_future(asyncio.to_thread(function, *args))
    try:
        return await asyncio.shield(work)
    finally:
        await work


_indexes: WeakKeyDictionary[BaseStore, LRUCache[Namespace, Index]] = WeakKeyDictionary()


def open_index(
    store: BaseStore, namespace: Namespace, data_format: Format, kind: type[Index] = Index
) -> Index:
    """The one index that this process keeps of a namespace."""
    recent = _indexes.setdefault(store, LRUCache(maxsize=4096))
    if namespace not in recent:
        recent[namespace] = kind(proxy(store), namespace, data_format)
    return recent[namespace]
