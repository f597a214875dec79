"""A spreadsheet's rows as Markdown. Nothing marks where its tables start, so their shape must.

Each row becomes a paragraph of `name: value` pairs. The titles and labels above a table become
its heading, so that "Unit: kWh" is on every passage that holds its figures.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from readers import tables
from readers.base import MAX_CHARACTERS, too_large
from readers.inline import heading, literal
from readers.long_tables import record
from readers.splitting import HEADING_CHARS, PASSAGE_CHARS
from readers.tables import Cell, Row, filled, is_figure

_MOST_LABELS = 40


def markdown(laid: list[Row], level: int = 1) -> str:
    """`laid` includes the empty rows, which part one table from the next."""
    paragraphs, length = [], 0
    for rows in _sections(tables.tidy(laid)):
        for paragraph in _section(rows, level):
            paragraphs.append(paragraph)
            length += len(paragraph)
            if length > MAX_CHARACTERS:
                raise too_large(MAX_CHARACTERS, "characters with the names of its columns")
    return "\n\n".join(paragraphs)


def _sections(laid: list[Row]) -> Iterator[list[Row]]:
    """Each table with the lines above it. An empty row alone does not end a table."""
    places = [n for n, row in enumerate(laid) if filled(row)]
    rows = [laid[n] for n in places]
    gaps = [n + 1 for n, (above, below) in enumerate(pairwise(places)) if below - above > 1]
    start = 0
    for gap in gaps if len(gaps) < len(rows) - 1 else ():  # not if every other row is empty
        if _starts_table(rows[max(start, gap - 5) : gap], rows[gap : gap + 6]):
            # Two columns at the top of the sheet are labels for what follows.
            pairs = gap - start <= 12 and all(len(filled(row)) <= 2 for row in rows[start:gap])
            if gap - start == 1 or (pairs and not _has_figures(rows[start:gap])):
                rows[start:gap] = map(_as_label, rows[start:gap])
            else:
                yield rows[start:gap]
                start = gap
    yield rows[start:]


def _starts_table(above: list[Row], below: list[Row]) -> bool:
    titles = next((n for n, row in enumerate(below) if len(filled(row)) > 1), len(below))
    if titles >= len(below) - 1 or any(map(is_figure, below[titles])):
        return False
    names, first = below[titles : titles + 2]
    pairs = zip(names, first, strict=True)
    over_figures = {name.text for name, value in pairs if name.text and is_figure(value)}
    wider = min(_extent(names), _extent(first)) > max(map(_extent, above))
    narrower = max(_extent(names), _extent(first)) < min(map(_extent, above[-2:]))
    if wider or (narrower and titles):
        return True
    # One word among figures may be just "free" or "n/a".
    labels = max(len(filled(row)) for row in above) <= 2 and not _has_figures(above)
    return len(over_figures) > (0 if titles or labels else 1)


def _has_figures(rows: list[Row]) -> bool:
    """Whether a column has nothing but figures under its name."""
    columns = zip(*(row for row in rows if len(filled(row)) > 1), strict=True)
    return any(len(column) > 3 and all(map(is_figure, column[1:])) for column in columns)


def _section(rows: list[Row], level: int) -> Iterator[str]:
    start = next((n for n in range(len(rows[:_MOST_LABELS])) if _is_header(rows, n)), None)
    if start is None:
        yield from (literal(_label(row)) for row in rows)
        return
    labels = [_label(row).lstrip("# ") for row in rows[:start]]
    fitting = len(labels)
    while len("; ".join(labels[:fitting])) > HEADING_CHARS - 10:
        fitting -= 1
    if fitting:
        yield heading(level, "; ".join(labels[:fitting]))
    yield from labels[fitting:]
    table = rows[start:]
    if _has_groups(table):
        table[0] = _spread(table[0])
    elif _has_units(table):
        table[1] = [Cell(cell.text.strip("-–"), is_header=True) for cell in table[1]]
    names, depth = tables.header(table)
    for row in table[depth:]:
        named = [""] if row[0] is row[-1] else names
        yield from map(literal, record(named, tables.values(row), PASSAGE_CHARS))


def _is_header(rows: list[Row], at: int) -> bool:
    """A header is more than half full, and is not a label with its value above a wider table."""
    cells, below = filled(rows[at]), rows[at + 1 : at + _MOST_LABELS]
    if len(cells) < 2 or not below:
        return False
    if _has_groups([rows[at], *below]):
        return True
    if sum(bool(cell.text) for cell in rows[at]) <= max(len(filled(row)) for row in below) / 2:
        return False
    if cells[0].text.endswith(":") and not cells[1].text.endswith(":"):
        return False
    for names, first in pairwise(below):
        if _extent(names) > _extent(rows[at]):
            is_full = len(filled(names)) >= _extent(names) - 1 and len(filled(first)) > 1
            return not (is_full and len(cells) == 2 and not any(map(is_figure, names)))
    return True


def _has_groups(rows: list[Row]) -> bool:
    """Whether the first row names groups of columns, as a merged header does once saved as CSV."""
    if len(rows) < 3 or any(map(is_figure, rows[0] + rows[1])):
        return False
    top, second = rows[:2]
    names = [cell.text for cell in filled(second)]
    gaps = any(
        name.text and not group.text for group, name in zip(top[1:], second[1:], strict=True)
    )
    repeats = len(set(names)) < len(names) and any(map(is_figure, rows[2]))
    return gaps and (repeats or bool(top[0].text and not second[0].text))


def _has_units(rows: list[Row]) -> bool:
    """Whether the second row only says what the figures below it are in: "kg", "$"."""
    if (
        len(rows) < 3
        or rows[1][0].text
        or len(filled(rows[0])) < sum(bool(c.text) for c in rows[0])
    ):
        return False
    pairs = [(unit, value) for unit, value in zip(*rows[1:3], strict=True) if unit.text]
    return all(is_figure(value) and not re.search(r"\d", unit.text) for unit, value in pairs)


def _spread(groups: Row) -> Row:
    row = groups[:1]
    for cell in groups[1:]:
        row.append(cell if cell.text else row[-1])
    return row


def _extent(row: Row) -> int:
    cells = filled(row)
    return 1 if len(cells) == 1 else max(n for n, cell in enumerate(row, 1) if cell.text.strip())


def _label(row: Row) -> str:
    """A line above a table. Cells that stand in twos are labels with their values."""
    cells = filled(row)
    texts = [" ".join(cell.text.split()) for cell in cells]
    neighbours = set(pairwise(row))
    if len(cells) % 2 or not neighbours.issuperset(zip(cells[::2], cells[1::2], strict=True)):
        return " ".join(texts)
    pairs = zip(texts[::2], texts[1::2], strict=True)
    return "; ".join(f"{label.rstrip(': ')}: {value}" for label, value in pairs)


def _as_label(row: Row) -> Row:
    return [Cell(_label(row))] * len(row)
