"""Word documents. Converters drop the clause numbers and the equations, so this reads the XML."""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from lxml.etree import _Element as Element
from lxml.etree import tostring

from hafiz.readers import headings, inline, tables
from hafiz.readers.base import MAX_CHARACTERS, Content, too_large, warning
from hafiz.readers.equations import name
from hafiz.readers.office import drawings
from hafiz.readers.office.numbering import Numbering
from hafiz.readers.office.package import (
    Links,
    addresses,
    attribute,
    child,
    is_on,
    left_out,
    parse,
    related,
    unpack,
    value,
)
from hafiz.readers.office.runs import UNSEEN, Reading, is_prompt, within
from hafiz.readers.office.styles import Styles
from hafiz.readers.symbols import LOST

_FOLIO_CHARS = 18


class _Block(NamedTuple):
    """A paragraph's text with its number, or the Markdown of a table or a drawing."""

    text: str
    paragraph: Element | None = None
    level: int = 0
    """Its level as a heading, or 0."""
    indent: int | None = None
    """Its depth in a list."""


def read_docx(data: bytes) -> Content:
    parts = unpack(data, ".docx")
    main = related(parts, "").get("officeDocument", "word/document.xml")
    missed = left_out(parts)
    document = _Document(parts, main)
    body = document.body
    text = "\n\n".join([*document.margins(), _written(document.with_headings())])
    missed["hidden passage"] = sum(
        any(is_on(run, "rPr", "vanish") and run.findtext("{*}t") for run in each.iter("{*}r"))
        for each in body.iter("{*}p")
        if each.find(".//{*}vanish") is not None
    )
    missed["sign"] = text.count(LOST)
    return Content(text, warning(missed))


def _written(blocks: Iterable[_Block]) -> str:
    pieces, listing = list[str](), False
    for text, paragraph, level, indent in (block for block in blocks if block.text):
        is_item = indent is not None and not level
        pieces.append("\n" if listing and is_item else "\n\n")
        if level:
            pieces.append(inline.heading(level, text))
        elif indent is not None:
            pieces.append("  " * indent + text)
        else:
            pieces.append(text if paragraph is None else inline.literal(text))
        listing = is_item
    return "".join(pieces[1:])


class _Document:
    def __init__(self, parts: dict[str, bytes], main: str) -> None:
        self.parts, self.paths = parts, related(parts, main)
        self.body = parse(parts[main])
        self.links: dict[Element, Links] = {self.body: addresses(parts, main)}
        """Each part's links, by the part's root."""
        self.styles = Styles(self.part("styles"))
        self.numbering = Numbering(self.part("numbering"))
        self.notes = {
            (kind, attribute(note, "id")): note
            for kind in ("footnote", "endnote")
            for note in self.part(f"{kind}s")
        }
        self.length = 0

    def part(self, key: str | None) -> Element:
        """A part's root. It is empty the second time, so a part that is used twice is read once."""
        path = self.paths.get(key or "", f"word/{key}.xml")
        root = parse(xml := self.parts.pop(path, None))
        if xml:
            self.links[root] = addresses(self.parts, path)
        return root

    def margins(self) -> list[str]:
        """What the headers and footers say, once. "Page 3 of 9" says nothing."""
        texts: list[str] = []
        for link in self.body.iter("{*}headerReference", "{*}footerReference"):
            margin = self.part(attribute(link, "id"))
            for paragraph in list(margin.iter("{*}p")):
                numbered = re.search(rb"\bPAGE\b", tostring(paragraph))
                if numbered and len(self.paragraph(paragraph).text) < _FOLIO_CHARS:
                    paragraph.clear()
            texts += (_written([block]) for block in self.blocks(margin))
        return list(filter(None, dict.fromkeys(texts)))

    def with_headings(self) -> Iterator[_Block]:
        """The body, with a level for each heading that only its looks mark as one."""
        blocks = [
            part for block in self.blocks(self.body) if block.text for part in self.cut(block)
        ]
        lines = [headings.Line(block.text, self.look(block), block.level) for block in blocks]
        levels = headings.levels(lines, self.styles.body(self.body))
        leads = headings.run_in(levels, [self.lead(block) for block in blocks])
        for n, (block, level) in enumerate(zip(blocks, levels, strict=True)):
            if n in leads:
                yield _Block(leads[n].text, level=leads[n].level)
            yield block._replace(level=level)

    def lead(self, block: _Block) -> str:
        if block.paragraph is None or block.indent is not None:
            return ""
        words = self.styles.lead(block.paragraph)
        return words if block.text.startswith(words) and words != block.text else ""

    def cut(self, block: _Block) -> list[_Block]:
        """A first line that stands out may be a heading, with only a line break after it."""
        first, _, rest = block.text.partition("\n")
        if block.paragraph is None or block.level or block.indent is not None:
            return [block]
        if not rest or len(first) > headings.LONGEST:
            return [block]
        top, whole = _first_line(block.paragraph), self.styles.look(block.paragraph, block.text)
        if self.styles.look(top, "") <= whole:
            return [block]
        return [_Block(first.strip(), top), _Block(inline.literal(rest.strip()))]

    def look(self, block: _Block) -> headings.Look | None:
        text, paragraph, _, indent = block
        if paragraph is None or len(text) > headings.LONGEST:
            return None
        if indent is not None and not re.match(r"\(?\w", text):  # after a bullet or a box
            return None
        style = self.styles.name(value(paragraph, "pPr", "pStyle"))
        return (
            None if style in ("title", "subtitle", "caption") else self.styles.look(paragraph, text)
        )

    def text(self, parent: Element) -> str:
        return _written(self.blocks(parent))

    def blocks(self, parent: Element) -> Iterator[_Block]:
        for element in parent:
            kind = name(element)
            if kind == "p" and not len(element):
                yield _Block("")
            elif kind == "p":
                yield self.paragraph(element)
                yield from map(_Block, self.drawn(element))
            elif kind == "tbl" and (framed := _only_cell(element)) is not None:
                yield from self.blocks(framed)
            elif kind == "tbl":
                yield _Block(tables.markdown(self.grid(element)))
            elif kind not in UNSEEN and not is_prompt(element):
                yield from self.blocks(element)

    def drawn(self, paragraph: Element) -> Iterator[str]:
        yield from map(self.text, within(paragraph, "txbxContent"))
        for art in within(paragraph, "textpath"):  # WordArt, which is how a watermark is stored
            yield inline.literal(art.get("string", ""))
        for link in within(paragraph, "chart"):
            yield drawings.chart(self.part(attribute(link, "id")))
        for link in within(paragraph, "relIds"):
            yield drawings.diagram(self.part(attribute(link, "dm")))

    def paragraph(self, paragraph: Element) -> _Block:
        style = value(paragraph, "pPr", "pStyle")
        title = self.styles.name(style)
        links = self.links[paragraph.getroottree().getroot()]
        reading = Reading(partial(self.styles.of_run, style=style), self.note, links)
        text = inline.join(reading.runs(paragraph)).strip()
        self.length += len(text)
        if self.length > MAX_CHARACTERS:
            raise too_large(MAX_CHARACTERS, "characters")
        deleted = not text and child(paragraph, "pPr", "rPr", "del") is not None
        if deleted or re.fullmatch(r"toc ?\d", title):  # a table of contents only repeats headings
            return _Block("")
        setting = partial(self.styles.of_paragraph, paragraph, style)
        key = setting("numPr", "numId")
        depth = min(int(setting("numPr", "ilvl") or self.numbering.depth_of(key, style)), 8)
        label = self.numbering.next(key, depth)  # an empty paragraph takes a number too
        if not text:
            return _Block("")
        named = re.fullmatch(r"heading ?([1-9])|title", title)
        level = int(named[1] or 1) if named else int(setting("outlineLvl") or 9) + 1
        if level < 10:
            return _Block(f"{label.strip('-')} {text}".strip(), paragraph, level)
        return _Block(f"{label} {text}".strip(), paragraph, indent=depth if label else None)

    def note(self, kind: str, key: str | None) -> str:
        note = self.notes.pop((kind, key), None)  # taken out, as a note may refer to itself
        return "" if note is None else self.text(note)

    def grid(self, table: Element) -> list[tables.Row]:
        """Unlike HTML, Word keeps a stand-in in each row that a merged cell reaches down into."""
        rows: list[tables.Row] = []
        above: dict[int, tables.Cell] = {}
        for row in within(table, "tr"):
            if child(row, "trPr", "del") is not None:
                continue
            column = int(value(row, "trPr", "gridBefore") or 0)
            rows.append([tables.Cell(columns=column)] if column else [])
            for element in within(row, "tc"):
                blocks = list(self.blocks(element))
                cell = tables.Cell(_written(blocks), is_header=is_on(row, "trPr", "tblHeader"))
                cell.lines = _lines(element, blocks)
                cell.columns = int(value(element, "tcPr", "gridSpan") or 1)
                if _continues(element, "vMerge") and column in above:
                    above[column].rows += 1
                elif _continues(element, "hMerge") and rows[-1]:
                    rows[-1][-1].columns += cell.columns
                else:
                    rows[-1].append(cell)
                    above = {n: c for n, c in above.items() if not 0 < n - column < cell.columns}
                    above[column] = cell
                column += cell.columns
        return tables.grid(rows)


def _only_cell(table: Element) -> Element | None:
    """A table of one row and one column is just a frame, as round a heading."""
    cells = list(islice(within(table, "tc"), 2))
    return cells[0] if len(cells) == 1 and value(cells[0], "tcPr", "gridSpan") is None else None


def _continues(cell: Element, merge: str) -> bool:
    found = child(cell, "tcPr", merge)
    return found is not None and attribute(found) != "restart"


def _lines(cell: Element, blocks: list[_Block]) -> tuple[str, ...]:
    """A cell's lines, with the empty ones that push a figure down beside its label."""
    opening = takewhile(lambda each: not each.text, cell.iter("{*}br", "{*}t"))
    text = "\n" * sum(name(each) == "br" for each in opening) + "\n".join(
        block.text for block in blocks
    )
    return tuple(text.rstrip().split("\n"))


def _first_line(paragraph: Element) -> Element:
    """A copy of a paragraph, without the words after its first line break."""
    top, is_past = deepcopy(paragraph), False
    for element in top.iter("{*}br", "{*}cr", "{*}t"):
        is_past |= name(element) != "t" and attribute(element, "type") != "page"
        if is_past:
            element.text = None
    return top
