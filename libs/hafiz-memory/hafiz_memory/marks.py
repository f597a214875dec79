"""The small records that decide what counts: what was forgotten, and what was edited away.

Every read applies them, so a change holds from the moment that its mark is written, whatever
becomes of the process that wrote it.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, TypeVar

from langgraph.store.base import Item, Op, PutOp
from pydantic import Field

from . import gaps
from .migrations import LEFT, MEMORY
from .records import SIDES, Gap, Line, Record, Side, Turn
from .scope import Scope
from .terms import terms
from .text import sentences

Trace = dict[int, float]
"""The rare words of something forgotten, as hashes, each with its share of the weight."""

MOST = 0.505
"""A share of that weight above this is most of it. Exactly half is not, however it is rounded."""

SLOW_WRITE = 120_000_000  # microseconds for which a finished turn may be on its way to the store


class Mark(Record):
    TYPE: ClassVar[str]
    id: str

    def put(self, scope: Scope) -> PutOp:
        value = self.to_json() | {"version": MEMORY.version}
        return PutOp(scope.private("marks"), f"{self.TYPE}:{self.id}", value, index=False)

    def delete(self, scope: Scope) -> PutOp:
        return PutOp(scope.private("marks"), f"{self.TYPE}:{self.id}", None)


class Cut(Record):
    """What one turn loses."""

    project: str | None = None
    whole: bool = False
    edition: str = ""
    spans: dict[Side, list[Gap]] = Field(default_factory=dict)

    def gaps_in(self, turn: Turn, side: Side) -> list[Gap]:
        is_same = side == "text" or self.edition == gaps.edition(turn)
        return self.spans.get(side, []) if is_same else []

    def pieces(self, turn: Turn) -> dict[tuple[Side, Gap], str]:
        """The text of each span that the turn still has."""
        found = {
            (side, gap): gaps.readable(gaps.as_first(turn, side)[gap.start : gap.end])
            for side in SIDES
            for gap in sorted(self.gaps_in(turn, side))
        }
        return {place: text for place, text in found.items() if text}


class Tombstone(Mark):
    """One forgetting. It names what went, holds none of its text, and never changes."""

    TYPE = "tombstone"
    began: int = 0
    at: int = 0
    """From when the plan was begun until it was written, by `clock`."""
    asked_in: str | None = None
    """The turn in which the user asked for it."""
    revisions: list[str] = Field(default_factory=list)
    chains: list[str] = Field(default_factory=list)
    """The ids of lines that go whole, with any revision that is written at the same time."""
    unquoted: dict[str, list[str]] = Field(default_factory=dict)
    """Revisions that stay, each with its fields that quote what goes."""
    comments: list[str] = Field(default_factory=list)
    """The ratings whose comment was a lesson that goes."""
    turns: dict[str, Cut] = Field(default_factory=dict)
    traces: list[Trace] = Field(default_factory=list)
    """To find repeats in text that the plan could not see: a private turn, or one under way."""
    seen: dict[str, int] = Field(default_factory=dict)
    """Recent turns that match a trace but that the plan has dealt with, each with its `ended`."""

    def repeats_in(self, text: str) -> list[Gap]:
        """The sentences that have most of the rare words of something that it forgot."""
        if not self._is_traced(text):
            return []
        return [Gap(a, b) for a, b in sentences(text) if self._is_traced(text[a:b])]

    def _is_traced(self, text: str) -> bool:
        held = {salted(each, self.id) for each in set(terms(text))} if self.traces else ()
        return any(sum(trace[n] for n in trace if n in held) > MOST for trace in self.traces)

    def overtook(self, turn: Turn) -> bool:
        """Whether the turn was under way during this forget, so that the plan missed its reply."""
        is_concurrent = 0 < turn.began <= self.at and turn.ended >= self.began - SLOW_WRITE
        return is_concurrent and self.seen.get(turn.id) != turn.ended

    def applied(self, turn: Turn) -> Turn:
        cut, before = self.turns.get(turn.id), turn
        if cut and cut.whole:
            return emptied(turn)
        for side in SIDES if cut else ():
            turn = gaps.with_gaps(turn, side, cut.gaps_in(before, side) if cut else ())
        if self.overtook(turn):
            was_planned = cut or turn.id in self.seen
            sides: list[Side] = ["reply"] if was_planned else ["text", "reply"]
            for side in sides:
                turn = gaps.with_gaps(turn, side, self.repeats_in(gaps.as_first(turn, side)))
        if turn is before and not cut:
            return turn
        if turn.is_empty or (turn.id == self.asked_in and not turn.text):
            return emptied(turn)
        steps = [step.but(error="") for step in turn.steps]
        return turn.but(steps=steps, unanswered=False, redacted=True)


class Unfinished(Mark):
    """Stands beside a tombstone until the store holds nothing that it names."""

    TYPE = "unfinished"
    at: int = 0


class Hold(Mark):
    """Pieces that may repeat something forgotten, and that no model has judged yet."""

    TYPE = "hold"
    forgotten: list[str]
    """What to judge them against. It is kept only while they wait."""
    lines: list[str] = Field(default_factory=list)
    turns: dict[str, Cut] = Field(default_factory=dict)


class Branch(Mark):
    """The turns that a thread has left, by an edit or a fork. The thread's id is the mark's."""

    TYPE = "branch"
    left: list[str]


class Project(Mark):
    """Says that the user has a project of this name."""

    TYPE = "project"


class Unembedded(Mark):
    """Says that the turn with this id was stored while the embedder was down, with no vector."""

    TYPE = "unembedded"
    project: str | None = None


class Full(Mark):
    """Says that a turn did not fit when this much room was left."""

    TYPE = "full"
    id: str = "memory"
    room: int

    ALWAYS = frozenset({"id"})


class Upgrade(Mark):
    """Says that the user's data is in format 3 or, until `is_done`, is still being indexed."""

    TYPE = "upgrade"
    id: str = "3"
    is_done: bool = True

    ALWAYS = frozenset({"id"})


M = TypeVar("M", bound=Mark)
_SHAPES = {each.TYPE: each for each in Mark.__subclasses__()}


def ends_a_forget(operation: Op) -> bool:
    """Whether this completes a forget. A store that logs old text should then empty its log."""
    if not isinstance(operation, PutOp) or operation.value is not None:
        return False
    at = operation.namespace
    is_admins_line = at[-2:] == ("team", "memory") or at[-1] == "account"  # These have no marks.
    return is_admins_line or operation.key.startswith(("unfinished:", "hold:"))


def salted(term: int, salt: str) -> int:
    return zlib.crc32(f"{salt}{term}".encode())


def emptied(turn: Turn) -> Turn:
    """All that stays of a forgotten turn: its place in its thread."""
    place = {
        "id",
        "at",
        "order",
        "thread",
        "message",
        "reply_id",
        "parent",
        "checkpoint",
        "project",
    }
    return Turn(**turn.model_dump(include=place), text="", redacted=True)


@dataclass(frozen=True)
class Marks:
    """All of one user's, in every project."""

    all: tuple[Mark, ...] = ()

    @classmethod
    def parse(cls, items: Iterable[Item]) -> Self:
        found = []
        for item in sorted(items, key=lambda item: item.key):
            MEMORY.check(item.value.get("version", 1))
            if shape := _SHAPES.get(item.key.partition(":")[0]):
                fields = {name: v for name, v in item.value.items() if name != "version"}
                found.append(shape.model_validate(fields))
        # A hold is written just before its tombstone. Without that, its forget never took effect.
        stones = {mark.id for mark in found if isinstance(mark, Tombstone)}
        return cls(tuple(m for m in found if m.id in stones or not isinstance(m, Hold)))

    def of(self, shape: type[M]) -> list[M]:
        return [mark for mark in self.all if isinstance(mark, shape)]

    def and_(self, *marks: Mark) -> Self:
        """With these too, in place of any that they would overwrite."""
        return type(self)(tuple({(m.TYPE, m.id): m for m in (*self.all, *marks)}.values()))

    @cached_property
    def tombstones(self) -> list[Tombstone]:
        return sorted(self.of(Tombstone), key=lambda stone: stone.at)

    @cached_property
    def left(self) -> frozenset[str]:
        return frozenset([LEFT, *(turn for branch in self.of(Branch) for turn in branch.left)])

    @cached_property
    def changed_turns(self) -> frozenset[str]:
        """Those that have lost something, or have something held back."""
        held = (name for hold in self.of(Hold) for name in hold.turns)
        return frozenset([*held, *(name for stone in self.tombstones for name in stone.turns)])

    @cached_property
    def held_lines(self) -> frozenset[str]:
        return frozenset(name for hold in self.of(Hold) for name in hold.lines)

    @cached_property
    def forgotten_lines(self) -> frozenset[str]:
        return frozenset(name for stone in self.tombstones for name in stone.revisions)

    @cached_property
    def _chains(self) -> frozenset[str]:
        return frozenset(name for stone in self.tombstones for name in stone.chains)

    @cached_property
    def digest(self) -> int:
        """Changes whenever what counts does."""
        held = [hold.model_dump_json() for hold in self.of(Hold)]
        return zlib.crc32(str([[s.id for s in self.tombstones], sorted(self.left), held]).encode())

    def as_stored(self, turn: Turn) -> Turn:
        """What the store may keep of a turn."""
        for stone in self.tombstones:
            turn = stone.applied(turn)
        return turn

    def as_shown(self, turn: Turn) -> Turn:
        """What may be shown of a turn: `as_stored`, without the pieces that are held back."""
        shown = turn = self.as_stored(turn)
        held: list[str] = []
        for cut in filter(None, (hold.turns.get(turn.id) for hold in self.of(Hold))):
            held += cut.pieces(turn).values()
            for side in SIDES:
                shown = gaps.with_gaps(shown, side, cut.gaps_in(turn, side))
        if held:
            shown = shown.but(held_back=list(dict.fromkeys(held)))
        return shown.but(edited_away=True) if turn.id in self.left else shown

    def line_as_stored(self, line: Line) -> Line | None:
        """What the store may keep of a line."""
        if line.revision in self.forgotten_lines or line.id in self._chains:
            return None
        for stone in self.tombstones:
            for name in stone.unquoted.get(line.revision, ()):
                if name == "quote":
                    source, *also = (each.but(quote="") for each in line.sources)
                    line = line.but(source=source, also=also)
                else:
                    line = line.but(**{name: ""})
        return line
