"""The one way from a table to Markdown, whichever format it came in.

A merged cell is written in every row and column that it covers, and a header of several rows
becomes one, so that each row can be read by itself.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from hafiz import long_tables
from hafiz.readers.base import MAX_CELLS, too_large, within_limit
from hafiz.readers.inline import linked
from hafiz.splitting import PASSAGE_CHARS

_FIGURE = re.compile(r"\W*(?:[A-Z]{3} ?)?\d[\d\W]*(?:\w{1,5}\W*)?")
_YEAR = re.compile(r"(?:19|20|13|14|[۱١][۳۴٣٤])\d\d")
_MOST_HEADER_ROWS = 4


@dataclass(eq=False, slots=True)
class Cell:
    text: str = ""
    rows: int = 1
    columns: int = 1
    is_header: bool = False
    is_bold: bool = False
    link: str = ""
    """Where a spreadsheet's cell leads. It is kept apart, as the layout is judged by the text."""
    lines: tuple[str, ...] = ()
    """Its lines, empty ones included, by which they line up with the next cell's."""


Row = list[Cell]
"""In a grid, a merged cell is one and the same object in every place that it covers."""


def grid(rows: Iterable[Row]) -> list[Row]:
    """Lay out rows that leave out the places which a cell from above covers, as HTML's do."""
    laid: list[Row] = []
    hanging: dict[int, tuple[Cell, int]] = {}  # column: a cell, and the row at which it ends
    width = 0
    for number, row in enumerate(rows):
        places = {column: cell for column, (cell, end) in hanging.items() if end > number}
        column = 0
        for cell in row:
            while column in places:
                column += 1
            width = max(width, column + cell.columns)
            if width * (number + 1) > MAX_CELLS:
                raise too_large(MAX_CELLS, "cells in one table")
            for place in range(column, column + cell.columns):
                places[place], hanging[place] = cell, (cell, number + cell.rows)
        if places:
            laid.append([places.get(n) or Cell() for n in range(max(places) + 1)])
    return laid


def tidy(rows: list[Row], gaps: bool = False) -> list[Row]:
    """Rows of one width, without the empty columns. `gaps` keeps one for each run of them."""
    width = max(map(len, rows), default=0)
    if width * len(rows) > MAX_CELLS:
        raise too_large(MAX_CELLS, "cells in one table")
    within_limit(cell.text for row in rows for cell in row)
    used = sorted({n for row in rows for n, cell in enumerate(row) if cell.text.strip()})
    if gaps:
        used = sorted({*used, *(n + 1 for n in used[:-1])})
    return [[row[n] if n < len(row) else Cell() for n in used] for row in rows]


def filled(row: Row) -> list[Cell]:
    """The cells that hold something, a merged one counting once."""
    return [cell for cell in dict.fromkeys(row) if cell.text.strip()]


def is_figure(cell: Cell) -> bool:
    """Whether a cell is a number, price or date. A year does not count: it often names a column."""
    text = cell.text.strip()
    return len(text) < 30 and bool(_FIGURE.fullmatch(text)) and not _YEAR.fullmatch(text)


def is_year(cell: Cell) -> bool:
    return bool(_YEAR.fullmatch(cell.text.strip()))


def header(rows: list[Row]) -> tuple[list[str], int]:
    """The columns' names, and how many rows they take up."""
    depth = 1
    while depth < min(len(rows) - 1, _MOST_HEADER_ROWS) and _goes_on(
        rows[0], *rows[depth - 1 :][:2]
    ):
        depth += 1
    return names(rows[:depth]), depth


def names(head: list[Row]) -> list[str]:
    columns = (filled(list(column)) for column in zip(*head, strict=True))
    return [" / ".join(dict.fromkeys(_line(c, may_wrap=True) for c in each)) for each in columns]


def markdown(laid: list[Row]) -> str:
    """A grid as a Markdown table, or as plain paragraphs if it only arranges the page."""
    rows = tidy([row for row in laid if filled(row)])
    if _is_layout(rows):
        return "\n\n".join(cell.text for cell in filled([cell for row in rows for cell in row]))
    if _is_banner(rows[0]):
        start = next(n for n, row in enumerate(rows) if not _is_banner(row))
        return "\n\n".join([*(row[0].text for row in rows[:start]), markdown(rows[start:])])
    if len(rows[0]) == 2 and rows[0][0].is_header and not rows[0][1].is_header:  # label, value
        pairs = (filled(line) for row in rows for line in _unstacked(row))
        return "\n".join(": ".join(_line(cell).rstrip(":") for cell in pair) for pair in pairs)
    depth = header(rows)[1]
    # A later header, as for another year, begins a table of its own.
    later = {n for n in range(depth + 1, len(rows) - 1) if _is_header(rows[n], rows[0])}
    starts = [0, *sorted(n for n in later if n - 1 not in later), len(rows)]
    return "\n\n".join(_written(rows[start:end]) for start, end in pairwise(starts))


def _written(rows: list[Row]) -> str:
    titles, depth = header(rows)
    body = [line for row in rows[depth:] for line in _unstacked(row)]
    within_limit(cell.text for row in body for cell in row)
    lines = [titles, ["---"] * len(titles), *map(values, body)]
    return "\n".join(long_tables.row([v.replace("|", r"\|") for v in line]) for line in lines)


def _unstacked(row: Row) -> list[Row]:
    """Split a row that has labels down one cell and their figures down the next into rows."""
    stacked = [cell for cell in filled(row) if "\n" in cell.text and "| --- |" not in cell.text]
    for stacks in (
        {cell: _lines(cell.text) for cell in stacked},
        {cell: list(cell.lines) for cell in filled(row) if len(cell.lines) > 1},
    ):
        heights = set(map(len, stacks.values()))
        if len(stacks) > 1 and len(heights) == 1 and any(map(_are_figures, stacks.values())):
            return [
                [replace(cell, text=stacks[cell][n]) if cell in stacks else cell for cell in row]
                for n in range(heights.pop())
            ]
    return [row]


def _are_figures(lines: list[str]) -> bool:
    """Whether the lines are short, and at least half are figures. Others may be "free"."""
    written = list(filter(None, lines))
    figures = sum(bool(re.match(r"\W*(?:\w{1,3}\W*)?\d", line)) for line in written)
    return 0 < len(written) <= 2 * figures and max(map(len, written)) < 30


def _is_header(row: Row, first: Row) -> bool:
    if any(map(is_figure, row)) or len(filled(row)) < 2:
        return False
    masked = [[re.sub(r"\d", "9", cell.text) for cell in each] for each in (row, first)]
    return masked[0] == masked[1] or all(cell.is_header for cell in row)


def values(row: Row) -> list[str]:
    """A row's texts. A label across the whole table is no column's value, so it stands once."""
    if _is_banner(row):
        return [_line(row[0]), *[""] * (len(row) - 1)]
    return [_line(cell) for cell in row]


def _is_banner(row: Row) -> bool:
    return row[0] is row[-1]


def _goes_on(first: Row, above: Row, row: Row) -> bool:
    """Whether `row` is still part of the header."""
    if _is_banner(row):
        return False
    if all(cell.is_header or not cell.text for cell in row) and any(c.is_header for c in row[1:]):
        return True
    divides = any(
        above[n] is above[n + 1] and above[n].text and row[n] is not row[n + 1] and row[n + 1].text
        for n in range(len(row) - 1)
    )
    beside = row[0] is first[0] or not row[0].text  # its first place is no row's own label
    marked = all(cell.is_header for cell in filled(first))
    repeats = len({cell.text for cell in filled(row)}) < len(filled(row))
    return divides and (beside or (not any(map(is_figure, row)) and (repeats or not marked)))


def _is_layout(rows: list[Row]) -> bool:
    if all(map(_is_banner, rows)):
        return True
    if any(cell.is_header for cell in rows[0]):
        return False
    return any(
        re.search(r"(?m)^#+ .*\n\s*\S", cell.text)
        or (len(cell.text) > PASSAGE_CHARS and (len(rows) == 1 or "| --- |" in cell.text))
        for row in rows
        for cell in row
    )


def _line(cell: Cell, *, may_wrap: bool = False) -> str:
    """A cell's paragraphs, and any table inside it, on one line."""
    text = cell.text
    if "| --- |" in text:
        text = re.sub(r"(?m)^\|( --- \|)+\n?", "", text)
        text = re.sub(r"(?m)^\|.*\|$", lambda row: ", ".join(long_tables.cells(row[0])) + ";", text)
    if "#" in text:
        text = re.sub(r"(?m)^#+ |^\\(?=#)", "", text)
    return linked(one_line(text, may_wrap=may_wrap), cell.link)


def one_line(text: str, *, may_wrap: bool = False) -> str:
    """`Adults 20; Children 10`: the lines stay apart, so that each figure keeps its label.

    With `may_wrap`, lines that have no figures are one phrase, as a column's name is.
    """
    if "\n" not in text:
        return " ".join(text.split())
    lines = _lines(text)
    if len(lines) < 2 or (may_wrap and not any(re.search(r"\d", line) for line in lines[:-1])):
        return " ".join(lines)
    lines = [re.sub(r"^- (?=\D)", "", line) for line in lines]  # bullets, but no minus sign
    figures = [is_figure(Cell(line)) for line in lines]
    are_pairs = figures == [False, True] * (len(lines) // 2)  # each label above its figure
    pieces = lines[:1]
    for n, (above, line) in enumerate(pairwise(lines)):
        runs_on = re.search(r"(?:[.,;:!?،؛؟]|\w[-/])$", above) or re.match(r"\(|[,.](?!\d)", line)
        pieces += [" " if runs_on else ": " if are_pairs and n % 2 == 0 else "; ", line]
    return "".join(pieces)


def _lines(text: str) -> list[str]:
    return [" ".join(words) for line in text.splitlines() if (words := line.split())]
