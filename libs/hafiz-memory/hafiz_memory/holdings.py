"""What the store holds for one scope, as one operation reads and changes it."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from langgraph.store.base import BaseStore, GetOp, Item, PutOp

from . import store as io
from .blocking import off_loop
from .codec import parsed, stored
from .errors import refuse
from .formats import Format, Json
from .keywords import Keywords
from .marks import Mark, Marks, Project, Upgrade
from .migrations import GONE, MEMORY
from .records import EPISODIC, KINDS, Kind, Limits, Line, Turn, chronological
from .scope import Namespace, Scope
from .shelves import Place, Shelf, cache

Stand = Callable[[list[Json]], Awaitable[list[bool]]]
"""For each of these passages, whether it is unchanged and the user may read it."""


@dataclass
class Holdings:
    """`load` reads the lines and the marks. Turns are read as they are needed."""

    store: BaseStore
    scope: Scope
    kinds: Sequence[Kind] = KINDS
    limits: Limits = field(default_factory=Limits)
    data_format: Format = MEMORY
    stand: Stand | None = None
    unsaved: tuple[Mark, ...] = ()
    """Marks that count already, though they are not written yet: those of a turn in progress."""

    def __post_init__(self) -> None:
        self.marks = Marks()
        self.shelves: list[Shelf] = []
        """The team's, the account's, the user's general ones and the project's."""
        self.turns_at = self.scope.memory(EPISODIC)
        self.keywords = Keywords(self.store, self.scope)

    async def load(self, *gets: GetOp) -> list[Item | None]:
        """Read in one trip, unless a shelf is large. The same trip gets and returns `gets`."""
        places = self._places()
        kept = {place: shelf for place in places if (shelf := cache.get(self.store, place))}
        unread = [place for place in places if place not in kept]
        marks_at, heads_at = self.scope.private("marks"), self.keywords.heads_at
        (marks, heads, *pages), items = await io.read_first(
            self.store,
            [marks_at, heads_at, *(place.namespace for place in unread)],
            [*(place.stamp for place in kept), *gets],
        )
        marks = await io.read_all(self.store, marks_at) if marks is None else marks
        self.marks = Marks.parse(marks).and_(*self.unsaved)
        self.keywords.know(await io.read_all(self.store, heads_at, 500) if heads is None else heads)
        stamps = zip(kept.items(), items, strict=False)
        found = {p: shelf for (p, shelf), item in stamps if item and item.value == shelf.stamp}
        for place, page in zip(unread, pages, strict=True):
            if page is not None:
                found[place] = Shelf.parse(place, page)
        self.shelves = [found.get(place) or await self._read_large(place) for place in places]
        return items[len(kept) :]

    async def load_marks(self) -> Marks:
        items = await io.read_small(self.store, self.scope.private("marks"))
        self.marks = Marks.parse(items).and_(*self.unsaved)
        return self.marks

    async def _read_large(self, place: Place) -> Shelf:
        # The stamp is read first, so that a write during the read makes the copy stale.
        [stamp] = await io.send(self.store, [place.stamp])
        items = await io.read_all(self.store, place.namespace)
        shelf = await off_loop(Shelf.parse, place, items, stamp and stamp.value)
        cache.keep(self.store, shelf, self.limits.cache_bytes * 3 // 4)
        return shelf

    def _places(self) -> list[Place]:
        general = self.scope.in_project(None)
        return [
            Place(general.team("memory"), "team", general),
            Place(general.private("account"), "account", general),
            *(
                Place(scope.memory(kind.name), "user", scope)
                for scope in dict.fromkeys([general, self.scope])
                for kind in self.kinds
            ),
        ]

    async def in_project(self, project: str | None) -> Self:
        if project == self.scope.project:
            return self
        other = replace(self, scope=self.scope.in_project(project))
        await other.load()
        return other

    async def everywhere(self) -> list[Self]:
        """The user's general holdings, and those of each of their projects."""
        names = [None, *(project.id for project in self.marks.of(Project))]
        return [await self.in_project(name) for name in dict.fromkeys([*names, self.scope.project])]

    # Lines

    @property
    def team(self) -> Shelf:
        return self.shelves[0]

    @property
    def account(self) -> Shelf:
        return self.shelves[1]

    @property
    def own(self) -> list[Shelf]:
        """The user's shelves in this scope. A project's do not include the general ones."""
        return self.shelves[len(self.shelves) - len(self.kinds) :]

    def shelf(self, kind: str) -> Shelf:
        """Where the user's new lines of a kind go."""
        return self.own[[each.name for each in self.kinds].index(self.kind_named(kind))]

    def has(self, kind: Kind) -> bool:
        return any(each.name == kind.name for each in self.kinds)

    def kind_named(self, name: object) -> str:
        kinds = {EPISODIC: EPISODIC} | {n: k.name for k in self.kinds for n in (k.name, k.label)}
        if not (kind := kinds.get(str(name)) or kinds.get(str(name).strip().lower())):
            refuse(
                "unknown_kind", f"`kind` must be one of {', '.join(dict.fromkeys(kinds.values()))}."
            )
        return kind

    async def proposals(self) -> Shelf:
        """Lessons for the team, until an admin decides. No prompt holds them."""
        general = self.scope.in_project(None)
        place = Place(general.private("proposals"), "user", general)
        return Shelf.parse(place, await io.read_all(self.store, place.namespace))

    async def puts_for(self, shelf: Shelf, changes: Mapping[str, Line | None]) -> list[PutOp]:
        """The operations that write these revisions, and delete those given as None."""
        if not changes:
            return []
        await io.embed_ahead(self.data_format)
        at, data_format = shelf.place.namespace, self.data_format
        puts = [
            io.put(at, key, stored(line, data_format, shelf.stored.get(key)) if line else None)
            for key, line in changes.items()
        ]
        marks = self.opening_marks() if shelf.place.scope.project else []
        return [*(mark.put(self.scope) for mark in marks), *puts, shelf.place.restamp()]

    async def write_lines(self, shelf: Shelf, changes: Mapping[str, Line | None]) -> None:
        await self.write(await self.puts_for(shelf, changes))
        self.note_written(shelf, changes)

    def note_written(self, shelf: Shelf, changes: Mapping[str, Line | None]) -> None:
        """Keep this copy in step with a write. The shelf is replaced, as the cache shares it."""
        lines = {key: line for key, line in (shelf.stored | dict(changes)).items() if line}
        new = Shelf(shelf.place, lines)
        self.shelves = [new if each.place == shelf.place else each for each in self.shelves]

    # Turns

    def parse_turns(self, items: Iterable[Item | None]) -> dict[str, Turn]:
        """By id, as the store has them."""
        ours = (item for item in items if item and item.namespace == self.turns_at)
        turns = (parsed(Turn, item, project=self.scope.project) for item in ours)
        return {turn.id: turn for turn in turns if turn}

    async def stored_turns(self, ids: Iterable[str]) -> dict[str, Turn]:
        return self.parse_turns((await io.read_items(self.store, self.turns_at, ids, 100)).values())

    async def turns(self, ids: Iterable[str]) -> dict[str, Turn]:
        """By id, without what was forgotten or is held back. Edited-away turns are included."""
        return {key: self.marks.as_shown(t) for key, t in (await self.stored_turns(ids)).items()}

    async def turns_of(self, thread: str, after: int = 0) -> list[Turn]:
        """A thread's turns, in order. The store scans all of the user's, so this is slow."""
        # PostgreSQL compares as text, which is right only for numbers as long as a `clock` reading.
        later = {"order": {"$gt": after}} if after > 10**15 else {}
        items = await io.read_all(self.store, self.turns_at, thread=thread, **later)
        turns = map(self.marks.as_shown, self.parse_turns(items).values())
        return sorted((turn for turn in turns if turn.order > after), key=lambda turn: turn.order)

    async def recallable(self, turns: Iterable[Turn]) -> list[Turn]:
        """Those that count, oldest first, without replies whose passages have changed or gone."""
        turns = [turn for turn in turns if not (turn.is_empty or turn.edited_away)]
        passages = [p for turn in turns if GONE not in turn.passages for p in turn.passages]
        stand = await self.stand(passages) if passages and self.stand else [False] * len(passages)
        fallen = [GONE, *(p for p, stands in zip(passages, stand, strict=True) if not stands)]
        kept = [t.but(reply="") if any(p in fallen for p in t.passages) else t for t in turns]
        return sorted(kept, key=chronological)

    def put_turn(self, turn: Turn, before: Turn | None = None) -> PutOp:
        return io.put(self.turns_at, turn.id, stored(turn, self.data_format, before))

    # Both

    def opening_marks(self) -> list[Mark]:
        """What the first write of a new user, or in a new project, also records."""
        wanted: list[Mark] = [Project(id=self.scope.project)] if self.scope.project else []
        wanted += [] if self.marks.of(Upgrade) else [Upgrade()]
        return [mark for mark in wanted if mark not in self.marks.all]

    @property
    def is_upgraded(self) -> bool:
        return any(mark.is_done for mark in self.marks.of(Upgrade))

    async def write(self, operations: Iterable[PutOp]) -> None:
        await io.write(self.store, operations, self.data_format)

    async def write_marks(self, *marks: Mark) -> None:
        await io.send(self.store, [mark.put(self.scope) for mark in marks])
        self.marks = self.marks.and_(*marks)

    async def room(self) -> int:
        """How many more characters the user may store, in all their projects together."""
        held = self.account.chars
        for project in dict.fromkeys([None, *(p.id for p in self.marks.of(Project))]):
            is_here = project == self.scope.project
            index = (
                self.keywords if is_here else Keywords(self.store, self.scope.in_project(project))
            )
            held += sum(head.chars for head in await index.heads())
        for shelf in self.shelves[2:]:
            held += shelf.derived(self.marks, "chars", lambda: shelf.chars)  # noqa: B023
        return self.limits.stored_chars - held

    async def require_room(self, characters: int) -> None:
        if characters > await self.room():
            limit = self.limits.stored_chars
            refuse("memory_full", f"Memory is full: a user's holds up to {limit:,} characters.")

    def require_same_embedder(self, items: Iterable[Item]) -> None:
        embedder = self.data_format.embedder
        if embedder and any(i.value.get("embedder") not in (None, embedder.name()) for i in items):
            refuse(
                "embedder_changed",
                "These memories were embedded with another model. Set the embedder back, or run "
                "the memory action that embeds them again: hafiz memory reembed",
            )

    @property
    def ratings_at(self) -> Namespace:
        return self.scope.own("feedback")
