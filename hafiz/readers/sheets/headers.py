"""Which row of a table names its columns, if any does."""

import re
from itertools import pairwise

from hafiz.readers import tables
from hafiz.readers.sheets import signs
from hafiz.readers.sheets.signs import SAMPLE, extent
from hafiz.readers.tables import Cell, Row, filled, is_figure

_MOST_LABELS = 40


def find(rows: list[Row]) -> int | None:
    """The header's place below the titles and labels. None if there is none, or it is in doubt."""
    for at, row in enumerate(rows[:_MOST_LABELS]):
        below = rows[at + 1 : at + _MOST_LABELS]
        if not below or len(filled(row)) < 2:
            continue
        if _has_groups([row, *below]) or _comes_again(row, below):
            return at
        if not (is_title(row, below) or _is_label(row, below)):
            is_merged = len(set(row)) < len(row) and tables.header([row, *below[:2]])[1] > 1
            return at if is_merged or not _is_doubtful(row, below) else None
    return None


def head(table: list[Row]) -> list[Row]:
    """The rows of the header that a table begins with, each name over all of its columns."""
    top = table[:SAMPLE]
    if _has_groups(top):
        top[0] = _spread(top[0])
    elif _has_units(top):
        top[1] = [Cell(cell.text.strip("-–"), is_header=True) for cell in top[1]]
    return top[: tables.header(top)[1]]


def is_title(row: Row, below: list[Row]) -> bool:
    """A lone cell, or two above a wider header, such as a unit and a period."""
    cells = filled(row)
    if len(cells) != 2 or len(below) < 2:
        return len(cells) < 2
    is_over_header = not any(map(is_figure, below[0])) and any(map(is_figure, below[1]))
    return is_over_header and extent(below[0]) > 2 and cells[0] is row[0] and row[1] is not row[2]


def _comes_again(row: Row, below: list[Row]) -> bool:
    """Whether a row stands over figures, and a like row follows them: both are then headers."""
    again = (n for n, r in enumerate(below) if signs.echoes(r, row) or signs.is_redated(r, row))
    own = below[: next(again, 0)]
    if not own or any(len(filled(other)) > len(filled(row)) + 1 for other in own):
        return False
    return not signs.has_values(row, own) and (
        signs.contrasts(row, own) > 1
        or (sum(map(tables.is_year, row)) > 1 and all(any(map(is_figure, r)) for r in own))
    )


def _is_label(row: Row, below: list[Row]) -> bool:
    """Whether it is a line about the table: half empty, or with a better header under it."""
    cells = filled(row)
    if sum(bool(cell.text) for cell in row) <= max(len(filled(other)) for other in below) / 2:
        return True
    if cells[0].text.endswith(":") and not cells[1].text.endswith(":"):
        return True
    if tables.header([row, *below[:2]])[1] > 1:
        return False
    if sum(extent(r) == extent(row) and signs.contrasts(row, [r]) > 0 for r in below[:3]) == 3:
        return False
    for n, (other, first) in enumerate(pairwise(below), 1):
        if len(filled(first)) > 1 and _outranks(other, below[n:], row):
            return True
        if len(filled(other)) > 2 and extent(other) >= extent(row):
            break
    return False


def _outranks(later: Row, below: list[Row], row: Row) -> bool:
    """Whether `later` is more surely the header than `row` is."""
    if len(filled(later)) < max(len(filled(row)), extent(later) - 1):
        return False
    if signs.has_values(later, below):
        return False
    contrasts, is_pair = signs.contrasts(later, below), len(filled(row)) == 2
    if extent(later) > extent(row):
        return contrasts > 1 or (not any(map(is_figure, later)) and (is_pair or contrasts > 0))
    if any(map(is_figure, later)) or signs.is_form([later, *below]):
        return False
    if signs.is_bold(later, below):
        return True
    return contrasts > 1 and (is_pair or any(map(is_figure, row)))


def _is_doubtful(row: Row, below: list[Row]) -> bool:
    """Whether the first full row may just as well be values, or a label."""
    if signs.is_bold(row, below):
        return False
    if signs.has_values(row, below):
        return signs.contrasts(row, below) < 2
    if signs.contrasts(row, below):
        return extent(row) == 2 and signs.is_form([row, *below])
    if signs.recurs(row, below):
        return True
    if max(map(extent, [row, *below])) > 2:
        return False
    # In two columns, words that give way to figures may be labels, or a header and an odd value.
    # A few figures among words make it a form.
    figures = [is_figure(other[-1]) for other in below if len(filled(other)) == 2]
    turns = figures == sorted(figures) and 1 < sum(figures) < len(figures)
    return turns or 0 < sum(figures) <= len(figures) / 2 or signs.is_form([row, *below])


def _has_groups(rows: list[Row]) -> bool:
    """Whether the first row names groups of columns, as a merged header does once saved as CSV."""
    if len(rows) < 3 or any(map(is_figure, rows[0] + rows[1])):
        return False
    top, second = rows[:2]
    names = [cell.text for cell in filled(second)]
    if not any(
        name.text and not group.text for group, name in zip(top[1:], second[1:], strict=True)
    ):
        return False
    if len(set(names)) == len(names):  # then the first group must begin with the first column
        return bool(top[0].text and top[1].text and not second[0].text and len(filled(top)) > 2)
    # A name that was centred over its columns does not stand at the first of them.
    pairs = [
        (g.text, n.text)
        for g, n in zip(_spread(top), second, strict=True)
        if names.count(n.text) > 1
    ]
    begins = bool(top[[n.text for n in second].index(pairs[0][1])].text)
    return len(set(pairs)) == len(pairs) and begins and any(map(is_figure, rows[2]))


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
