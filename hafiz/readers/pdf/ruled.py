"""Tables with borders. The borders say which cells are empty, merged or several lines tall."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple

from playa.pdftypes import Rect

from hafiz.readers.pdf.bidi import CELL_BORDER
from hafiz.readers.pdf.glyphs import Glyph
from hafiz.readers.pdf.lines import Line, lines
from hafiz.readers.tables import Cell, Row, is_figure

_NEAR = 3.5  # in points
_MOST_CROSSINGS = 20_000  # more is a chart or a map
_MOST_LINES = 30  # more in one cell is a column of a page with a frame


@dataclass
class Table:
    rows: list[Row]
    """From left to right. The cells have no text yet, only `lines`."""
    lines: dict[Cell, list[Line]]


class _Rule(NamedTuple):
    at: float
    start: float
    end: float


def lines_and_tables(glyphs: list[Glyph], rules: list[Rect]) -> Iterator[Line | Table]:
    """The page in the order in which it is drawn."""
    across = _joined(_Rule((t + b) / 2, a, z) for a, t, z, b in rules if z - a > b - t)
    down = _joined(_Rule((a + z) / 2, t, b) for a, t, z, b in rules if z - a <= b - t)
    tables: list[Table] = []
    owners: dict[int, int] = {}  # the number of the table that each glyph is in
    for net in _nets(across, down) if len(across) * len(down) < _MOST_CROSSINGS else ():
        table, inside = _table(*net, [glyph for glyph in glyphs if id(glyph) not in owners])
        if _is_believable(table):
            owners |= dict.fromkeys(map(id, inside), len(tables))
            tables.append(table)
    waiting = dict(enumerate(tables))
    for number, run in groupby(glyphs, key=lambda glyph: owners.get(id(glyph))):
        if number is None:
            yield from lines(run)
        elif number in waiting:
            yield waiting.pop(number)


def is_numeric(line: Line) -> bool:
    return is_figure(Cell("".join(line.seen)))


def _joined(rules: Iterable[_Rule]) -> list[_Rule]:
    """Whole lines, from borders that are drawn cell by cell and often twice."""
    tracks: list[list[_Rule]] = []
    for rule in sorted(rules):
        if not tracks or rule.at - tracks[-1][0].at > _NEAR:
            tracks.append([])
        tracks[-1].append(rule)
    whole: list[_Rule] = []
    for track in tracks:
        for n, rule in enumerate(sorted(track, key=lambda rule: rule.start)):
            if n and rule.start <= whole[-1].end + _NEAR:
                whole[-1] = whole[-1]._replace(end=max(whole[-1].end, rule.end))
            else:
                whole.append(rule._replace(at=track[0].at))
    return whole


def _nets(across: list[_Rule], down: list[_Rule]) -> list[tuple[set[_Rule], set[_Rule]]]:
    """The groups of lines that touch one another."""
    nets: list[tuple[set[_Rule], set[_Rule]]] = []
    for rule in across:
        rows = {rule}
        columns = {d for d in down if _covers(d, rule.at, rule.at) and _covers(rule, d.at, d.at)}
        for net in [net for net in nets if net[1] & columns]:
            nets.remove(net)
            rows, columns = rows | net[0], columns | net[1]
        if columns:
            nets.append((rows, columns))
    return nets


def _covers(rule: _Rule, start: float, end: float) -> bool:
    return rule.start - _NEAR <= start and end <= rule.end + _NEAR


def _edges(rules: set[_Rule], crossing: set[_Rule]) -> list[float]:
    """Where the rules are, and where the table ends if it has no outer border."""
    places = sorted({rule.at for rule in rules})
    first, last = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return [first] * (first < places[0] - _NEAR) + places + [last] * (last > places[-1] + _NEAR)


def _table(across: set[_Rule], down: set[_Rule], glyphs: list[Glyph]) -> tuple[Table, list[Glyph]]:
    xs, ys = _edges(down, across), _edges(across, down)
    rows: list[Row] = [[] for _ in ys[1:]]
    for r, c in product(range(len(ys) - 1), range(len(xs) - 1)):
        if c and not any(rule.at == xs[c] and _covers(rule, *ys[r : r + 2]) for rule in down):
            rows[r].append(rows[r][-1])
        elif r and not any(rule.at == ys[r] and _covers(rule, *xs[c : c + 2]) for rule in across):
            rows[r].append(rows[r - 1][c])
        else:
            rows[r].append(Cell())
    held: dict[Cell, list[Glyph]] = defaultdict(list)
    for glyph in glyphs:
        x, y = (glyph.left + glyph.right) / 2, glyph.baseline - glyph.size / 4
        if xs[0] < x < xs[-1] and ys[0] < y < ys[-1]:
            held[rows[bisect(ys, y) - 1][bisect(xs, x) - 1]].append(glyph)
    # Making lines changes the glyphs, which are needed again if this is no table after all.
    found = {cell: list(lines(map(copy, each))) for cell, each in held.items()}
    table = Table([row for row, _ in groupby(rows)], {c: each for c, each in found.items() if each})
    return table, [glyph for each in held.values() for glyph in each]


def _is_believable(table: Table) -> bool:
    """Whether it is a table, and not a frame, a chart's grid or a table with only some borders."""
    cells = list(table.lines.values())
    written = [{cell for cell in row if cell in table.lines} for row in table.rows]
    if not any(len(row) > 1 for row in written) or max(map(len, cells)) > _MOST_LINES:
        return False
    if len(cells) < len({cell for row in table.rows for cell in row}) / 5:
        return False
    gapped = sum(any(CELL_BORDER in line.seen for line in cell) for cell in cells)
    figures = (sum(map(is_numeric, cell)) for cell in cells)
    return gapped < len(cells) / 3 and (len(table.rows) > 4 or max(figures) < 2)
