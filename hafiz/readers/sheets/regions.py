"""Where the tables of a sheet are. Nothing marks where one starts, so this goes by shape."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from hafiz.readers.sheets import headers, signs
from hafiz.readers.sheets.signs import SAMPLE, extent
from hafiz.readers.tables import Row, filled, is_figure, is_year, tidy

_AHEAD = 8

Verdict = Literal["same table", "new table", "in doubt"]


class Region(NamedTuple):
    labels: list[Row]
    """The lines that an empty row sets apart above the table."""
    rows: list[Row]
    in_doubt: bool = False
    """Whether the first row may as well be a header as one more row of the table before."""
    is_note: bool = False
    """Whether these are lines about the table before, such as its source."""


def regions(laid: list[Row]) -> Iterator[Region]:
    for strip in _side_by_side(tidy(laid, gaps=True)):
        for region in _stacked(strip):
            for rows in _side_by_side(region.rows):
                yield region._replace(rows=tidy(rows))


def _side_by_side(rows: list[Row]) -> Iterator[list[Row]]:
    """Split rows into the tables that stand side by side.

    An empty column may be there just for looks, so it ends a table only if another starts after it.
    """
    full = [row for row in rows if len(filled(row)) > 1]  # a title may run over both
    used = [any(cell.text for cell in column) for column in zip(*full, strict=True)]
    start = 0
    for at in range(3, len(used) - 1):
        if used[at] and used[at + 1] and not used[at - 1] and sum(used[start:at]) > 1:
            first = used.index(True, start)
            if _stands_alone(full, first, at):
                yield [row[start:at] for row in rows]
                start = at
    yield [row[start:] for row in rows] if start else rows


def _stands_alone(rows: list[Row], left: int, right: int) -> bool:
    """Whether the rows from column `right` on have labels of their own, as those at `left` do."""
    ours, theirs = ([row[n] for row in rows if row[n].text] for n in (left, right))
    if len(theirs) < 2:
        return False
    if ours[0].text == theirs[0].text or len(theirs) > len(ours) + 2:
        return True
    labels = theirs[1:]
    if sum(map(is_figure, labels)) < len(labels) / 2:
        return len({cell.text for cell in labels}) > len(labels) / 2
    return len(theirs) != len(ours) and all(map(signs.is_date, labels))


def _stacked(laid: list[Row]) -> Iterator[Region]:
    """Each table with the lines above it. An empty row alone does not end a table."""
    places = [n for n, row in enumerate(laid) if filled(row)]
    rows = [laid[n] for n in places]
    gaps = {n + 1 for n, (above, below) in enumerate(pairwise(places)) if below - above > 1}
    if len(gaps) == len(rows) - 1:  # every other row is empty
        gaps = set()
    labels: list[Row] = []
    start, in_doubt = 0, False
    for at in range(1, len(rows)):
        if at not in gaps and not _stands_out(rows[at], rows[at - 1]):
            continue
        above, below = rows[max(start, at - SAMPLE - 1) : at], rows[at : at + _AHEAD]
        verdict = _verdict(
            rows[start : min(at, start + SAMPLE)], above, below, after_gap=at in gaps
        )
        if verdict == "same table":
            continue
        is_sure = verdict == "new table" and not in_doubt
        if is_sure and start and not labels and _is_note(rows, start, at, gaps):
            yield Region([], rows[start:at], is_note=True)
        elif is_sure and max(len(above), len(labels)) <= SAMPLE and _is_preamble(above):
            labels += above
        else:
            yield Region(labels, rows[start:at], in_doubt)
            labels = []
        start, in_doubt = at, verdict == "in doubt"
    yield Region(labels, rows[start:], in_doubt)


def _is_note(rows: list[Row], start: int, end: int, gaps: set[int]) -> bool:
    """Whether lines between two tables touch the upper one, or precede the lower one's title."""
    lines, following = rows[start:end], filled(rows[end])
    if any(len(filled(line)) > 1 or filled(line)[0].is_bold for line in lines):
        return False
    if any(signs.echoes(lines[0], earlier) for earlier in rows[: min(start, SAMPLE)]):
        return False  # the first table has such a title too
    return start not in gaps or (len(following) == 1 and following[0].is_bold)


def _stands_out(row: Row, before: Row) -> bool:
    """Whether a table may begin here with no empty row above it: a title, bold type, no figures."""
    if any(map(is_figure, row)) or len(filled(before)) < 2:
        return False
    return len(filled(row)) == 1 or signs.is_bold(row, [before]) or any(map(is_figure, before))


def _verdict(top: list[Row], above: list[Row], below: list[Row], after_gap: bool) -> Verdict:
    """Whether `below` continues the table that begins with `top` and ends with `above`."""
    titles = next(
        (n for n in range(len(below) - 1) if not headers.is_title(below[n], below[n + 1 :])), None
    )
    if titles is None:
        return "same table"
    names, *body = below[titles:]
    at = headers.find(top + below if len(top) < 3 else top)
    header = top[at] if at is not None and at < len(top) - 1 else None
    is_bold = signs.is_bold(names, body)
    if not after_gap and (not header or (signs.echoes(names, header) and not titles)):
        return "same table"  # the header over again is followed row by row
    if (after_gap or titles or is_bold) and _starts_table(above, names, body, titles):
        return "new table"
    values = [row for row in above if len(filled(row)) > 1][1:]
    if not values or any(map(is_figure, names)) or signs.has_values(names, values + body):
        return "same table"
    if header and signs.echoes(names, header):
        return "new table"
    if signs.recurs(names, values + body) or len(filled(names)) < extent(names) - 1:
        return "same table"
    if header and signs.is_bold(header, values) and not is_bold:
        return "same table"
    if after_gap or (
        titles and extent(names) > 2 and not (at is not None and len(filled(top[at + 1])) == 1)
    ):
        return "in doubt"
    distinct = len({cell.text for cell in filled(names)}) == len(filled(names))
    return "in doubt" if distinct and signs.contrasts(names, body) > 1 else "same table"


def _starts_table(above: list[Row], names: Row, body: list[Row], titles: int) -> bool:
    values = [row for row in above if len(filled(row)) > 1][1:]
    if signs.has_values(names, body):
        return False
    contrasts = signs.contrasts(names, body)
    is_new = not signs.has_values(names, values) or names[0].text == above[0][0].text
    if any(map(is_figure, names)):  # dates, say: each must head a column that is unlike it
        return is_new and contrasts >= max(sum(map(is_figure, names)), 2)
    if sum(map(is_year, names)) > 1 and any(map(is_figure, body[0])):
        return is_new
    wider = min(extent(names), extent(body[0])) > max(map(extent, above))
    narrower = max(map(extent, [names, *body])) < min(map(extent, values or above))
    if wider or (narrower and (titles or len(values) > 1)) or signs.is_bold(names, body):
        return True
    if not values and len(filled(above[-1])) > 1:
        return contrasts > 1  # It may be just a gap under the header.
    if signs.recurs(names, values) and not contrasts:
        return False
    # A column of figures that goes on in words belongs to another table.
    if signs.contrasts(names, values) and not any(signs.has_values(r, values) for r in body):
        return len(body) > 1
    if titles or (_is_preamble(above) and sum(is_figure(row[-1]) for row in values) < 2):
        return contrasts > 0
    # One word over figures may be just "free", and so may several where the table has such words.
    if signs.has_values(body[0], values) and not all(signs.has_values(r, values) for r in values):
        return False
    return contrasts > (0 if len(body) > 1 else 1)


def _is_preamble(rows: list[Row]) -> bool:
    """Labels, or two columns of words that may be labels as well as a table."""
    pairs = [row for row in rows if len(filled(row)) > 1]
    if signs.are_labels(rows):
        return True
    names, *body = pairs
    is_headed = signs.is_bold(names, body) or signs.contrasts(names, body)
    return not is_headed and all(len(filled(row)) == 2 for row in pairs)
