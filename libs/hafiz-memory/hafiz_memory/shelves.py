"""The one-line memories of one namespace, and which revision of each holds."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar, cast

from cachetools import LRUCache
from langgraph.store.base import BaseStore, GetOp, Item, PutOp

from .codec import parsed
from .marks import Marks
from .records import Line, chronological, new_id
from .scope import Namespace, Scope

T = TypeVar("T")

_FRESH_SECONDS = 60  # An edit from Studio leaves no stamp, and is seen within this time.
_BYTES_A_LINE, _BYTES_A_CHARACTER = 2500, 12  # with all that is derived from it


class Place(NamedTuple):
    """Where a shelf is."""

    namespace: Namespace
    owner: Literal["user", "account", "team"]
    """Whose it is to change: the user's or, for admins, their account's or the team's."""
    scope: Scope

    @property
    def stamp(self) -> GetOp:
        """Every write changes this record, so a cached shelf is valid while it is unchanged."""
        at = self.scope.team("stamps") if self.owner == "team" else self.scope.index("stamps")
        return GetOp(at, new_id(self.namespace))

    def restamp(self) -> PutOp:
        return PutOp(self.stamp.namespace, self.stamp.key, {"stamp": uuid.uuid4().hex}, index=False)


@dataclass
class Shelf:
    place: Place
    stored: dict[str, Line]
    """By revision, as the store has them. Use `lines`, which leaves out what was forgotten."""
    stamp: object = None
    read_at: float = field(default_factory=time.monotonic)
    _derived: tuple[int, dict[object, Any]] = (0, {})

    @classmethod
    def parse(cls, place: Place, items: Iterable[Item], stamp: object = None) -> "Shelf":
        how = {"scope": place.owner, "project": place.scope.project}
        lines = (parsed(Line, item, **how) for item in items if item.namespace == place.namespace)
        return cls(place, {line.revision: line for line in lines if line}, stamp)

    def derived(self, marks: Marks, name: object, compute: Callable[[], T]) -> T:
        """Compute a value from the lines once, and keep it until the marks change."""
        digest = marks.digest if self.place.owner == "user" else 1
        if (known := self._derived)[0] != digest or len(known[1]) > 8:
            known = self._derived = (digest, {})
        if name not in known[1]:
            known[1][name] = compute()
        return cast(T, known[1][name])

    def lines(self, marks: Marks) -> dict[str, Line]:
        """Every revision that has not been forgotten, on any branch."""

        def kept() -> dict[str, Line]:
            lines = map(marks.line_as_stored, self.stored.values())
            return {line.revision: line for line in lines if line}

        return self.derived(marks, "lines", kept) if self.place.owner == "user" else self.stored

    def current(self, marks: Marks) -> dict[str, Line]:
        """The latest revision of each line, by id, oldest first.

        The store has no compare-and-swap, so two edits at once both survive. The later one holds.
        """

        def latest() -> dict[str, Line]:
            said = (line for line in self.lines(marks).values() if is_on_branch(line, marks))
            counting = sorted(said, key=chronological)
            replaced = {parent for each in counting for parent in each.parents}
            heads = {each.id: each for each in counting if each.revision not in replaced}
            held = marks.held_lines if self.place.owner == "user" else ()
            return {
                each.id: each.but(status="held_back") if each.revision in held else each
                for each in sorted(heads.values(), key=chronological)
            }

        return self.derived(marks, "current", latest)

    @property
    def chars(self) -> int:
        return sum(len(line.text) for line in self.stored.values())


def is_on_branch(line: Line, marks: Marks) -> bool:
    """Whether it was added by hand, or said in a turn that has not been edited away."""
    return line.source.turn not in marks.left or any(s.turn not in marks.left for s in line.also)


class ShelfCache:
    """Shelves too large to read in every turn."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shelves: LRUCache[tuple[int, Namespace], tuple[Shelf, int]] = LRUCache(0)

    def get(self, store: BaseStore, place: Place) -> Shelf | None:
        with self._lock:
            shelf, _ = self._shelves.get((id(store), place.namespace), (None, 0))
        return shelf if shelf and time.monotonic() - shelf.read_at < _FRESH_SECONDS else None

    def keep(self, store: BaseStore, shelf: Shelf, room: int) -> None:
        size = _BYTES_A_LINE * len(shelf.stored) + _BYTES_A_CHARACTER * shelf.chars
        with self._lock:
            if self._shelves.maxsize != room:
                self._shelves = LRUCache(room, getsizeof=lambda entry: entry[1])
            self._shelves.pop(key := (id(store), shelf.place.namespace), None)
            if size <= room and shelf.stamp:
                self._shelves[key] = shelf, size


cache = ShelfCache()
