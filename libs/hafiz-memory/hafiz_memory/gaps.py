"""Taking spans out of a turn, so that any number of removals give one result in any order.

The store has no compare-and-swap, so two forgets may each start from the same text. A span is
therefore counted in the text as it first was, and a turn lists the gaps that it has already.
"""

from collections.abc import Iterable, Sequence

from .records import FORGOTTEN, Gap, Side, Turn
from .text import words

_GONE = "\0"  # No stored text holds one.


def as_first(turn: Turn, side: Side) -> str:
    """A side at its original length, with NULs where its gaps are."""
    text, parts, read, written = turn.side(side), [], 0, 0
    if not text:
        return _GONE * max((gap.end for gap in turn.gaps.get(side, ())), default=0)
    for gap in turn.gaps.get(side, ()):
        kept = gap.start - written
        parts += [text[read : read + kept], _GONE * (gap.end - gap.start)]
        read, written = read + kept + len(gap.filler), gap.end
    return "".join([*parts, text[read:]])


def readable(text: str) -> str:
    """A part of what `as_first` gave, for a person or a model."""
    return " … ".join(filter(None, map(str.strip, text.split(_GONE))))


def edition(turn: Turn) -> str:
    """Differs for a reply that was generated again, to which the old spans do not apply."""
    return f"{turn.reply_id}:{len(as_first(turn, 'reply'))}"


def with_gaps(turn: Turn, side: Side, new: Iterable[Gap]) -> Turn:
    had, first = turn.gaps.get(side, []), as_first(turn, side)
    if not (new := [gap for gap in new if first[gap.start : gap.end].strip(_GONE)]):
        return turn
    gaps = _merged([*had, *new])
    if not words((text := without(first, gaps)).replace(FORGOTTEN, "")):
        text, gaps = "", [Gap(0, len(first))]
    return turn.but(**{side: text}, gaps=turn.gaps | {side: gaps}, redacted=True)


def without(text: str, gaps: Sequence[Gap]) -> str:
    parts, read = [], 0
    for gap in _merged(gaps):
        parts += [text[read : gap.start], gap.filler]
        read = gap.end
    return "".join([*parts, text[read:]])


def _merged(gaps: Iterable[Gap]) -> list[Gap]:
    merged: list[Gap] = []
    for gap in sorted(gaps):
        if merged and gap.start <= merged[-1].end:
            last = merged.pop()
            gap = Gap(last.start, max(last.end, gap.end), min(last.filler, gap.filler))
        merged.append(gap)
    return merged
