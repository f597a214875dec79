"""Text that lies over a page instead of in it: a watermark, a stamp or a slanted label.

Its letters would be read into the lines and cells that they cross, so it is set apart.
"""

from bisect import bisect
from collections.abc import Iterator
from copy import copy
from itertools import groupby
from statistics import median, mode

from hafiz.readers.inline import literal
from hafiz.readers.pdf.bidi import CELL_BORDER, leaning, logical
from hafiz.readers.pdf.glyphs import Glyph
from hafiz.readers.pdf.lines import lines

_LARGE = 1.8  # times the size of the page's text
_HUGE = 3
_CAPITAL = 0.7  # of the font's size
_COVERED = 3  # letters; fewer may be an accent or a neighbour that touches
_MOST_LARGE_LINES = 50


def set_apart(glyphs: list[Glyph]) -> tuple[list[Glyph], list[str]]:
    """The page's own glyphs, and each text that lies over them."""
    ink = [glyph for glyph in glyphs if glyph.text.strip() and not glyph.is_overlay]
    if not ink:
        return glyphs, []
    over = {id(glyph) for glyph in glyphs if glyph.is_overlay}
    over.update(map(id, _covering([glyph for glyph in glyphs if id(glyph) not in over], ink)))
    texts = _texts([glyph for glyph in glyphs if id(glyph) in over])
    return [glyph for glyph in glyphs if id(glyph) not in over], list(dict.fromkeys(texts))


def _covering(glyphs: list[Glyph], ink: list[Glyph]) -> Iterator[Glyph]:
    """A level watermark is large, and also pale, on its side or run through by smaller text."""
    body = median(glyph.size for glyph in ink)
    limit = _LARGE * body
    large = [glyph for glyph in glyphs if glyph.size > limit]
    runs = [list(run) for _, run in groupby(large, lambda g: (round(g.baseline), round(g.size)))]
    if not 0 < len(runs) <= _MOST_LARGE_LINES:
        return
    small = sorted((glyph for glyph in ink if glyph.size <= limit), key=_middle)
    marks, usual = set(), mode((glyph.is_upright, glyph.is_pale) for glyph in small or ink)
    for run in runs:
        foot, size = run[0].baseline, run[0].size
        top, bottom = (bisect(small, y, key=_middle) for y in (foot - _CAPITAL * size, foot))
        letters = [glyph for glyph in run if glyph.text.isalnum()]
        covered = sum(any(a.left < g.left < a.right for a in letters) for g in small[top:bottom])
        is_odd = size > _HUGE * body and (
            run[0].is_upright != usual[0] or run[0].is_pale > usual[1]
        )
        if len(letters) > 1 and (is_odd or covered >= _COVERED):
            marks.add(_spelling(run))
    # Where it is repeated across the page, some copies cover nothing.
    yield from (glyph for run in runs if _spelling(run) in marks for glyph in run)


def _middle(glyph: Glyph) -> float:
    return glyph.baseline - glyph.size / 4


def _spelling(run: list[Glyph]) -> tuple[str, int]:
    return "".join(glyph.text for glyph in run), round(run[0].size)


def _texts(glyphs: list[Glyph]) -> Iterator[str]:
    for line in lines(map(copy, glyphs)):
        rtl, ltr = leaning("".join(line.seen))
        yield from map(literal, logical(line.seen, right_to_left=rtl > ltr).split(CELL_BORDER))
