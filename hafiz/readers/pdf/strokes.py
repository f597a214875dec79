"""What a line drawn across the page does to its text: it strikes words out, or makes a fraction."""

from bisect import bisect
from operator import attrgetter

from playa.pdftypes import Rect

from hafiz.readers.inline import term
from hafiz.readers.pdf.glyphs import Glyph
from hafiz.readers.pdf.scripts import with_scripts

# In ems, the font's size
_THROUGH = (0.12, 0.55)  # above the baseline
_OVERHANG = 1.5
_WIDEST_FRACTION = 12

_REACH = 40  # in points: text further above or below a line has nothing to do with it
_MOST_RULES = 2_000  # more is a chart or a map

_baseline, _left = attrgetter("baseline"), attrgetter("left")


def apply(glyphs: list[Glyph], rules: list[Rect]) -> list[Rect]:
    """Mark struck glyphs and join fractions. Returns the other lines, which may be borders."""
    ink = sorted((glyph for glyph in glyphs if glyph.text.strip()), key=_baseline)

    def acts(left: float, top: float, right: float, bottom: float) -> bool:
        y = (top + bottom) / 2
        near = ink[bisect(ink, y - _REACH, key=_baseline) : bisect(ink, y + _REACH, key=_baseline)]
        level = [g for g in near if _THROUGH[0] * g.size < g.baseline - y < _THROUGH[1] * g.size]
        return bool(level) and (_strike(level, left, right) or _divide(near, level, left, right, y))

    across = [rule for rule in rules if rule[2] - rule[0] > rule[3] - rule[1]]
    used = {rule for rule in across[:_MOST_RULES] if acts(*rule)}
    return [rule for rule in rules if rule not in used]


def _strike(level: list[Glyph], left: float, right: float) -> bool:
    """Mark the glyphs that a line strikes out, and return whether it strikes any.

    A chart's grid also passes through words, but it does not begin or end with them.
    """
    crossed = _between(level, left, right)
    if not any(glyph.text.isalnum() for glyph in crossed):
        return False
    start, end, size = crossed[0].left, crossed[-1].right, crossed[0].size
    if min(start - left, right - end) > _OVERHANG * size or end - start < (right - left) / 2:
        return False
    for glyph in crossed:
        glyph.is_struck = True
    return True


def _divide(near: list[Glyph], level: list[Glyph], left: float, right: float, y: float) -> bool:
    """A fraction's bar is as wide as its parts, and stands in a line of text like a minus sign."""
    beside = min(level, key=lambda glyph: max(left - glyph.right, glyph.left - right))
    size, spanned = beside.size, _between(near, left, right)
    above = [
        g for g in spanned if 0 <= y - g.baseline < (0.7 if g.size > 0.9 * size else 1) * size
    ]  # powers too
    below = [glyph for glyph in spanned if 0 < glyph.baseline - y < 1.15 * size]
    if not (above and below) or max(left - beside.right, beside.left - right) > 0.7 * size:
        return False
    widest = max(part[-1].right - part[0].left for part in (above, below))
    if right - left > min(widest + size, _WIDEST_FRACTION * size):
        return False
    text = "/".join(term("".join(g.text for g in with_scripts(part))) for part in (above, below))
    for glyph in above + below:
        glyph.text, glyph.baseline, glyph.size = "", beside.baseline, size
    above[0].text, above[0].left, above[0].right = f"({text})", left, right
    return True


def _between(glyphs: list[Glyph], left: float, right: float) -> list[Glyph]:
    return sorted((g for g in glyphs if left < (g.left + g.right) / 2 < right), key=_left)
