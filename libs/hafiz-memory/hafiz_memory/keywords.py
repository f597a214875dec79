"""The keyword index of a user's turns, which also lists them by time. It lives in the store.

Each write adds a small segment under a key of its own, so writers never collide, and eight
segments of a size are merged into one. A segment never changes. A query reads every segment's
head and, of the large ones, only the shards that hold its terms.
"""

import math
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from langgraph.store.base import BaseStore, Item, PutOp

from .blocking import off_loop
from .migrations import MEMORY
from .records import Record, clock
from .scope import Scope
from .segments import Row, Segment, packed_rows, unpacked_postings, unpacked_rows, with_terms
from .store import read_items, read_small, send, write

T = TypeVar("T")

_FAN_IN, _LARGEST = 8, 512  # A segment of this many turns is not merged again.
_INLINE_POSTINGS, _INLINE_ROWS, _SHARD_POSTINGS = 4000, 100, 200
_ABANDONED = 600_000_000  # microseconds after which a segment that is not ready never will be


class Head(Record):
    """What is known of a segment without reading it. A small one is all here."""

    id: str
    ready: bool = True
    """False while its parts are being written or deleted."""
    written: int
    turns: int
    pieces: int
    chars: int
    first: int
    last: int
    """The times of its oldest turn and its newest."""
    shards: int = 0
    rows: str = ""
    postings: str = ""

    @property
    def parts(self) -> list[str]:
        names = ["rows", *range(self.shards)] if self.shards else []
        return [f"{self.id}-{name}" for name in names]


class _Merged(Exception):
    """Another process has replaced a segment since its head was read."""


class Keywords:
    def __init__(self, store: BaseStore, scope: Scope) -> None:
        self.heads_at, self._parts_at = scope.index("segments"), scope.index("shards")
        self._store = store
        self._heads: list[Head] | None = None
        self._rows: dict[str, list[Row]] = {}

    def know(self, items: Iterable[Item]) -> None:
        """Use heads that the caller has read already, along with other records."""
        self._heads = [Head.model_validate(MEMORY.upgrade(item.value)) for item in items]

    def release(self) -> None:
        """Let go of the rows that were read, which grow with the history."""
        self._rows = {}

    async def heads(self, *, fresh: bool = False) -> list[Head]:
        if fresh or self._heads is None:
            self.know(await read_small(self._store, self.heads_at))
        return [head for head in self._heads or () if head.ready]

    async def rows(self, since: float = -math.inf, until: float = math.inf) -> list[Row]:
        """The turns of a period, oldest first."""

        async def read(heads: list[Head]) -> list[Row]:
            within = [head for head in heads if head.last >= since and head.first <= until]
            return [r for r in _distinct(await self._rows_of(within)) if since <= r.when <= until]

        return await self._reading(read)

    async def rows_near(self, times: Collection[int] | None) -> list[Row]:
        """The turns of each small segment, and of the large ones that span one of these times."""

        async def read(heads: list[Head]) -> list[Row]:
            return _distinct(await self._rows_of(_near(heads, times)))

        return await self._reading(read)

    async def latest(self, count: int) -> list[Row]:
        """The newest turns, oldest first."""

        async def read(heads: list[Head]) -> list[Row]:
            found: list[Row] = []
            for head in sorted(heads, key=lambda head: -head.last):
                if len(found) >= count and head.last < found[0].when:
                    break
                found = _distinct([found, *await self._rows_of([head])])[-count:]
            return found

        return await self._reading(read)

    async def find(self, terms: Collection[int]) -> list[Segment]:
        """The segments that hold any of these terms, with those postings alone."""

        async def read(heads: list[Head]) -> list[Segment]:
            found = [
                (head, with_terms(postings, terms))
                for head, postings in zip(heads, await self._postings(heads, terms), strict=True)
            ]
            found = [(head, postings) for head, postings in found if len(postings)]
            rows = await self._rows_of([head for head, _ in found])
            return [Segment(r, postings) for r, (_, postings) in zip(rows, found, strict=True)]

        return await self._reading(read) if terms else []

    async def adding(self, segment: Segment) -> list[PutOp]:
        """Write a segment's parts. Returns the put of its head, to be sent with its turns."""
        if not segment.rows:
            return []
        rows, size = segment.rows, len(segment.postings)
        head = Head(
            id=uuid.uuid4().hex[:12],
            written=clock(),
            turns=len(rows),
            pieces=sum(row.pieces for row in rows),
            chars=sum(row.chars for row in rows),
            first=min(rows).when,
            last=max(rows).when,
        )
        if size <= _INLINE_POSTINGS and len(rows) <= _INLINE_ROWS:
            return [self._put(head.but(rows=packed_rows(rows), postings=segment.shards(1)[0]))]
        head = head.but(shards=size // _SHARD_POSTINGS + 1)
        parts = [packed_rows(rows), *await off_loop(segment.shards, head.shards)]
        puts = [
            PutOp(self._parts_at, key, {"data": part}, index=False)
            for key, part in zip(head.parts, parts, strict=True)
        ]
        # The head goes first, so that the parts are found and deleted if this is cut short.
        await write(self._store, [self._put(head.but(ready=False)), *puts])
        return [self._put(head)]

    async def tidy(self, *, fresh: bool = False) -> None:
        """Merge segments of like size, and delete those that a crash left incomplete."""

        async def merge(heads: list[Head]) -> bool:
            sizes = defaultdict[int, list[Head]](list)
            for head in (head for head in heads if head.turns < _LARGEST):
                sizes[(head.turns.bit_length() - 1) // 3].append(head)
            alike = next((each for each in sizes.values() if len(each) >= _FAN_IN), None)
            if alike:
                await self.heads(fresh=True)  # Merging what is gone would bring it back.
                if not all(head in (self._heads or ()) for head in alike):
                    raise _Merged
                await self._replace(alike[: _LARGEST // 8])
            return bool(alike)

        await self.heads(fresh=fresh)
        while await self._reading(merge):
            pass
        await self._delete([h for h in self._heads or () if not h.ready and _is_abandoned(h)])

    async def purge(
        self, checksums: Mapping[str, int | None], times: Collection[int] | None = None
    ) -> None:
        """Remove every row of these turns that has another checksum. `times` are theirs."""

        def is_current(row: Row) -> bool:
            return checksums.get(row.id, row.checksum) == row.checksum

        async def rewrite(heads: list[Head]) -> None:
            heads = _near(heads, times)
            for head, rows in zip(heads, await self._rows_of(heads), strict=True):
                if not all(map(is_current, rows)):
                    await self._replace([head], is_current)

        await self.heads(fresh=True)
        await self._delete([h for h in self._heads or () if not h.ready and _is_abandoned(h)])
        await self._reading(rewrite)

    async def _replace(self, heads: list[Head], keep: Callable[[Row], bool] = bool) -> None:
        parts = zip(await self._rows_of(heads), await self._postings(heads), strict=True)
        new = await self.adding(Segment.merged([Segment(*each) for each in parts], keep))
        retired = [
            self._put(h.but(ready=False, written=0))
            if h.shards
            else PutOp(self.heads_at, h.id, None)
            for h in heads
        ]
        await send(self._store, [*new, *retired])
        await self._delete([head for head in heads if head.shards])
        self._heads = None

    async def _delete(self, heads: Sequence[Head]) -> None:
        parts = [PutOp(self._parts_at, key, None) for head in heads for key in head.parts]
        await write(self._store, [*parts, *(PutOp(self.heads_at, h.id, None) for h in heads)])

    def _put(self, head: Head) -> PutOp:
        value = head.to_json() | {"version": MEMORY.version}
        return PutOp(self.heads_at, head.id, value, index=False)

    async def _reading(self, read: Callable[[list[Head]], Awaitable[T]]) -> T:
        for _ in range(20):
            try:
                return await read(await self.heads())
            except _Merged:
                self._heads = None
        raise RuntimeError("The keyword index is damaged. Export, erase and import to mend it.")

    async def _parts(self, keys: Iterable[str]) -> dict[str, str]:
        items = await read_items(self._store, self._parts_at, keys, first=500)
        if not all(items.values()):
            raise _Merged
        return {key: item.value["data"] for key, item in items.items() if item}

    async def _rows_of(self, heads: Sequence[Head]) -> list[list[Row]]:
        unread = [head for head in heads if head.id not in self._rows]
        parts = await self._parts(f"{head.id}-rows" for head in unread if head.shards)
        for head in unread:
            self._rows[head.id] = unpacked_rows(head.rows or parts[f"{head.id}-rows"])
        return [self._rows[head.id] for head in heads]

    async def _postings(
        self, heads: Sequence[Head], terms: Collection[int] | None = None
    ) -> list[np.ndarray]:
        """Of each segment: all, or the shards in which these terms are."""

        def shards(head: Head) -> list[str]:
            if terms is None or not head.shards:
                return head.parts[1:]
            return [f"{head.id}-{number}" for number in {term % head.shards for term in terms}]

        keys = list(map(shards, heads))
        parts = await self._parts(key for each in keys for key in each)
        return [
            unpacked_postings([parts[key] for key in each] if head.shards else [head.postings])
            for head, each in zip(heads, keys, strict=True)
        ]


def _near(heads: list[Head], times: Collection[int] | None) -> list[Head]:
    if times is None:
        return heads
    return [h for h in heads if h.rows or any(h.first <= time <= h.last for time in times)]


def _is_abandoned(head: Head) -> bool:
    return clock() - head.written > _ABANDONED


def _distinct(tables: Iterable[Iterable[Row]]) -> list[Row]:
    """Two processes may merge the same segments, and a turn may be written again."""
    rows = sorted((row for table in tables for row in table), key=lambda row: row.written)
    return sorted({row.id: row for row in rows}.values())
