"""Glyphs into lines. Distances are in ems: multiples of the font size."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from readers.pdf.bidi import CELL_BORDER
from readers.pdf.glyphs import Glyph

_SAME_LINE = 0.6  # admits superscripts
_WORD_GAP = 0.13
_CELL_GAP = 2.0
_HALF_SPACE = "\u200c"


@dataclass(slots=True)
class Line:
    seen: list[str]
    """The texts of its glyphs, and the spaces between them, from left to right."""
    width: float
    baseline: float
    size: float


def lines(glyphs: Iterable[Glyph]) -> Iterator[Line]:
    """Lines in the order in which they are drawn, which is how columns stay apart."""
    row: list[Glyph] = []
    anchor: Glyph | None = None
    for glyph in glyphs:
        if not glyph.is_mark:
            if anchor and not _level(anchor, glyph):
                carried = _marks_that_lead(row, anchor, glyph)
                yield from _line(row)
                row, anchor = carried, None
            if anchor is None or glyph.size >= anchor.size:
                anchor = glyph
        row.append(glyph)
    yield from _line(row)


def _level(one: Glyph, other: Glyph) -> bool:
    return abs(one.baseline - other.baseline) < _SAME_LINE * max(one.size, other.size)


def _marks_that_lead(row: list[Glyph], old: Glyph, new: Glyph) -> list[Glyph]:
    """Take from a row's end the marks that were drawn ahead of the next line's first letter."""
    marks: list[Glyph] = []
    while row[-1].is_mark and _distance(row[-1], new) < _distance(row[-1], old):
        marks.insert(0, row.pop())
    return marks


def _distance(mark: Glyph, letter: Glyph) -> float:
    return abs(mark.left - letter.left) + abs(mark.baseline - letter.baseline)


def _line(row: list[Glyph]) -> Iterator[Line]:
    _attach_marks(row)
    row = sorted((g for g in row if not g.is_mark), key=lambda g: g.left + g.right)
    if ink := [glyph for glyph in row if glyph.text.strip()]:
        size = Counter(round(glyph.size, 1) for glyph in ink).most_common(1)[0][0]
        baseline = Counter(round(glyph.baseline) for glyph in ink).most_common(1)[0][0]
        yield Line(list(_spaced(row)), ink[-1].right - ink[0].left, baseline, size)


def _attach_marks(row: list[Glyph]) -> None:
    """An Arabic mark is usually drawn just before its letter; failing that, take the nearest."""
    letters = [glyph for glyph in row if not glyph.is_mark and glyph.text.strip()]
    following: Glyph | None = None
    for glyph in reversed(row):
        if not glyph.is_mark:
            following = glyph if _is_arabic(glyph) else None
        elif following and following.left - 0.3 * glyph.size < glyph.left < following.right - 0.5:
            _add_mark(following, glyph)
        elif letters:
            x = glyph.left + 0.1 * glyph.size
            _add_mark(min(letters, key=lambda g: max(g.left - x, x - g.right)), glyph)


def _add_mark(letter: Glyph, mark: Glyph) -> None:
    letter.text += "".join(sign for sign in mark.text if sign not in letter.text)


def _is_arabic(glyph: Glyph) -> bool:
    return "\u0620" <= glyph.text[:1] <= "\u06d3"


def _spaced(row: list[Glyph]) -> Iterator[str]:
    """Many producers draw no spaces, and some draw a half-space as a space of no width."""
    last: Glyph | None = None
    blank = False
    for glyph in row:
        if glyph.text.isspace():
            blank = True
            continue
        if last:
            if glyph.text == last.text and glyph.left - last.left < (last.right - last.left) / 4:
                continue  # bold, faked by drawing twice
            gap = (glyph.left - last.right) / max(glyph.size, last.size)
            if gap > _CELL_GAP:
                yield CELL_BORDER
            elif blank and gap < 0.03 and _is_arabic(glyph) and _is_arabic(last):
                yield _HALF_SPACE
            elif blank or gap > _WORD_GAP:
                yield " "
        if glyph.text:
            yield glyph.text
        last, blank = glyph, False
