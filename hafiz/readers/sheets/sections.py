"""Within one table, a line may change what the rows below it are about: "2022", after "2023"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hafiz.readers.sheets.signs import (
    YEAR,
    contrasts,
    echoes,
    has_values,
    has_year,
    is_date,
    is_redated,
)
from hafiz.readers.tables import Cell, Row, filled, is_figure

_NOTE = re.compile(r"^[*†(\[]|[.:؟?!]$|: |(?:\S+ ){4}")


class Section(NamedTuple):
    labels: list[Row]
    head: list[Row]
    """The rows that name the columns. None do, where that is in doubt."""
    rows: list[Row]


def sections(labels: list[Row], head: list[Row], rows: list[Row]) -> Iterator[Section]:
    """The table's rows in runs, each with only the labels and names that surely hold for it."""
    labels, rows = ([row for row in each if filled(row)] for each in (labels, rows))
    section = Section(labels, head, [])
    # A title just above the header may be that of the first section alone, unless it has its own.
    is_titled = bool(rows) and len(filled(rows[0])) == 1
    general = labels if is_titled or (labels and len(filled(labels[-1])) > 1) else labels[:-1]
    general = [line for line in general if is_titled or not any(map(has_year, line))]
    starts = {line[0].text for line in labels} - {""}
    is_dated = any(has_year(cell) or is_date(cell) for cell in head[-1])
    rows, notes = _without_notes(rows)
    for at, row in enumerate(rows):
        following = None
        below = rows[at + 1 : at + 4]
        if below and is_dated and _is_new_period(section, row, below[0]):
            following = Section([], [row], [])
        elif below and (row[0].text in starts or _may_be_label(row, below)):
            following = (
                _renamed(section, row, below)
                or _relabelled(section, row, labels)
                or _titled(section, row, general)
            )
        if following is None:
            section.rows.append(row)
            continue
        if section.rows:
            yield section
        elif lost := _not_carried(section, following):
            yield Section([line for line in section.labels if line not in lost], [], lost)
        section = following
    yield section
    if notes:  # they are about the whole table, and not about its last section
        yield Section(labels if section.labels == labels else general, [], notes)


def _without_notes(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows, and the lone lines under them from the first that reads as a note."""
    end = len(rows)
    while end and len(filled(rows[end - 1])) == 1:
        end -= 1
    start = next((n for n in range(end, len(rows)) if _is_note(rows[n])), len(rows))
    return (rows[:start], rows[start:]) if end else (rows, [])


def _is_note(row: Row) -> bool:
    """Whether a lone cell is a note, and not a name whose values are missing."""
    [cell] = filled(row)
    return row[0] is row[1] or cell.is_bold or bool(_NOTE.search(cell.text)) or has_year(cell)


def _not_carried(section: Section, following: Section) -> list[Row]:
    """The lines of a section without rows that the next one does not keep."""
    kept = {cell.text for line in (*following.labels, *following.head) for cell in line}
    lines = (*section.labels, *section.head)
    return [line for line in lines if not kept.issuperset(cell.text for cell in filled(line))]


def _is_new_period(section: Section, row: Row, following: Row) -> bool:
    """Whether a row repeats the header with new dates, and is not one of many rows of dates."""
    header = section.head[-1]
    neighbours = [*section.rows[-1:], following]
    return is_redated(row, header) and not any(is_redated(each, header) for each in neighbours)


def _may_be_label(row: Row, below: list[Row]) -> bool:
    """Whether a row has no figures, or only a date in a column that holds no dates."""
    cells = filled(row)
    if len(cells) == 1 and is_date(cells[0]):
        return not has_values(row, below)
    return not any(map(is_figure, cells))


def _renamed(section: Section, row: Row, below: list[Row]) -> Section | None:
    """The section that begins here, if the row repeats or replaces a line of the header."""
    labels, head, rows = section
    if any(map(is_figure, row)) or any(echoes(row, line) for line in labels):
        return None
    for n, line in enumerate(head):
        if echoes(row, line):
            if [cell.text for cell in row] != [cell.text for cell in line]:  # not just a new page
                return Section([] if rows else labels, [*head[:n], row, *head[n + 1 :]], [])
            return Section(labels, head, [])
    if not row[0].text and 1 < len(filled(row)) == contrasts(row, [r for r in below if r[0].text]):
        return Section([], [row] if rows else [head[0], row], [])
    return None


def _relabelled(section: Section, row: Row, labels: list[Row]) -> Section | None:
    """The section that begins here, if the row replaces one of the table's `labels`.

    The labels that stood below that one no longer hold.
    """
    for n, line in enumerate(labels):
        if echoes(row, line):
            later = labels[n:]
            kept = [each for each in section.labels if not any(echoes(each, x) for x in later)]
            return Section([*kept[:n], row], section.head, [])
    return None


def _titled(section: Section, row: Row, general: list[Row]) -> Section | None:
    """The section that begins here, if the row has only one cell."""
    if len(cells := filled(row)) != 1:
        return None
    kept = [line for line in section.labels if line in general or not section.rows]
    if has_year(cells[0]):
        undated = [line for line in kept if not any(map(has_year, line))]
        return Section([*undated, row], _undated(section.head, cells[0]), [])
    if cells[0].is_bold or row[0] is row[-1]:
        return Section([*kept, row], section.head, [])
    return Section(kept, section.head, [row])  # a title, or a row whose values are missing


def _undated(head: list[Row], title: Cell) -> list[Row]:
    """The header without its period, if it has just one: that was the first section's.

    Several periods name the columns, and so stay.
    """
    periods = {cell.text for line in head for cell in line if has_year(cell)}
    years = set(YEAR.findall(" ".join(periods)))
    if len(periods) > 1 and (len(years) > 1 or years <= set(YEAR.findall(title.text))):
        return head
    return [[Cell() if cell.text in periods else cell for cell in line] for line in head]
