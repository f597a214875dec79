"""Lines into paragraphs, headings and tables."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise

from hafiz.readers import headings as by_looks
from hafiz.readers import inline, tables
from hafiz.readers.pdf.bidi import CELL_BORDER, STRUCK, leaning, logical
from hafiz.readers.pdf.flow import ITEM, WRAP, Block, mend_breaks, unwrap, vocabulary
from hafiz.readers.pdf.lines import Line
from hafiz.readers.pdf.ruled import Table

_HEADING_SCALE = 1.09
_HEADING_LENGTH = 150
_SHORTEST_MEASURE = 15  # in ems: a page with only narrower lines has none that is full
_STRETCH = re.compile(r"(?<=[\u0620-\u06d3])ـ+(?=[\u0620-\u06d3])")
_STRUCK_WORDS = re.compile(f"(?:.{STRUCK}[ \u200c]*)+")

Page = Sequence[Line | Table]


def markdown(pages: Sequence[Page], *, headings: bool = True) -> list[str]:
    """Each page as Markdown. Type that is larger than the document's body makes a heading."""
    every = [line for page in pages for line in all_lines(page)]
    body = body_size(every)
    sizes = {size for page in pages for size in _sizes(page)}
    larger = sorted((size for size in sizes if size >= body * _HEADING_SCALE), reverse=True)
    levels = {size: min(rank, 3) for rank, size in enumerate(larger, 1) if headings}
    used = vocabulary("\n".join("".join(line.seen) for line in every))
    blocks = [list(_page(page, levels, used)) for page in pages]
    if headings:
        _mark_bold_headings([block for page in blocks for block in page], body)
    mend_breaks(blocks, body)
    return ["\n\n".join(filter(None, (_written(each, used) for each in page))) for page in blocks]


def _sizes(page: Page) -> set[float]:
    """The sizes of the lines that could be headings."""
    is_upright = _is_upright(page)
    return {line.size for line in page if isinstance(line, Line) and line.is_upright == is_upright}


def _is_upright(page: Page) -> bool:
    """Whether most of the page's text is level. A wide table may be printed on its side."""
    return sum(len(line.seen) * (1 if line.is_upright else -1) for line in all_lines(page)) >= 0


def _mark_bold_headings(blocks: list[Block], body: float) -> None:
    def look(block: Block) -> by_looks.Look | None:
        if block.level or not 0 < len(block.lines) < 3 or CELL_BORDER in block.text:
            return None
        if block.is_turned or _is_statement(block.text):
            return None
        is_bold = all(line.is_bold for line in block.lines)
        return by_looks.Look(min(block.lines[0].size, body), is_bold=is_bold)

    every = [line for block in blocks for line in block.lines]
    is_bold = sum(line.is_bold for line in every) > 0.75 * len(every)
    lines = [by_looks.Line(block.text, look(block), block.level) for block in blocks]
    found = by_looks.levels(lines, by_looks.Look(body, is_bold=is_bold))
    for block, level in zip(blocks, found, strict=True):
        block.level = level


def all_lines(page: Page) -> Iterator[Line]:
    for item in page:
        yield from [item] if isinstance(item, Line) else chain(*item.lines.values())


def body_size(lines: list[Line]) -> float:
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.seen)
    return max(sizes, key=lambda size: sizes[size], default=0)


def _page(page: Page, levels: dict[float, int], used: set[str]) -> Iterator[Block]:
    page_rtl, page_ltr = _leaning(list(all_lines(page)))
    own = [item for item in page if isinstance(item, Line)]
    steps = sorted(step for pair in pairwise(own) if (step := _step(*pair)) > 0.9)
    usual = min(steps[len(steps) // 4], 2.2) if steps else 0
    is_upright = _is_upright(page)

    def runs_leftward(lines: list[Line]) -> bool:
        rtl, ltr = _leaning(lines)
        return rtl > ltr or (rtl > 0 and page_rtl > page_ltr)

    for _, group in groupby(page, key=lambda item: isinstance(item, Line) or id(item)):
        items = list(group)
        if isinstance(table := items[0], Table):
            for cell, lines in table.lines.items():
                text = unwrap(_paragraph(lines, right_to_left=runs_leftward(lines)), used)
                # A PDF does not say whether a line in a cell was ended, or only wrapped.
                cell.text, cell.lines = " ".join(text.split()), tuple(text.split("\n"))
            order = -1 if runs_leftward(list(all_lines(items))) else 1
            yield Block(rows=[row[::order] for row in table.rows])
            continue
        for lines in _blocks(list(all_lines(items)), usual):
            text = _paragraph(lines, right_to_left=runs_leftward(lines))
            is_title = len(text) < _HEADING_LENGTH and sum(_leaning(lines)) > 2
            is_turned = lines[0].is_upright != is_upright
            may_head = is_title and not is_turned and not _is_statement(text)
            level = levels.get(lines[0].size, 0) if may_head else 0
            yield Block(text, lines, level, is_turned=is_turned)


def _is_statement(text: str) -> bool:
    return text.endswith(".") or text.startswith(("•", "▪", "◦"))


def _written(block: Block, used: set[str]) -> str:
    if block.rows:
        return tables.markdown(block.rows)
    text = unwrap(block.text, used).replace(f":{CELL_BORDER}", ": ")
    return inline.heading(block.level, text) if block.level else inline.literal(text)


def _leaning(lines: list[Line]) -> tuple[int, int]:
    return leaning("".join(glyph for line in lines for glyph in line.seen))


def _blocks(lines: list[Line], usual: float) -> Iterator[list[Line]]:
    """Runs of lines in one size, no further apart than the page's lines usually are."""
    block = lines[:1]
    measure = max(max(line.width, _SHORTEST_MEASURE * line.size) for line in lines)
    for above, line in pairwise(lines):
        is_apart = line.size != above.size or not 0 < _step(above, line) < usual * 1.25
        if is_apart or _sets_off_title(above, line, measure):
            yield block
            block = []
        block.append(line)
    yield block


def _sets_off_title(above: Line, below: Line, measure: float) -> bool:
    """Whether one is a short line in bold, and the other neither bold nor running on into it."""
    if above.is_bold == below.is_bold or not sum(_leaning([above if above.is_bold else below])):
        return False
    is_finished = above.width < 0.8 * measure or above.seen[-1] in ".!?؟"
    return is_finished and (above if above.is_bold else below).width < 0.8 * measure


def _step(above: Line, below: Line) -> float:
    return (below.baseline - above.baseline) / (above.size or 1)


def _paragraph(block: list[Line], *, right_to_left: bool) -> str:
    """A line that stops short of the margin, or has a wide gap, ends where its author ended it."""
    margin = 0.8 * max(line.width for line in block)
    text = ""
    for line in block:
        read = logical(line.seen, right_to_left=right_to_left)
        read = _STRUCK_WORDS.sub(lambda words: inline.struck(words[0].replace(STRUCK, "")), read)
        full = line.width > max(margin, 12 * line.size) or re.search(r"\w[-‐\xad]$", read)
        text += read + (WRAP if full and CELL_BORDER not in line.seen else "\n")
    text = re.sub(rf"(?<=[.:;؛]){WRAP}(?={ITEM})", "\n", text)  # a list's item that fills its line
    return _STRETCH.sub("", text.strip())
