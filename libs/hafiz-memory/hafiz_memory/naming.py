"""The first half of a plan: what was named, and what is recorded as coming with it."""

from collections.abc import Callable, Sequence

from . import gaps
from .drafts import Draft
from .errors import refuse
from .records import LESSONS, SIDES, Line, Side, Turn
from .shelves import is_on_branch
from .statements import Statement, gaps_for
from .terms import terms
from .text import fingerprint, is_quoted, occurrences, words

_MAX_PARTS = 20


async def named(draft: Draft, names: Sequence[str]) -> list[Line | Turn]:
    """The user's memories with these ids. One that is unknown, or not theirs, is an error."""
    await draft.read(name for name in names if name not in draft.lines)
    known: dict[str, Line | Turn] = {t.id: t for t in draft.turns.values() if not t.is_empty}
    known |= {line.id: line for line in draft.lines.values()} | draft.lines
    for name in (name for name in names or [""] if name not in known):
        if name in draft.memory.team.stored or name in draft.memory.account.stored:
            refuse("not_theirs", f"The team set {name}, and only an admin can delete it.")
        refuse("unknown_id", f"No memory has the id {name!r}. Nothing was forgotten.")
    return [known[name] for name in names]


async def take(draft: Draft, names: Sequence[str], only: str = "") -> None:
    """`only` limits the named turns to those words of theirs."""
    for name, record in zip(names, await named(draft, names), strict=True):
        if isinstance(record, Line):
            if name != record.id and not is_on_branch(record, draft.memory.marks):
                draft.gone_lines[name] = record  # The revision that holds again was not named.
            else:
                draft.take_chain(name)
        elif only:
            _take_words(draft, record, only)
        else:
            _take_turn(draft, record)

    # A lesson is no statement of the user's, so its turn stays.
    stated = [line for line in draft.gone_lines.values() if line.kind != LESSONS.name]
    draft.statements += [Statement(line.text, line.at) for line in stated]
    by_words = {fingerprint(each.text): each for each in draft.statements[::-1] if each.is_part}
    whole = {fingerprint(each.text): each for each in draft.statements[::-1] if not each.is_part}
    draft.statements = list((by_words | whole).values())

    for line in draft.staying:  # The same words, saved on another branch or in another project.
        if fingerprint(line.text) in whole and not draft.is_new(line):
            draft.gone_lines[line.revision] = line
            stated.append(line)
    await draft.read(source.turn for line in stated for source in line.sources if source.turn)
    for line in stated:
        for source in line.sources:
            if turn := draft.turns.get(source.turn or ""):
                _take_saying(draft, turn, line, source.quote)


def _take_turn(draft: Draft, turn: Turn) -> None:
    draft.gone_turns.add(turn.id)
    draft.sources.add(turn.id)
    if len(words(turn.text)) > 2:  # "Yes" means something else anywhere else.
        draft.statements.append(Statement(turn.text, turn.at))
    parts = [each.shown for each in draft.sentences(turn, "text") if len(terms(each.shown)) > 2]
    draft.statements += [Statement(text, turn.at, is_part=True) for text in parts[:_MAX_PARTS]]
    _take_learned(draft, turn, lambda quote: True)


def _take_words(draft: Draft, turn: Turn, only: str) -> None:
    found = [side for side in SIDES if _cut_phrase(draft, turn, side, only)]
    if not found:
        refuse("not_said", f"The turn {turn.id} does not have those words. Nothing was forgotten.")
    draft.sources.add(turn.id)
    draft.statements.append(Statement(only, turn.at))
    _take_learned(draft, turn, lambda quote: "text" in found and is_quoted(quote, only))


def _take_learned(draft: Draft, turn: Turn, is_meant: Callable[[str], bool]) -> None:
    """A current revision takes its history with it, or the one before would hold again."""
    for shelf in draft.shelves:
        current = shelf.current(draft.memory.marks)
        for line in shelf.lines(draft.memory.marks).values():
            if any(source.turn == turn.id and is_meant(source.quote) for source in line.sources):
                held = current.get(line.id)
                if line.kind == LESSONS.name or (held and held.text == line.text):
                    draft.take_chain(line.revision)
                draft.gone_lines[line.revision] = line


def _take_saying(draft: Draft, turn: Turn, line: Line, quote: str) -> None:
    """The words in which the user said a line. If there is no telling which, all of them."""
    draft.sources.add(turn.id)
    if any(_cut_phrase(draft, turn, "text", phrase) for phrase in (line.text, quote)):
        return
    said = draft.sentences(turn, "text")
    quoted = [each for each in said if is_quoted(quote, each.shown) or is_quoted(each.shown, quote)]
    # With no quote left, an earlier forget has taken those words already.
    for sentence in quoted or ([] if turn.redacted else said):
        draft.cut(sentence)


def _cut_phrase(draft: Draft, turn: Turn, side: Side, phrase: str) -> bool:
    """Whether that side has the phrase, which may run over several sentences."""
    spans = list(occurrences(phrase, gaps.as_first(turn, side)))
    for sentence in draft.sentences(turn, side):
        start, size = sentence.start, len(sentence.text)
        clipped = [(max(a - start, 0), min(b - start, size)) for a, b in spans]
        if within := [(a, b) for a, b in clipped if a < b]:
            draft.cut(sentence, gaps_for(sentence.text, within))
    return bool(spans)
