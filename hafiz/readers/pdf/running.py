"""Running headers, footers and page numbers, which would cut into the text at each page break."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from hafiz.readers.pdf.lines import Line
from hafiz.readers.pdf.ruled import Table

_MARGIN = 0.2  # the share of the page, at either end, in which they are looked for
_MOST_LINES = 3
_APART = 1.7  # in ems
_NUMBER = re.compile(r"(?<![\d.,:])\d{1,4}(?![.,:]?\d)")

Page = list[Line | Table]


def without_running_lines(pages: list[Page], heights: list[float], body: float) -> list[Page]:
    """The pages without their running headers, footers and page numbers.

    A repeated line may be all that names the document, so its first occurrence is kept.
    """
    found = [
        list(_candidates(page, height, number, body))
        for number, (page, height) in enumerate(zip(pages, heights, strict=True), 1)
    ]
    counts = Counter(key for page in found for key in {key for _, keys in page for key in keys})
    written = sum(map(bool, pages))
    # A long document may have one header for odd pages and another for even ones.
    enough = max(2, written * (0.6 if written < 6 else 0.4))
    cleared, kept = [], set()
    for number, (page, candidates) in enumerate(zip(pages, found, strict=True), 1):
        gone, once = set(), list[Line | Table]()
        for line, keys in candidates:
            text = "".join(line.seen)
            repeated = counts[keys[0]] >= enough
            numbered = any(counts[key] >= enough for key in keys[1:])
            if repeated or numbered or (keys[1:] and _is_folio(text, number, len(pages))):
                gone.add(id(line))
            if repeated and text not in kept:
                once.append(line)
                kept.add(text)
        rest = [item for item in page if id(item) not in gone]
        cleared.append(once + rest if rest else page)
    return cleared


def _candidates(
    page: Page, height: float, number: int, body: float
) -> Iterator[tuple[Line, list[object]]]:
    """The outermost lines, each with what would be the same on other pages if it is a running one.

    That is its text, or else the difference between a number in it and the page's own.
    """
    own = [item for item in page if isinstance(item, Line)]
    tabled = [line for t in page if isinstance(t, Table) for c in t.lines.values() for line in c]
    for at_foot in (False, True):
        ordered = sorted(own + tabled, key=lambda line: line.baseline, reverse=at_foot)
        levels = list(dict.fromkeys(line.baseline for line in ordered))
        steps = [abs(one - other) for one, other in pairwise(levels[:6])]
        for line in own:
            depth = (height - line.baseline if at_foot else line.baseline) / (height or 1)
            if line.baseline not in levels[:_MOST_LINES] or not 0 <= depth < _MARGIN:
                continue
            gap, following = [*steps[levels.index(line.baseline) :], height, 0][:2]
            inner = levels[levels.index(line.baseline) + 1 :][:2]
            above_rows = any(other.parts for other in own if other.baseline in inner)
            if line.parts and above_rows and gap < 1.3 * following:
                continue  # the header of a table that goes on for pages
            text, place = "".join(line.seen), round(depth * 40)
            keys: list[object] = [(at_foot, place, text)]
            is_heading = not at_foot and line.size > body * 1.08 and not line.parts
            if gap > _APART * line.size and not is_heading:
                offsets = (int(digits) - number for digits in _NUMBER.findall(text))
                keys += [(at_foot, place, offset) for offset in offsets if abs(offset) < 500]
            yield line, keys


def _is_folio(text: str, number: int, total: int) -> bool:
    """Whether a line is the page's number: "3", "- 3 -" or "Page 3 of 9", on page 3."""
    numbers, words = sorted(map(int, _NUMBER.findall(text))), re.findall(r"[^\W\d]+", text)
    return (numbers == [number] and not words) or (numbers == [number, total] and len(words) < 3)
