"""What a forget will take: what was named, what derives from it, and the pieces that repeat it.

A preview is this plan, and nothing outside it goes. Making one changes no memory.
"""

import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from . import gaps, repeats, revisions
from .errors import refuse
from .formats import Json
from .holdings import Holdings
from .marks import SLOW_WRITE, Cut, Hold, Tombstone
from .records import (
    FACTS,
    LESSONS,
    RULES,
    SIDES,
    Gap,
    Line,
    Side,
    Turn,
    clock,
    key_of,
    parse_time,
)
from .repeats import Statement
from .shelves import Shelf
from .terms import terms
from .text import fingerprint, is_quoted, occurrences, sentences, words

Judge = Callable[[Sequence[str], Sequence[str]], Awaitable[dict[str, bool]]]
"""From what is forgotten and some texts, to whether each gives it away, where that is clear."""

_MAX_JUDGED, _EACH_TURN = 400, 8


@dataclass
class Loss:
    """What becomes of one memory."""

    memory: Line | Turn
    whole: bool = False
    goes: list[str] = field(default_factory=list)
    """The pieces that are deleted, if the rest stays."""
    held_back: list[str] = field(default_factory=list)
    """The pieces that may be repeats, which are kept out of sight until that is decided."""

    def to_json(self) -> Json:
        how = {"whole": self.whole, "goes": self.goes, "held_back": self.held_back}
        return self.memory.to_json() | how


@dataclass
class Plan:
    losses: list[Loss]
    linked: list[Line] = field(default_factory=list)
    """Facts and rules that may say the same. They were not named, so they stay."""
    tombstone: Tombstone | None = None
    hold: Hold | None = None

    def ids(self) -> dict[str, list[str]]:
        whole = [loss.memory for loss in self.losses if loss.whole]
        return {
            "forgotten": list(map(key_of, whole)),
            "episodes": [each.id for each in whole if isinstance(each, Turn)],
            "shortened": [key_of(loss.memory) for loss in self.losses if loss.goes],
            "held_back": [key_of(loss.memory) for loss in self.losses if loss.held_back],
            "linked": [line.revision for line in self.linked],
        }


class _Sentence(NamedTuple):
    turn: Turn
    side: Side
    start: int
    text: str
    """As it first was, with NULs where it has gaps."""
    terms: set[int]

    @property
    def shown(self) -> str:
        return gaps.readable(self.text)


Spans = defaultdict[str, defaultdict[Side, list[Gap]]]


class Planner:
    """Call `name`, and then `plan`. `asked_in` is the turn in which the user asks, if any."""

    def __init__(self, spaces: list[Holdings], shelves: list[Shelf], asked_in: str | None) -> None:
        self._spaces, self._memory, self._shelves = spaces, spaces[0], shelves
        self._asked_in, self._began = asked_in, clock()
        self._all = {k: e for s in shelves for k, e in s.lines(self._memory.marks).items()}
        self._lines: dict[str, Line] = {}
        self._turns: dict[str, Turn] = {}  # each that was looked at, as stored
        self._whole: set[str] = set()
        self._sources: set[str] = set()  # the turns in which it was said
        self._cuts: Spans = defaultdict(lambda: defaultdict(list))
        self._held: Spans = defaultdict(lambda: defaultdict(list))
        self._held_lines: dict[str, Line] = {}
        self._linked: dict[str, Line] = {}
        self._statements: list[Statement] = []

    async def name(self, names: Sequence[str], only: str = "") -> None:
        """Take the named memories, and all that is recorded as coming with them.

        `only` limits the named turns to those words of theirs.
        """
        for name, record in zip(names, await self.named(names), strict=True):
            if isinstance(record, Line):
                self._take_chain(name)
            elif only:
                self._take_words(record, only)
            else:
                self._take_turn(record)
        # A lesson is no statement of the user's, so its turn stays.
        stated = [line for line in self._lines.values() if line.kind != LESSONS.name]
        self._statements += [Statement(line.text, line.at) for line in stated]
        marks = {fingerprint(statement.text) for statement in self._statements}
        for key, line in self._all.items():  # The same words, saved on another branch or project.
            if (
                key not in self._lines
                and fingerprint(line.text) in marks
                and not self._is_new(line)
            ):
                self._lines[key] = line
                stated.append(line)
        await self._read([s.turn for line in stated for s in line.sources if s.turn])
        for line in stated:
            for source in (each for each in line.sources if each.turn in self._turns):
                self._take_saying(self._turns[str(source.turn)], line, source.quote)

    async def named(self, names: Sequence[str]) -> list[Line | Turn]:
        """The user's memories with these ids. One that is unknown, or not theirs, is an error."""
        await self._read([name for name in names if name not in self._all])
        found: list[Line | Turn] = []
        ids = {line.id: line for line in self._all.values()}
        for name in names or [""]:
            turn = self._turns.get(name)
            if (
                record := self._all.get(name)
                or ids.get(name)
                or (turn and not turn.is_empty and turn)
            ):
                found.append(record)
            elif name in self._memory.team.stored or name in self._memory.account.stored:
                refuse("not_theirs", f"The team set {name}, and only an admin can delete it.")
            else:
                refuse("unknown_id", f"No memory has the id {name!r}. Nothing was forgotten.")
        return found

    async def _read(self, ids: Sequence[str]) -> None:
        for space in self._spaces:
            self._know((await space.stored_turns(set(ids) - self._turns.keys())).values())

    def _know(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._turns.setdefault(turn.id, self._memory.marks.as_stored(turn))

    def _is_new(self, line: Line) -> bool:
        """One message can forget an address and give the next, whichever call comes first."""
        return self._asked_in is not None and line.source.turn == self._asked_in

    def _take_chain(self, name: str) -> None:
        for shelf in self._shelves:
            for line in revisions.chain(self._memory, shelf, name):
                if line.revision == name or not self._is_new(line):
                    self._lines[line.revision] = line

    def _take_turn(self, turn: Turn) -> None:
        self._whole.add(turn.id)
        self._sources.add(turn.id)
        if len(words(turn.text)) > 2:  # "Yes" means something else anywhere else.
            self._statements.append(Statement(turn.text, turn.at))
        self._take_learned(turn, lambda quote: True)

    def _take_words(self, turn: Turn, only: str) -> None:
        if not (found := [side for side in SIDES if self._cut_phrase(turn, side, only)]):
            refuse(
                "not_said", f"The turn {turn.id} does not have those words. Nothing was forgotten."
            )
        self._sources.add(turn.id)
        self._statements.append(Statement(only, turn.at))
        self._take_learned(turn, lambda quote: "text" in found and is_quoted(quote, only))

    def _take_learned(self, turn: Turn, is_meant: Callable[[str], bool]) -> None:
        """A current revision takes its history with it, or the one before would hold again."""
        for shelf in self._shelves:
            current = shelf.current(self._memory.marks)
            for line in shelf.lines(self._memory.marks).values():
                if any(s.turn == turn.id and is_meant(s.quote) for s in line.sources):
                    held = current.get(line.id)
                    if line.kind == LESSONS.name or (held and held.text == line.text):
                        self._take_chain(line.revision)
                    self._lines[line.revision] = line

    def _take_saying(self, turn: Turn, line: Line, quote: str) -> None:
        """The words in which the user said a line. If there is no telling which, all of them."""
        self._sources.add(turn.id)
        if any(self._cut_phrase(turn, "text", phrase) for phrase in (line.text, quote)):
            return
        said = self._sentences(turn, "text")
        quoted = [s for s in said if is_quoted(quote, s.shown) or is_quoted(s.shown, quote)]
        # With no quote left, an earlier forget has taken those words already.
        for each in quoted or ([] if turn.redacted else said):
            self._cut(self._cuts, each, [Gap(0, len(each.text))])

    def _cut_phrase(self, turn: Turn, side: Side, phrase: str) -> bool:
        spans = list(occurrences(phrase, gaps.as_first(turn, side)))
        for each in self._sentences(turn, side):
            size = len(each.text)
            own = [(max(a - each.start, 0), min(b - each.start, size)) for a, b in spans]
            if own := [(a, b) for a, b in own if a < b]:
                self._cut(self._cuts, each, repeats.parts_of(each.text, own))
        return bool(spans)

    def _cut(self, into: Spans, sentence: _Sentence, found: Sequence[Gap]) -> None:
        into[sentence.turn.id][sentence.side] += [
            Gap(sentence.start + gap.start, sentence.start + gap.end, gap.filler) for gap in found
        ]

    def _sentences(self, turn: Turn, side: Side) -> list[_Sentence]:
        """A request to forget is taken by the clause, as its sentence often asks for more."""
        text = gaps.as_first(turn, side)
        spans = sentences(text, clauses=turn.id == self._asked_in)
        return [
            _Sentence(turn, side, start, part, set(terms(part)))
            for start, end in spans
            if words(part := text[start:end])
        ]

    async def plan(self, judge: Judge) -> Plan:
        if statements := list({fingerprint(s.text): s for s in self._statements[::-1]}.values()):
            self._statements = statements
            await self._read([self._asked_in] if self._asked_in else [])
            self._know(await repeats.suspects(self._spaces, statements))
            await self._take_repeats(judge)
        return self._written_out()

    async def _take_repeats(self, judge: Judge) -> None:
        for name in self._sources - {self._asked_in}:  # Its reply answered nothing else.
            if not self._after(self._turns[name], self._cuts).text:
                self._whole.add(name)
        turns = [turn for turn in self._turns.values() if turn.id not in self._whole]
        said = {turn.id: self._uncut(turn) for turn in turns}
        lines = [e for k, e in self._all.items() if k not in self._lines and not self._is_new(e)]
        verdicts = await judge(
            [each.text[: repeats.MAX_CHARS] for each in self._statements],
            self._likeliest(list(said.values()), lines),
        )
        for line in lines:
            self._judge_line(line, verdicts.get(_own_words(line)))
        staying = defaultdict[str | None, list[str]](list)
        for line in (line for line in lines if line.revision not in self._lines):
            for source in line.sources:
                staying[source.turn].append(source.quote)
        for sentence in (sentence for each in said.values() for sentence in each):
            self._judge_sentence(sentence, verdicts.get(sentence.shown), staying[sentence.turn.id])
        for turn in turns:  # A tool's error goes from any turn that is named at all.
            if any(self._is_echo(set(terms(step.error))) for step in turn.steps):
                self._cuts[turn.id]["reply"] += []

    def _uncut(self, turn: Turn) -> list[_Sentence]:
        cuts = self._cuts.get(turn.id) or dict[Side, list[Gap]]()
        return [
            each
            for side in SIDES
            for each in self._sentences(turn, side)
            if not any(
                each.start <= gap.start < each.start + len(each.text) for gap in cuts.get(side, ())
            )
        ]

    def _likeliest(self, turns: list[list[_Sentence]], lines: list[Line]) -> list[str]:
        """A model judges only so many: what would be held back, then each turn's best."""

        def share(found: set[int]) -> float:
            return max(statement.share_in(found) for statement in self._statements)

        ranked = [sorted(each, key=lambda s: -share(s.terms)) for each in turns]
        by_share = {_own_words(line): share(set(terms(_own_words(line)))) for line in lines}
        texts = sorted(by_share, key=lambda text: -by_share[text])
        near = [each for each in ranked if each and self._is_near(each[0].turn)]
        likeliest = [
            *(s.shown for each in ranked for s in each if share(s.terms) > 0.5),
            *(text for number, text in enumerate(texts) if number < 40 or by_share[text] > 0.5),
            *(s.shown for each in near for s in each[: 5 * _EACH_TURN]),
            *(each[n].shown for n in range(_EACH_TURN) for each in ranked[:60] if n < len(each)),
        ]
        return list(dict.fromkeys(likeliest))[:_MAX_JUDGED]

    def _is_near(self, turn: Turn) -> bool:
        """Whether it is recorded as being about the statement."""
        return turn.id in self._sources or turn.id == self._asked_in

    def _is_echo(self, found: set[int], written_at: str | None = None) -> bool:
        return any(
            each.is_echoed_by(
                found, may_derive=bool(written_at and parse_time(written_at) >= parse_time(each.at))
            )
            for each in self._statements
        )

    def _restated(self, text: str, verdict: bool | None) -> list[Gap]:
        found = (statement.restated_in(text) for statement in self._statements)
        return [gap for spans, is_sure in found if is_sure or verdict is not False for gap in spans]

    def _judge_line(self, line: Line, verdict: bool | None) -> None:
        text = _own_words(line)
        is_repeat = verdict or self._restated(text, verdict)
        is_doubtful = verdict is None and self._is_echo(set(terms(text)))
        if line.kind in (FACTS.name, RULES.name):
            gone = self._lines.values()
            is_twin = any(line.duplicate_of == e.id or e.duplicate_of == line.id for e in gone)
            if is_repeat or is_doubtful or is_twin:
                self._linked[line.revision] = line
        elif is_repeat:
            self._take_chain(line.revision)
        elif is_doubtful:
            self._held_lines[line.revision] = line

    def _judge_sentence(self, sentence: _Sentence, verdict: bool | None, quotes: list[str]) -> None:
        """`quotes` has the words of its turn from which a fact that stays was learned."""
        turn, whole = sentence.turn, [Gap(0, len(sentence.text))]
        is_near, is_reply = self._is_near(turn), sentence.side == "reply"
        states_another = not is_reply and any(is_quoted(q, sentence.shown) for q in quotes)
        written_at = "9998-01-01" if is_near else turn.at if is_reply else None
        if restated := self._restated(sentence.text, verdict):
            self._cut(self._cuts, sentence, restated)
        elif verdict:
            self._cut(self._cuts, sentence, whole)
        elif verdict is None and not states_another and self._is_echo(sentence.terms, written_at):
            is_derived = turn.id == self._asked_in or (is_near and is_reply)
            self._cut(self._cuts if is_derived else self._held, sentence, whole)

    def _after(self, turn: Turn, spans: Spans) -> Turn:
        for side, found in spans.get(turn.id, {}).items():
            turn = gaps.with_gaps(turn, side, found)
        return turn

    def _written_out(self) -> Plan:
        held_lines = [e for k, e in self._held_lines.items() if k not in self._lines]
        losses = [Loss(line, whole=True) for line in self._lines.values()]
        losses += [Loss(line, held_back=[line.text]) for line in held_lines]
        cuts, holds = dict[str, Cut](), dict[str, Cut]()
        for name, turn in self._turns.items():
            is_emptied = name in self._cuts and self._after(turn, self._cuts).is_empty
            if name in self._whole or (is_emptied and name != self._asked_in):
                cuts[name] = Cut(project=turn.project, whole=True)
                losses.append(Loss(turn, whole=True))
            elif name in self._cuts or name in self._held:
                for spans, marks in ((self._cuts, cuts), (self._held, holds)):
                    if name in spans:
                        edition, own = gaps.edition(turn), dict(spans[name])
                        marks[name] = Cut(project=turn.project, edition=edition, spans=own)
                errors = [step.error for step in turn.steps if step.error and name in cuts]
                goes = [*_texts(turn, cuts.get(name)), *errors]
                losses.append(Loss(turn, goes=goes, held_back=_texts(turn, holds.get(name))))

        name, gone = uuid.uuid4().hex[:12], self._lines.values()
        staying = [line for key, line in self._all.items() if key not in self._lines]
        tombstone = Tombstone(
            id=name,
            began=self._began,
            at=clock(),
            asked_in=self._asked_in,
            revisions=sorted(self._lines),
            chains=sorted({line.id for line in gone} - {line.id for line in staying}),
            comments=sorted({line.key for line in gone if line.rating and line.key}),
            turns=cuts,
            traces=[each.trace(name) for each in self._statements if each.weights],
            seen={
                turn.id: turn.ended
                for turn in self._turns.values()
                if turn.began and (not turn.ended or turn.ended > self._began - SLOW_WRITE)
            },
        )
        left = {n: self._after(tombstone.applied(self._turns[n]), self._held) for n in cuts | holds}
        shortened = {n: turn.text for n, turn in left.items() if turn.text != self._turns[n].text}
        unquoted = {e.revision: f for e in staying if (f := self._quoting(e, shortened))}
        hold = Hold(
            id=name,
            forgotten=[each.text[: repeats.MAX_CHARS] for each in self._statements],
            lines=[line.revision for line in held_lines],
            turns=holds,
        )
        current = {
            e.revision for s in self._shelves for e in s.current(self._memory.marks).values()
        }
        linked = [e for k, e in self._linked.items() if k in current and k not in self._lines]
        has_hold = hold.lines or hold.turns
        return Plan(losses, linked, tombstone.but(unquoted=unquoted), hold if has_hold else None)

    def _quoting(self, line: Line, shortened: dict[str, str]) -> list[str]:
        """The fields in which a line that stays quotes what goes.

        `shortened` has what is left of the user's words in each turn that loses some.
        """
        fields = set[str]()
        for name, left in shortened.items():
            quoting = [("quote", source.quote) for source in line.sources if source.turn == name]
            start = self._turns[name].text[:300]  # A lesson may have it as its example or occasion.
            if line.example == start or line.source.turn == name:
                quoting += [("example", line.example)]
                quoting += [("when", line.when)] * (line.when in (start, line.example))
            fields |= {field for field, text in quoting if text and text not in left}
        return sorted(fields)


def _own_words(line: Line) -> str:
    """A lesson's occasion may be the user's message, which is judged with its turn."""
    return line.but(when="").wording if line.when == line.example else line.wording


def _texts(turn: Turn, cut: Cut | None) -> list[str]:
    found = (
        gaps.readable(gaps.as_first(turn, side)[gap.start : gap.end])
        for side, spans in (cut.spans.items() if cut else ())
        for gap in sorted(set(spans))
    )
    return list(filter(None, found))
