"""Excel workbooks, with each sheet under a heading of its own."""

import io
import re
import warnings
from typing import Any

import openpyxl
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.utils import range_boundaries
from openpyxl.worksheet.worksheet import Worksheet

from readers import inline, sheets
from readers.base import MAX_CELLS, MAX_CHARACTERS, Content, too_large
from readers.office.number_formats import shown
from readers.office.package import unpack
from readers.tables import Cell, Row

# The library reports each style or extension that it would lose on saving. We only read.
warnings.filterwarnings("ignore", module="openpyxl")

_RANGE = re.compile(rb"""<(?:\w+:)?(?:mergeCell|hyperlink|comment)\s[^<>]*?\bref=["']([\w$:]+)""")
_UNCALCULATED = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_ROLES: dict[str | None, inline.Role] = {"superscript": "raised", "subscript": "lowered"}


def read_xlsx(data: bytes) -> Content:
    """Hidden sheets are left out, since their author chose not to show them."""
    parts = unpack(data, ".xlsx").values()
    # The library makes an object for each cell of such a range, even if it is the whole sheet.
    if sum(_area(ref.decode()) for xml in parts for ref in _RANGE.findall(xml)) > MAX_CELLS // 5:
        raise too_large(MAX_CELLS // 5, "merged or linked cells")
    book = openpyxl.load_workbook(
        io.BytesIO(data), data_only=True, rich_text=True, keep_links=False
    )
    text, hidden, notes = "", [], []
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            hidden.append(sheet.title)
        elif body := sheets.markdown(_grid(sheet), level=2):
            text += f"# Sheet: {sheet.title}\n\n{body}\n\n"
        if len(text) > MAX_CHARACTERS:
            raise too_large(MAX_CHARACTERS, "characters")
    if hidden:
        notes.append(f"hidden sheet{'s' * (len(hidden) > 1)} {', '.join(hidden)} not read")
    if any(map(_UNCALCULATED.search, parts)):
        notes.append("some formulas have no saved result: open it in Excel and save it")
    return Content(text, "; ".join(notes))


def _area(reference: str) -> int:
    left, top, right, bottom = range_boundaries(reference)
    return ((right or 2**14) - (left or 1) + 1) * ((bottom or 2**20) - (top or 1) + 1)


def _grid(sheet: Worksheet) -> list[Row]:
    """Only the rows and columns in use: one stray cell can make a sheet a million rows long."""
    stored: dict[tuple[int, int], Any] = vars(sheet)["_cells"]  # `iter_rows` would fill the gaps
    cells = {place: Cell(text) for place, cell in stored.items() if (text := _text(cell))}
    rows, columns = (sorted({place[axis] for place in cells}) for axis in (0, 1))
    if len(rows) * len(columns) > MAX_CELLS:
        raise too_large(MAX_CELLS, "cells in one table")
    for merged in sheet.merged_cells.ranges:
        if first := cells.get((merged.min_row, merged.min_col)):
            cells |= dict.fromkeys(merged.cells, first)
    covered = {row for row, _ in cells}
    grid: list[Row] = []
    for row in rows:
        if row - 1 not in covered:
            grid.append([])
        grid.append([cells.get((row, column)) or Cell() for column in columns])
    return grid


def _text(cell: Any) -> str:
    if isinstance(cell.value, CellRichText):
        text = inline.join(
            inline.Run(str(run), _ROLES.get(run.font.vertAlign, "text"))
            if isinstance(run, TextBlock)
            else inline.Run(str(run))
            for run in cell.value
        )
    else:
        text = "" if cell.value is None else shown(cell.value, cell.number_format)
    return " ".join(text.replace("_x000D_", "").split())
