"""Lines into paragraphs and headings."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from readers.pdf.bidi import CELL_BORDER, leaning, logical
from readers.pdf.lines import Line

_HEADING_SCALE = 1.09
_HEADING_LENGTH = 150
_WRAP = "\v"  # where a paragraph ran into the margin
_STRETCH = re.compile(r"(?<=[\u0620-\u06d3])ـ+(?=[\u0620-\u06d3])")


def markdown(pages: list[list[Line]], *, headings: bool = True) -> list[str]:
    """Each page as Markdown. Type that is larger than the document's body makes a heading."""
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.seen)
    body = max(sizes, key=lambda size: sizes[size], default=0)
    larger = sorted((size for size in sizes if size >= body * _HEADING_SCALE), reverse=True)
    levels = {size: min(rank, 3) for rank, size in enumerate(larger, 1) if headings}
    texts = ["\n\n".join(_page(page, levels)) for page in pages]
    compounds = set(re.findall(r"\b\w+-\w+", " ".join(texts).lower()))
    return [_unwrap(text, compounds) for text in texts]


def _page(page: list[Line], levels: dict[float, int]) -> Iterator[str]:
    page_rtl, page_ltr = _leaning(page)
    for block in _blocks(page):
        rtl, ltr = _leaning(block)
        text = _paragraph(block, right_to_left=rtl > ltr or (rtl > 0 and page_rtl > page_ltr))
        level = levels.get(block[0].size)
        if level and rtl + ltr > 2 and len(text) < _HEADING_LENGTH and not text.endswith("."):
            yield "#" * level + " " + " ".join(text.split())
        else:
            yield re.sub(r"(?m)^(?=#)", r"\\", text)


def _leaning(lines: list[Line]) -> tuple[int, int]:
    return leaning("".join(glyph for line in lines for glyph in line.seen))


def _blocks(page: list[Line]) -> Iterator[list[Line]]:
    """Runs of lines in one size, no further apart than the page's lines usually are."""
    steps = sorted(step for pair in pairwise(page) if (step := _step(*pair)) > 0.9)
    usual = min(steps[len(steps) // 4], 2.2) if steps else 0
    block = page[:1]
    for above, line in pairwise(page):
        if line.size != above.size or not 0 < _step(above, line) < usual * 1.25:
            yield block
            block = []
        block.append(line)
    if block:
        yield block


def _step(above: Line, below: Line) -> float:
    return (below.baseline - above.baseline) / (above.size or 1)


def _paragraph(block: list[Line], *, right_to_left: bool) -> str:
    """A line that stops short of the margin, or a table's row, ends where its author ended it."""
    margin = 0.8 * max(line.width for line in block)
    text = ""
    for line in block:
        wrapped = line.width > max(margin, 12 * line.size) and CELL_BORDER not in line.seen
        text += logical(line.seen, right_to_left=right_to_left) + (_WRAP if wrapped else "\n")
    return _STRETCH.sub("", text.strip())


def _unwrap(text: str, compounds: set[str]) -> str:
    """Mend words broken at the margin, keeping a hyphen that the document uses elsewhere."""

    def mend(broken: re.Match[str]) -> str:
        head, tail = broken.groups()
        hyphenated = f"{head}-{tail}"
        keep = hyphenated.lower() in compounds or not (head.isalpha() and tail.islower())
        return hyphenated if keep else head + tail

    text = re.sub(rf"\b(\w+)[-‐]{_WRAP}(\w+)", mend, text)
    return re.sub(f"\xad{_WRAP}?", "", text).replace(_WRAP, " ")
