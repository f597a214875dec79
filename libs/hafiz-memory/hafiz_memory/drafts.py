"""A plan in the making: what has been marked to go so far. Making one changes no memory."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from . import gaps, revisions
from .holdings import Holdings
from .marks import SLOW_WRITE, Cut, Hold, Tombstone
from .plans import Loss, Plan
from .records import Gap, Line, Side, Turn, clock
from .shelves import Shelf
from .statements import MAX_CHARS, Statement
from .terms import terms
from .text import sentences, words

Spans = defaultdict[str, defaultdict[Side, list[Gap]]]
"""By a turn's id, the spans of each of its sides."""


class Sentence(NamedTuple):
    turn: Turn
    side: Side
    start: int
    text: str
    """As it first was, with NULs where it has gaps."""
    terms: set[int]

    @property
    def shown(self) -> str:
        return gaps.readable(self.text)


class Draft:
    """`shelves` are those from which the user may delete. `asked_in` is the turn that asks."""

    def __init__(self, spaces: list[Holdings], shelves: list[Shelf], asked_in: str | None) -> None:
        self.spaces, self.memory, self.shelves = spaces, spaces[0], shelves
        self.asked_in, self.began = asked_in, clock()
        self.lines = {k: e for shelf in shelves for k, e in shelf.lines(self.memory.marks).items()}
        """All of the user's, by revision."""
        self.turns: dict[str, Turn] = {}
        """Those that have been read, as they are stored."""
        self._sentences: dict[tuple[str, Side], list[Sentence]] = {}
        self.statements: list[Statement] = []
        self.sources: set[str] = set()
        """The turns in which the statements were made."""

        self.gone_lines: dict[str, Line] = {}
        self.held_lines: dict[str, Line] = {}
        self.linked: dict[str, Line] = {}
        self.gone_turns: set[str] = set()
        self.cuts: Spans = defaultdict(lambda: defaultdict(list))
        self.held: Spans = defaultdict(lambda: defaultdict(list))

    async def read(self, ids: Iterable[str]) -> None:
        unread = [name for name in ids if name not in self.turns]
        for space in self.spaces:
            await self.read_in(space, unread)

    async def read_in(self, space: Holdings, ids: Iterable[str]) -> None:
        found = await space.stored_turns(name for name in ids if name not in self.turns)
        self.turns |= {name: self.memory.marks.as_stored(turn) for name, turn in found.items()}

    def sentences(self, turn: Turn, side: Side) -> list[Sentence]:
        """The turn that asks to forget is split into clauses, as it often asks for more too."""
        if (turn.id, side) not in self._sentences:
            text = gaps.as_first(turn, side)
            self._sentences[turn.id, side] = [
                Sentence(turn, side, start, part, set(terms(part)))
                for start, end in sentences(text, clauses=turn.id == self.asked_in)
                if words(part := text[start:end])
            ]
        return self._sentences[turn.id, side]

    def is_new(self, line: Line) -> bool:
        """Whether the turn that asks to forget saved it, as in "Forget my address, it is now …"."""
        return self.asked_in is not None and line.source.turn == self.asked_in

    @property
    def staying(self) -> list[Line]:
        return [line for key, line in self.lines.items() if key not in self.gone_lines]

    @property
    def forgotten(self) -> list[str]:
        """The statements, as a model is given them."""
        return [each.text[:MAX_CHARS] for each in self.statements if not each.is_part]

    def take_chain(self, name: str) -> None:
        """A line goes with all of its revisions."""
        for shelf in self.shelves:
            for line in revisions.chain(self.memory, shelf, name):
                if line.revision == name or not self.is_new(line):
                    self.gone_lines[line.revision] = line

    def cut(self, sentence: Sentence, found: Sequence[Gap] | None = None) -> None:
        """Delete these gaps of a sentence, or all of it."""
        self.cuts[sentence.turn.id][sentence.side] += [
            Gap(sentence.start + gap.start, sentence.start + gap.end, gap.filler)
            for gap in found or [Gap(0, len(sentence.text))]
        ]

    def hold_back(self, sentence: Sentence) -> None:
        whole = Gap(sentence.start, sentence.start + len(sentence.text))
        self.held[sentence.turn.id][sentence.side].append(whole)

    def is_cut(self, sentence: Sentence) -> bool:
        end, cuts = sentence.start + len(sentence.text), self.cuts.get(sentence.turn.id)
        return (
            any(sentence.start <= gap.start < end for gap in cuts[sentence.side]) if cuts else False
        )

    def plan(self) -> Plan:
        name = uuid.uuid4().hex[:12]
        cuts, holds = self._as_cuts(self.cuts), self._as_cuts(self.held)
        for turn in self.turns.values():
            is_emptied = turn.id in cuts and without(turn, self.cuts).is_empty
            if turn.id in self.gone_turns or (is_emptied and turn.id != self.asked_in):
                cuts[turn.id] = Cut(project=turn.project, whole=True)
                holds.pop(turn.id, None)

        held_lines = [line for key, line in self.held_lines.items() if key not in self.gone_lines]
        losses = [Loss(line, whole=True) for line in self.gone_lines.values()]
        losses += [Loss(line, held_back=[line.text]) for line in held_lines]
        losses += [
            _loss(turn, cuts.get(turn.id), holds.get(turn.id))
            for turn in self.turns.values()
            if turn.id in cuts or turn.id in holds
        ]
        hold = None
        if held_lines or holds:
            held_names = [line.revision for line in held_lines]
            hold = Hold(id=name, forgotten=self.forgotten, lines=held_names, turns=holds)
        return Plan(losses, self._current_links(), self._tombstone(name, cuts), hold)

    def _as_cuts(self, spans: Spans) -> dict[str, Cut]:
        return {
            turn.id: Cut(project=turn.project, edition=gaps.edition(turn), spans=spans[turn.id])
            for turn in self.turns.values()
            if turn.id in spans
        }

    def _current_links(self) -> list[Line]:
        current = (
            line for shelf in self.shelves for line in shelf.current(self.memory.marks).values()
        )
        linked = self.linked.keys() - self.gone_lines.keys()
        return [line for line in current if line.revision in linked]

    def _tombstone(self, name: str, cuts: dict[str, Cut]) -> Tombstone:
        gone, staying = self.gone_lines.values(), self.staying
        stone = Tombstone(
            id=name,
            began=self.began,
            asked_in=self.asked_in,
            revisions=sorted(self.gone_lines),
            chains=sorted({line.id for line in gone} - {line.id for line in staying}),
            comments=sorted({line.key for line in gone if line.rating and line.key}),
            turns=cuts,
            traces=list(filter(None, (each.trace(name) for each in self.statements))),
        )
        shortened = {}
        for turn in (t for t in self.turns.values() if t.id in cuts or t.id in self.held):
            if (left := without(stone.applied(turn), self.held).text) != turn.text:
                shortened[turn.id] = left
        unquoted = {e.revision: fields for e in staying if (fields := self._quoting(e, shortened))}
        seen = {
            turn.id: turn.ended
            for turn in self.turns.values()
            if turn.began
            and (not turn.ended or turn.ended > self.began - SLOW_WRITE)
            and (stone.repeats_in(turn.text) or stone.repeats_in(turn.reply))
        }
        return stone.but(unquoted=unquoted, seen=seen, at=clock())

    def _quoting(self, line: Line, shortened: dict[str, str]) -> list[str]:
        """The fields in which a line that stays quotes what goes.

        `shortened` has what is left of the user's words in each turn that loses some.
        """
        fields = set[str]()
        for name, left in shortened.items():
            quoting = [("quote", source.quote) for source in line.sources if source.turn == name]
            start = self.turns[name].text[:300]  # A lesson may have it as its example or occasion.
            if line.example == start or line.source.turn == name:
                quoting.append(("example", line.example))
                if line.when in (start, line.example):
                    quoting.append(("when", line.when))
            fields |= {field for field, text in quoting if text and text not in left}
        return sorted(fields)


def without(turn: Turn, spans: Spans) -> Turn:
    for side, found in spans.get(turn.id, {}).items():
        turn = gaps.with_gaps(turn, side, found)
    return turn


def _loss(turn: Turn, cut: Cut | None, hold: Cut | None) -> Loss:
    if cut and cut.whole:
        return Loss(turn, whole=True)
    goes = [*cut.pieces(turn).values(), *(step.error for step in turn.steps)] if cut else []
    held_back = [*hold.pieces(turn).values()] if hold else []
    return Loss(turn, goes=list(filter(None, goes)), held_back=held_back)
