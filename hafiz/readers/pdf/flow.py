"""What runs on from one line, column or page to the next: a word, a sentence or a table."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from hafiz.readers import tables
from hafiz.readers.pdf.bidi import CELL_BORDER
from hafiz.readers.pdf.lines import Line
from hafiz.splitting import SENTENCE_END

WRAP = "\v"
"""Where a paragraph ran into the margin."""
_FINISHED = re.compile(r"[.!?؟:][\"'»”’)\]]*(?:\^\d+)?$")
ITEM = r"(?:[-•*▪◦☐☒]|\(?(?:\d{1,2}(?:\.\d+)*|\w)[.)])\s"


@dataclass
class Block:
    """A paragraph, a heading if it has a level, or a table if it has rows."""

    text: str = ""
    lines: list[Line] = field(default_factory=list)
    level: int = 0
    rows: list[tables.Row] = field(default_factory=list)
    is_turned: bool = False
    """Whether it runs across the page's other text, as a stamp up the margin does."""


def mend_breaks(pages: list[list[Block]], body: float) -> None:
    """Finish each sentence on the page where it starts, and give a table's rest its header."""
    placed = [
        (number, block)
        for number, page in enumerate(pages)
        for block in page
        if block.rows or not _is_aside(block.lines, body)
    ]
    widths = [sorted(line.width for block in page for line in block.lines) for page in pages]
    for (page, above), (next_page, below) in pairwise(placed):
        if above.rows and below.rows and next_page == page + 1:
            _carry_header(above.rows, below.rows)
        elif above.lines and below.lines and next_page <= page + 1:
            is_break = next_page > page or below.lines[0].baseline < above.lines[0].baseline + 1
            measure = widths[page][len(widths[page]) * 4 // 5]
            if is_break and _runs_on(above, below, measure):
                rest, *after = re.split(rf"{SENTENCE_END}|\n(?={ITEM})", below.text, maxsplit=1)
                above.text, below.text = f"{above.text}{WRAP}{rest}", "".join(after)


def _is_aside(lines: list[Line], body: float) -> bool:
    """A footnote, or a stamp up the margin, which stands between a sentence's two halves."""
    return lines[0].size < body * 0.95 or lines[0].left < 0 or lines[0].baseline < 0


def _runs_on(above: Block, below: Block, measure: float) -> bool:
    last, first = above.lines[-1], below.lines[0]
    if above.level or below.level or last.size != first.size or not above.text:
        return False
    if _FINISHED.search(above.text) or re.match(ITEM, below.text):
        return False
    if CELL_BORDER in last.seen + first.seen or last.width < 12 * last.size:
        return False
    # Arabic has no capitals to go by, but a line that was cut short reaches the margin.
    return below.text[:1].islower() or last.width > 0.8 * measure


def _carry_header(above: list[tables.Row], below: list[tables.Row]) -> None:
    if len(above[0]) != len(below[0]) or len(above) < 2:
        return
    header = above[: tables.header(above)[1]]
    repeated = [cell.text for cell in header[0]] == [cell.text for cell in below[0]]
    figures = [any(map(tables.is_figure, row)) for row in below[:2]]
    if not repeated and figures != [False, True]:  # words above figures are a header of its own
        below[:0] = header


def vocabulary(text: str) -> set[str]:
    """A document's words, and each two that it joins with a hyphen. Broken ones do not count."""
    text = re.sub(r"\w*[-‐\xad]\n\w*", " ", text.lower()).replace("‐", "-")
    return {*re.findall(r"\w+", text), *re.findall(r"\b(?=(\w+-\w+))", text)}


def unwrap(text: str, used: Container[str]) -> str:
    """Join a paragraph's lines. The hyphen of "main-tenance" goes; that of "self-service" stays."""

    def mend(broken: re.Match[str]) -> str:
        head, tail = broken.groups()
        return f"{head}-{tail}" if _is_compound(head, tail, used) else head + tail

    text = re.sub(rf"\b(\w+)[-‐]{WRAP}(\w+)", mend, text)
    return re.sub(rf"\xad{WRAP}?|(?<=\w[–—]){WRAP}", "", text).replace(WRAP, " ")


def _is_compound(head: str, tail: str, used: Container[str]) -> bool:
    """Whether the hyphen at a line's end belongs to the word.

    The document's own spelling decides. Failing that, it does if both halves are words and their
    join is not.
    """
    if not (head.isalpha() and tail.isalpha()) or not (tail.islower() or (head + tail).isupper()):
        return True
    head, tail = head.lower(), tail.lower()
    if f"{head}-{tail}" in used:
        return True
    if head + tail in used:
        return False
    if len(head) == 1:  # no typesetter breaks a word after one letter
        return True
    halves = all(half in used or half in _english() for half in (head, tail))
    return halves and head + tail not in _english()


@cache
def _english() -> Container[str]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary
