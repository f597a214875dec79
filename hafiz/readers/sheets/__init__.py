"""A spreadsheet's rows as Markdown.

Each row becomes a paragraph of `name: value` pairs. The titles and labels above a table become
its heading, so that "Unit: kWh" is on every passage that holds its figures. A name or a label
that is in doubt is never attached to a row: such rows are written as they stand.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from hafiz import long_tables
from hafiz.readers import tables
from hafiz.readers.base import Content, listed, within_limit
from hafiz.readers.inline import heading, linked, literal
from hafiz.readers.sheets import headers, signs
from hafiz.readers.sheets.regions import Region, regions
from hafiz.readers.sheets.sections import Section, sections
from hafiz.readers.tables import Row, filled
from hafiz.splitting import HEADING_CHARS, PASSAGE_CHARS


def markdown(laid: list[Row], level: int = 1) -> Content:
    """`laid` includes the empty rows and columns, which part one table from the next."""
    doubts: list[Row] = []
    parts: list[Section] = []
    for region in regions(laid):
        if region.is_note and parts:
            parts.append(Section(parts[-1].labels, [], region.rows))
        else:
            parts += _sections(region, doubts)
    text = "\n\n".join(within_limit(_paragraphs(parts, level)))
    starts = listed("line", [f'"{filled(row)[0].text[:40]}"' for row in doubts])
    cure = "make each header bold, and end each label with a colon"
    return Content(
        text,
        starts and f"the {starts} may be a header, so what follows has no column names: {cure}",
    )


def _sections(region: Region, doubts: list[Row]) -> Iterator[Section]:
    """A region's sections. The first row of a stretch that is in doubt is added to `doubts`."""
    labels, rows, in_doubt, _ = region
    start = None if in_doubt else headers.find(rows)
    labels, rows = labels + rows[: start or 0], rows[start or 0 :]
    if start is None or not signs.are_labels(labels):
        yield Section([], [], tables.tidy(labels))
        doubts += [row for row in labels if len(filled(row)) > 1 and start is not None][:1]
        labels = []
    doubts += [row for row in rows if len(filled(row)) > 1 and in_doubt][:1]
    head = [] if start is None else headers.head(rows)
    yield from sections(labels, head, rows[len(head) :]) if head else [Section([], [], rows)]


def _paragraphs(parts: list[Section], level: int) -> Iterator[str]:
    title, number = "", 1
    for labels, head, rows in (part for part in parts if any(part)):
        texts = [re.sub(r"^#+ ?(?=[^\W\d])", "", _label(row)) for row in labels]  # a comment's sign
        fitting = len(texts)
        while len("; ".join(texts[:fitting])) > HEADING_CHARS - 10:
            fitting -= 1
        # A heading holds until the next, so a table without one must still end the one before.
        if (own := "; ".join(texts[:fitting])) != title:
            yield heading(level, own or f"Part {number}")
            number += 1
        title = own
        yield from map(literal, texts[fitting:])
        yield from map(literal, _named(head, rows) if head and rows else _unnamed(head + rows))


def _named(head: list[Row], rows: list[Row]) -> Iterator[str]:
    names = tables.names(head)
    unused = dict(enumerate(names))
    for row in rows:
        own, values = [] if row[0] is row[-1] else names, tables.values(row)
        yield from long_tables.record(own, values, PASSAGE_CHARS)
        unused = {n: name for n, name in unused.items() if name and not (own and values[n])}
    if unused:
        yield f"Left empty: {'; '.join(unused.values())}"


def _unnamed(rows: list[Row]) -> Iterator[str]:
    """Rows as they are, since no name for their cells is better than a wrong one."""
    are_pairs = any(len(row) == 2 and signs.is_value(row[1]) for row in rows)
    for row in rows:
        cells = filled(row)
        if are_pairs or len(cells) == 1 or all(cell.text.endswith(":") for cell in cells[::2]):
            yield _label(row)
        else:
            yield long_tables.row([value.replace("|", r"\|") for value in tables.values(row)])


def _label(row: Row) -> str:
    """A line above a table. Cells that stand in twos are labels with their values."""
    cells = filled(row)
    texts = [linked(cell.text, cell.link) for cell in cells]
    neighbours = set(pairwise(row))
    if len(cells) % 2 or not neighbours.issuperset(zip(cells[::2], cells[1::2], strict=True)):
        return " ".join(texts)
    pairs = zip(texts[::2], texts[1::2], strict=True)
    return "; ".join(f"{label.rstrip(': ')}: {value}" for label, value in pairs)
