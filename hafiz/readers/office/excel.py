"""Excel workbooks, with each sheet under a heading of its own."""

import re
from collections.abc import Iterator
from itertools import product

from lxml.etree import _Element as Element
from openpyxl.utils import get_column_letter, range_boundaries

from hafiz.readers import sheets
from hafiz.readers.base import MAX_CELLS, Content, listed, too_large, warning, within_limit
from hafiz.readers.office.drawings import diagram, text_of
from hafiz.readers.office.package import (
    addresses,
    attribute,
    child,
    left_out,
    parse,
    related,
    unpack,
)
from hafiz.readers.office.workbook import Place, Sheet, Workbook, numbered_rows
from hafiz.readers.symbols import LOST
from hafiz.readers.tables import Cell, Row

_RANGE = re.compile(rb"""<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([\w$:]+)""")
_LAST_ROW, _LAST_COLUMN = 2**20, 2**14
_TRUE = ("1", "true")


def read_xlsx(data: bytes) -> Content:
    """Hidden sheets, rows and columns are left out, since their author chose not to show them."""
    parts = unpack(data, ".xlsx")
    # Each cell of such a range is visited, and one range may be the whole sheet.
    ranges = (_span(found.decode()) for xml in parts.values() for found in _RANGE.findall(xml))
    if sum(len(rows) * len(columns) for rows, columns in ranges) > MAX_CELLS // 5:
        raise too_large(MAX_CELLS // 5, "merged or linked cells")
    book = Workbook(parts)
    hidden = [sheet.title for sheet in book.sheets if sheet.is_hidden]
    notes = [f"hidden {listed('sheet', hidden)} not read"] if hidden else []
    texts = within_limit(
        _sheet(book, sheet, parts, notes) for sheet in book.sheets if not sheet.is_hidden
    )
    if book.is_uncalculated:
        notes.append("some formulas have no saved result: open it in Excel and save it")
    text, missed = "\n\n".join(filter(None, texts)), left_out(parts)
    missed["chart"] += sum(bool(re.match(r"xl/charts/chart\d", path)) for path in parts)
    missed["sign"] = text.count(LOST)
    return Content(text, warning(missed, *notes))


def _sheet(book: Workbook, sheet: Sheet, parts: dict[str, bytes], notes: list[str]) -> str:
    if sheet.path not in parts:
        notes.append(f"sheet {sheet.title} is missing from the file")
        return ""
    root, paths = parse(parts[sheet.path]), related(parts, sheet.path)
    cells, links = dict(book.cells(root)), addresses(parts, sheet.path)
    for link in root.iterfind("{*}hyperlinks/{*}hyperlink"):
        for place in cells.keys() & product(*_span(link.get("ref", "A1"))):
            cells[place].link = links.get(attribute(link, "id"), "")
    tables = [parse(parts.get(paths.get(attribute(t, "id") or "", ""))) for t in _tables(root)]
    grid, hidden = _grid(root, cells, _hidden_rows(root, tables))
    body, doubt = sheets.markdown(grid, level=2)
    if hidden:
        notes.append(f"hidden {hidden} of sheet {sheet.title} not read")
    if doubt:
        notes.append(f"in sheet {sheet.title}, {doubt}")
    if book.strikes_by_rule(root):
        notes.append(f"cells that a rule strikes out in sheet {sheet.title} are not marked")
    body = "\n\n".join(filter(None, [*_text_boxes(parts, paths.get("drawing", "")), body]))
    return body and f"# Sheet: {sheet.title}\n\n{body}"


def _tables(sheet: Element) -> list[Element]:
    return sheet.findall("{*}tableParts/{*}tablePart")


def _text_boxes(parts: dict[str, bytes], path: str) -> Iterator[str]:
    """What floats above a sheet's cells."""
    drawing, links = parse(parts.get(path)), addresses(parts, path)
    yield from (text_of(shape, links) for shape in drawing.iter("{*}sp"))
    for link in drawing.iter("{*}relIds"):
        yield diagram(parse(parts.get(related(parts, path)[attribute(link, "dm") or ""])))


def _span(reference: str) -> tuple[range, range]:
    """The rows and the columns of a range such as B2:D9."""
    left, top, right, bottom = range_boundaries(reference)
    rows = range(top or 1, (bottom or _LAST_ROW) + 1)
    return rows, range(left or 1, (right or _LAST_COLUMN) + 1)


def _grid(sheet: Element, cells: dict[Place, Cell], no_rows: set[int]) -> tuple[list[Row], str]:
    """The cells that are shown, and the names of the rows and columns that are not.

    Only those in use: one stray cell can make a sheet a million rows long.
    """
    for merged in sheet.iterfind("{*}mergeCells/{*}mergeCell[@ref]"):
        places = list(product(*_span(merged.get("ref", ""))))
        held = [cells.pop(place) for place in places if place in cells]
        if held:  # some programs keep the text of the cells that a merge covers
            held[0].text = "; ".join(dict.fromkeys(cell.text for cell in held))
            cells |= dict.fromkeys(places, held[0])
    firsts = {cell: place for place, cell in sorted(cells.items(), reverse=True)}
    rows, columns = ({place[axis] for place in firsts.values()} for axis in (0, 1))
    if len(rows) * len(columns) > MAX_CELLS:
        raise too_large(MAX_CELLS, "cells in one table")
    no_columns = _hidden_columns(sheet)
    down = _shown(rows, no_rows, covered={row for row, _ in cells})
    across = _shown(columns, no_columns, covered=columns)
    grid = [[cells.get((r, c)) or Cell() for c in across] if r else [] for r in down]
    letters = [get_column_letter(n) for n in sorted(columns & no_columns)]
    hidden = [listed("row", sorted(rows & no_rows)), listed("column", letters)]
    return grid, " and ".join(filter(None, hidden))


def _shown(used: set[int], hidden: set[int], covered: set[int]) -> list[int]:
    """The numbers of the rows or columns to read, with a 0 for each gap between them."""
    numbers: list[int] = []
    for number in sorted(used - hidden):
        between = range(numbers[-1] + 1, number) if numbers else ()
        if any(n not in covered and n not in hidden for n in between):
            numbers.append(0)
        numbers.append(number)
    return numbers


def _hidden_rows(sheet: Element, tables: list[Element]) -> set[int]:
    """The hidden rows. Those that a filter hides are read, as any reader can clear the filter."""
    filters = (each for holder in (sheet, *tables) for each in holder.findall("{*}autoFilter"))
    filtered = [
        _span(each.get("ref", "A1"))[0][1:]
        for each in filters
        if child(each, "filterColumn") is not None
    ]
    if attribute(child(sheet, "sheetPr"), "filterMode") in _TRUE and not filtered:
        return set()  # an "advanced" filter, which does not say which rows it covers
    return {
        number
        for number, row in numbered_rows(sheet)
        if _is_hidden(row) and not any(number in rows for rows in filtered)
    }


def _hidden_columns(sheet: Element) -> set[int]:
    numbers: set[int] = set()
    for run in filter(_is_hidden, sheet.iterfind("{*}cols/{*}col[@min]")):
        first = int(run.get("min", 1))
        numbers.update(range(first, min(int(run.get("max", first)), _LAST_COLUMN) + 1))
    return numbers


def _is_hidden(line: Element) -> bool:
    """Whether a row or column is hidden. One in a collapsed group is read, as it opens easily."""
    return line.get("hidden") in _TRUE and line.get("outlineLevel", "0") == "0"
