"""The addresses behind a PDF's links, which are areas that lie on top of its text.

An address takes no room on the page, so it must not count while lines and columns are found. Until
then, two invisible characters after the link's last letter stand for it.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby, islice

from playa import Page, resolve
from playa.pdftypes import Rect

from hafiz.readers.inline import address
from hafiz.readers.pdf.bidi import STRUCK, leaning
from hafiz.readers.pdf.glyphs import Glyph

_FIRST, _DIGITS = 0xE0100, 240  # variation selectors, which have no direction of their own
_MARK = re.compile(f"([{chr(_FIRST)}-{chr(_FIRST + _DIGITS - 1)}]){STRUCK}?" * 2)
_MOST_ON_A_PAGE = 300


class Links:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def mark(self, page: Page, glyphs: list[Glyph]) -> None:
        areas = list(islice(_areas(page), _MOST_ON_A_PAGE))
        ink = [glyph for glyph in glyphs if glyph.text.strip()] if areas else []

        @cache
        def level_with(y: int) -> list[tuple[Rect, str]]:
            return [(area, link) for area, link in areas if area[1] <= y <= area[3]]

        def link_at(glyph: Glyph) -> str:
            x, y = (glyph.left + glyph.right) / 2, round(glyph.baseline - glyph.size / 4)
            return next((link for area, link in level_with(y) if area[0] < x < area[2]), "")

        # A link that wraps has an area on each line, and its letters follow one another.
        for link, group in groupby(ink, key=link_at):
            label = list(group)
            text = "".join(glyph.text for glyph in label)
            if link and (shown := address(link, text)) and len(self._numbers) < _DIGITS**2:
                number = self._numbers.setdefault(shown, len(self._numbers))
                _last(label).text += "".join(chr(_FIRST + n) for n in divmod(number, _DIGITS))

    def spelt(self, text: str) -> str:
        """The text with an address in the place of each mark."""
        shown = {number: f" ({link})" for link, number in self._numbers.items()}

        def spell(mark: re.Match[str]) -> str:
            high, low = (ord(digit) - _FIRST for digit in mark.groups())
            return shown.get(high * _DIGITS + low, mark[0])

        return _MARK.sub(spell, text)


def _areas(page: Page) -> Iterator[tuple[Rect, str]]:
    for each in page.annotations:
        action = resolve(each.props.get("A")) if each.type == "Link" else None
        if isinstance(action, dict) and isinstance(link := resolve(action.get("URI")), bytes):
            yield each.bbox, link.decode(errors="replace")


def _last(label: list[Glyph]) -> Glyph:
    """The letter that is read last."""
    rtl, ltr = leaning("".join(glyph.text for glyph in label))
    letters = [glyph for glyph in label if glyph.text not in ".,;:،" and not glyph.is_mark] or label
    lowest = max(glyph.baseline - glyph.size / 2 for glyph in letters)
    line = [glyph for glyph in letters if glyph.baseline > lowest]
    return max(line, key=lambda glyph: -glyph.left if rtl > ltr else glyph.left)
