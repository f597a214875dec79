"""Cuts a Markdown document into passages that know their heading and page."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from langchain_text_splitters import RecursiveCharacterTextSplitter

from hafiz.long_tables import TableCutter
from store_config.text import printable

PASSAGE_CHARS = 600
_WHOLE_CHARS = PASSAGE_CHARS - 3  # the longest paragraph that the splitter never cuts
HEADING_CHARS = 200

NOTE = "(†"
"""Opens a footnote, which stays with the sentence before it."""
OCR_MARK = "<!-- read by OCR -->"
"""Opens a page that was read from a picture. The headings of its passages say so."""

# Editors leave no-break spaces and direction marks around a heading's signs.
_INVISIBLE = r"[\u200b-\u200f\u202a-\u202e\u2066-\u2069\u061c]*"
_HEADING = re.compile(rf" {{0,3}}{_INVISIBLE}(#{{1,6}}){_INVISIBLE}\s+(\S.*)")
_FENCE = re.compile(r" {0,3}(```|~~~)")
# A full stop after a lone letter or a title is not the end of a sentence: "J. Smith", "Dr. Rahimi".
# A letter after a diacritic or a half-space is not alone, though `\b` takes it to be: «ظهرًا.»
_INITIAL = r"(?<![\w\u064b-\u065f\u200c])[^\W\d]\."
SENTENCE_END = rf"(?<!{_INITIAL})(?<!\b[DMS][rt]\.)(?:(?<=[.!?؟])|(?<=[.!?؟][\"»”)]))\s+"
SENTENCE_END += f"(?!{re.escape(NOTE)})"
_ROW = r"\n(?=\s*(?:[-*•|]|\d+[.)]\s))"

_splitter = RecursiveCharacterTextSplitter(
    separators=[r"\n\s*\n", f"{_ROW}|{SENTENCE_END}", r"\n", r"(?<=[,;،؛])\s", r"\s", ""],
    is_separator_regex=True,
    chunk_size=PASSAGE_CHARS,
    chunk_overlap=100,
)


class Piece(NamedTuple):
    text: str
    heading: str
    page: int | None


def split(document: str) -> list[Piece]:
    """The passages of `document`, in order and in its own spelling. A form feed ends a page."""
    paged, tables = "\f" in document, TableCutter(_WHOLE_CHARS, SENTENCE_END)
    return [
        Piece(text, heading, page if paged else None)
        for body, heading, page in _sections(document)
        for text in _splitter.split_text(tables.cut(body, heading))
        if any(character.isalnum() for character in text)
    ]


def sentences(text: str) -> list[str]:
    """The sentences, list items and table rows of a passage."""
    pieces = re.split(
        rf"\n\s*\n|{_ROW}|(?<!^\d\.)(?<!^\d\d\.){SENTENCE_END}", text, flags=re.MULTILINE
    )
    return [piece.strip() for piece in pieces if any(character.isalnum() for character in piece)]


def _sections(document: str) -> Iterator[tuple[str, str, int]]:
    """Each run of lines under one heading on one page, as (text, heading path, page).

    langchain's Markdown splitters would do this, but one drops the Persian half-space and the
    other drops whatever follows an unclosed code fence.
    """
    path: dict[int, str] = {}
    fence = ""
    for page, content in enumerate(document.split("\f"), start=1):
        lines: list[str] = []
        opened = 0  # The level of the heading that `lines` follow, if it is on this page.
        scanned = content.startswith(OCR_MARK)
        for line in map(printable, content.removeprefix(OCR_MARK).splitlines()):
            if mark := _FENCE.match(line):
                fence = "" if fence == mark[1] else fence or mark[1]
            heading = None if fence or len(line) > HEADING_CHARS else _HEADING.match(line)
            if not heading:
                lines.append(line)
                continue
            level = len(heading[1])
            # A heading with nothing under it would otherwise be lost.
            alone = path[opened] if opened >= level else ""
            yield "\n".join(lines).strip() or alone, _trail(path, scanned), page
            path = {depth: title for depth, title in path.items() if depth < level}
            path[level] = re.sub(rf"\s{heading[1]}$", "", heading[2].strip()).strip()
            lines, opened = [], level
        yield "\n".join(lines).strip() or path.get(opened, ""), _trail(path, scanned), page


def _trail(path: dict[int, str], scanned: bool) -> str:
    return " › ".join([*path.values(), *(["read by OCR"] if scanned else [])])
