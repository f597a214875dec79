"""Glyphs into lines. Distances are in ems: multiples of the font size."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hafiz.readers.pdf.bidi import CELL_BORDER, STRUCK
from hafiz.readers.pdf.glyphs import Glyph
from hafiz.readers.pdf.scripts import with_scripts

_SAME_LINE = 0.6  # admits superscripts
_WORD_GAP = 0.13
_BARE_GAP = 0.22
_PART_GAP = 0.9
_CELL_GAP = 2.0
_HALF_SPACE = "\u200c"


@dataclass(slots=True)
class Line:
    seen: list[str]
    """The texts of its glyphs, and the spaces between them, from left to right."""
    width: float
    baseline: float
    size: float
    left: float = 0
    parts: list["Line"] = field(default_factory=list)
    """If wide gaps divide it, the stretches between them, in the order in which they are drawn."""
    is_bold: bool = False
    is_upright: bool = True

    @property
    def right(self) -> float:
        return self.left + self.width


def lines(glyphs: Iterable[Glyph]) -> Iterator[Line]:
    """Lines in the order in which they are drawn, which is how columns stay apart."""
    glyphs = list(glyphs)
    # Where spaces are drawn, even a narrow gap without one is the edge of a cell.
    spaces = sum(glyph.text == " " for glyph in glyphs)
    narrow = _BARE_GAP if spaces > len(glyphs) / 50 else _PART_GAP
    row: list[Glyph] = []
    anchor: Glyph | None = None
    for glyph in glyphs:
        if not glyph.is_mark:
            if anchor and not _level(anchor, glyph):
                carried = _marks_that_lead(row, anchor, glyph)
                yield from _line(row, narrow)
                row, anchor = carried, None
            if anchor is None or glyph.size >= anchor.size:
                anchor = glyph
        row.append(glyph)
    yield from _line(row, narrow)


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


def _line(row: list[Glyph], narrow: float) -> Iterator[Line]:
    _attach_marks(row)
    drawn = {id(glyph): n for n, glyph in enumerate(row)}
    row = with_scripts(sorted((g for g in row if not g.is_mark), key=lambda g: g.left + g.right))
    if not any(glyph.text.strip() for glyph in row):
        return
    line, parts = _measured(row), _parts(row, narrow)
    if len(parts) > 1:
        line.parts = [_measured(part) for part in sorted(parts, key=lambda p: drawn[id(p[0])])]
    yield line


def _measured(row: list[Glyph]) -> Line:
    ink = [glyph for glyph in row if glyph.text.strip()]
    size = Counter(round(glyph.size, 1) for glyph in ink).most_common(1)[0][0]
    baseline = Counter(round(glyph.baseline) for glyph in ink).most_common(1)[0][0]
    line = Line(list(_spaced(row)), ink[-1].right - ink[0].left, baseline, size, ink[0].left)
    line.is_bold = all(glyph.is_bold for glyph in ink if glyph.text.isalpha())
    line.is_upright = ink[0].is_upright
    return line


def _parts(row: list[Glyph], narrow: float) -> list[list[Glyph]]:
    parts: list[list[Glyph]] = []
    edge, gap = 0.0, narrow
    for glyph in row:
        if glyph.text.isspace():
            gap = _PART_GAP
        else:
            if glyph.text and (not parts or glyph.left - edge > gap * glyph.size):
                parts.append([])
            edge, gap = glyph.right, narrow
        if parts:
            parts[-1].append(glyph)
    return parts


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
            yield STRUCK.join([*glyph.text, ""]) if glyph.is_struck else glyph.text
        last, blank = glyph, False
