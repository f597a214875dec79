"""Headings that were made by hand, in bold or larger type, and the level of each.

Nothing but its looks marks such a line. It must be short, be no sentence, stand out from the
document's ordinary text, and have something under it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

LONGEST = 120  # characters

_LARGER = 1.08
_MOST_IN_A_ROW = 3  # more lines in one look are an address or a list
_DEEPEST = 6
_SENTENCE = re.compile(r"(?<!\d)[.!,;،؛][\"'”»)]?$")
_FORMULA = re.compile(r"=|[_^]\(")
_AMOUNT = re.compile(r":\s*\d[^:]{,20}$|^\d[\d,]*(?:\.\d\d)? [a-z]|[$€£¥]\s?\d|\d\s?[$€£¥]")


class Look(NamedTuple):
    """What all of a line's letters have in common. The greater look makes the higher heading."""

    size: float = 0
    is_centred: bool = False
    is_capitals: bool = False
    is_bold: bool = False
    is_underlined: bool = False


class Line(NamedTuple):
    """A paragraph or a table."""

    text: str
    look: Look | None = None
    """None for what cannot be a heading by its looks, such as a table."""
    level: int = 0
    """Given if the document itself marks it as a heading."""


def is_capitals(text: str) -> bool:
    """Words in capitals, and not just a code such as "XR-200" or "FAQ"."""
    words = re.sub(r"^[\d.)\s]+", "", text)
    return words.isupper() and sum(map(str.isalpha, words)) > 5 and not re.search(r"\d", words)


def levels(lines: Sequence[Line], body: Look) -> list[int]:
    """Each line's level as a heading, or 0. `body` is the look of ordinary text."""
    found = [line.level for line in lines]
    titles = _titles(lines, body)
    # A hand-made heading that is as large as the document's marked headings gets their level.
    marked = {
        (line.level, line.look.size)
        for line in lines
        if line.level and line.look and line.look.size >= body.size * _LARGER
    }
    for n in _leading(lines, list(titles)):
        found[n] = min((level for level, size in marked if titles[n].size >= size), default=0)
    starts = [n for n, level in enumerate(found) if level]
    first = min(filter(None, found), default=1)
    for start, end in pairwise([-1, *starts, len(lines)]):
        under = {n: titles[n] for n in range(start + 1, end) if n in titles}
        _nest(lines, under, found[start] + 1 if start >= 0 else first, found)
    return found


def run_in(found: Sequence[int], leads: Sequence[str]) -> dict[int, Line]:
    """The headings that begin a paragraph, by its place: "**Tandem.** It has two seats."

    `found` has each line's level, and `leads` the bold words that it begins with. They count only
    where they divide a whole section into parts of several paragraphs. A "**Note:**" does not.
    """
    made: dict[int, Line] = {}
    for start, end in pairwise([-1, *(n for n, level in enumerate(found) if level), len(found)]):
        titles = {n: leads[n].rstrip(".:–—- ") for n in range(start + 1, end) if leads[n]}
        if len(titles) < 2 or min(titles) > start + 2 or len(set(titles.values())) < len(titles):
            continue
        if all(n + 1 < end and n + 1 not in titles and _is_name(titles[n]) for n in titles):
            level = found[start] + 1 if start >= 0 else min(filter(None, found), default=1)
            made |= {n: Line(title, level=level) for n, title in titles.items()}
    return made


def _is_name(text: str) -> bool:
    return _is_title(Line(text, Look(is_bold=True)), Look()) and len(text.split()) < 8


def _titles(lines: Sequence[Line], body: Look) -> dict[int, Look]:
    looks = [line.look if _is_title(line, body) else None for line in lines]
    titles: dict[int, Look] = {}
    for look, run in groupby(range(len(lines)), key=looks.__getitem__):
        places = list(run)
        if look and len(places) <= _MOST_IN_A_ROW and places[-1] < len(lines) - 1:
            titles |= dict.fromkeys(places, look)
    return titles


def _is_title(line: Line, body: Look) -> bool:
    """Whether a line looks like a heading. A bold sentence or "Deposit: 140 crowns" does not."""
    text, look, level = line
    if level or not look or len(text) > LONGEST or _AMOUNT.search(text):
        return False
    if _FORMULA.search(text) or not re.search(r"[^\W\d_]{2}|[^\W\d_]-?\d", text):
        return False
    if look.size >= body.size * _LARGER and look.size:
        return not _SENTENCE.search(text) or len(text.split()) < 5
    is_stressed = any(own > usual for own, usual in zip(look[2:], body[2:], strict=True))
    return is_stressed and look.size * _LARGER**2 >= body.size and not _SENTENCE.search(text)


def _leading(lines: Sequence[Line], titles: list[int]) -> list[int]:
    """The titles that begin a section. "Features:" or a recurring "Price" is a subheading."""
    times = Counter(lines[n].text for n in titles)
    once = [n for n in titles if times[lines[n].text] == 1]
    plain = [n for n in once if not lines[n].text.endswith(":")]
    return plain if len(plain) > 1 or len(plain) == len(once) else once


def _nest(lines: Sequence[Line], titles: dict[int, Look], level: int, found: list[int]) -> None:
    """Give `level` to the greatest of these titles, and deeper levels to those under each."""
    if not titles or level > _DEEPEST:
        return
    greatest = max(titles.values())
    alike = [n for n in titles if titles[n] == greatest]
    leading = set(_leading(lines, alike) or alike)
    parts: list[dict[int, Look]] = [{}]
    for n, look in titles.items():
        if n in leading and n - 1 not in leading:  # straight after another, it is a subtitle
            found[n] = level
            parts.append({})
        else:
            parts[-1][n] = look
    # Titles before the first of the greatest also go one level deeper, so that it ends them.
    for part in parts:
        _nest(lines, part, level + 1, found)
