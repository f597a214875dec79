"""Tables without borders, known by their columns. An empty cell is a gap under a column's name."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

from hafiz.readers.pdf.bidi import CELL_BORDER, leaning
from hafiz.readers.pdf.lines import Line
from hafiz.readers.pdf.ruled import Table, is_numeric
from hafiz.readers.tables import Cell

_ROW_STEP = 3.6  # in ems: lines further apart are not rows of one table
_MOST_COLUMNS = 60

Span = tuple[float, float]


def with_tables(page: list[Line | Table]) -> Iterator[Line | Table]:
    for is_text, group in groupby(page, key=lambda item: isinstance(item, Line)):
        items = list(group)
        yield from _find([i for i in items if isinstance(i, Line)]) if is_text else items


def _find(lines: list[Line]) -> Iterator[Line | Table]:
    at = 0
    while at < len(lines):
        run = _run(lines, at)
        # A line such as "Date: …   Ref: …" may stand just above the header.
        skips = (n for n in range(min(3, len(run))) if run[n].parts)
        skip, table = next(((n, t) for n in skips if (t := _table(run[n:]))), (len(run), None))
        yield from run[:skip]
        if table:
            yield table
        at += len(run)


def _run(lines: list[Line], start: int) -> list[Line]:
    """The lines from `start` that may be one table: those with gaps, and short ones among them."""
    run, end, steps = [lines[start]], 1, list[float]()
    fullest = run[0]
    for line in (lines[n] for n in range(start + 1, len(lines)) if fullest.parts):
        step = (line.baseline - max(each.baseline for each in run[-8:])) / (run[0].size or 1)
        reach = min(_ROW_STEP, max(2, 1.5 * max(steps))) if len(steps) > 2 else _ROW_STEP
        crosses = len(_under(line, [(part.left, part.right) for part in fullest.parts])) > 1
        if not -8 < step < reach or line.size > 1.08 * run[0].size or (crosses and not line.parts):
            break
        if len(steps) > 1 and line.parts and not _under(line, [(fullest.left, fullest.right)]):
            break  # another table
        # After the last full row, only the rest of a cell, or a cell beside it, still belongs.
        inner = line.left > fullest.left + line.size and line.right < fullest.right - line.size
        tight = step < 0.9 * max(steps, default=0) or (inner and step < 1.5)
        run.append(line)
        steps += [step] * (step > 0.5)
        fullest = max(fullest, line, key=lambda each: len(each.parts))
        if line.parts or (tight and end == len(run) - 1):
            end = len(run)
    return run[:end]


def _under(part: Line, columns: list[Span]) -> list[int]:
    return [n for n, (left, right) in enumerate(columns) if left < part.right and part.left < right]


def _columns(run: list[Line]) -> list[Span]:
    """The fullest rows set the columns, and the others widen them or add to them."""
    columns: list[Span] = []
    for line in sorted(run, key=lambda line: -len(line.parts)):
        for part in line.parts or [line]:
            if not (under := _under(part, columns)):
                columns = sorted([*columns, (part.left, part.right)])
            elif len(under) == 1:
                left, right = columns[under[0]]
                columns[under[0]] = min(left, part.left), max(right, part.right)
    return _with_names(columns, run)


def _with_names(columns: list[Span], run: list[Line]) -> list[Span]:
    """Join a column that has only a name to the nearest one that has only values.

    A centred name may stand beside its values, and not over them.
    """
    # The header ends where figures begin. Of several lines, its fullest names the columns.
    figures = (n for n, line in enumerate(run[:4]) if any(map(is_numeric, line.parts)))
    depth = next(figures, 1) or 1
    names = max(run[:depth], key=lambda line: len(line.parts)).parts
    named = {n for part in names for n in _under(part, columns)}
    places = (_under(part, columns) for line in run[depth:] for part in line.parts or [line])
    used = {under[0] for under in places if len(under) == 1}
    pairs = [n for n in range(len(columns) - 1) if {n, n + 1} & (named - used)]
    pairs = [n for n in pairs if {n, n + 1} & (used - named)]
    if not pairs:
        return columns
    # A name or a column that has only one possible partner goes first.
    n = min(
        pairs,
        key=lambda n: (n - 1 in pairs and n + 1 in pairs, columns[n + 1][0] - columns[n][1]),
    )
    return _with_names([*columns[:n], (columns[n][0], columns[n + 1][1]), *columns[n + 2 :]], run)


def _table(run: list[Line]) -> Table | None:
    gapped = [line for line in run if line.parts]
    if len(gapped) < 2 or max(len(line.parts) for line in gapped) > _MOST_COLUMNS:
        return None
    columns = _columns(run)
    places = [_under(part, columns) for line in run[1:] for part in line.parts or [line]]
    widest = max(len(_under(part, columns)) for part in run[0].parts)
    if sum(len(under) - 1 for under in places) > len(places) / 8 or widest > 4:
        return None  # the wide spaces of justified prose
    wide = any(CELL_BORDER in line.seen for line in run)
    if not wide and min(len(gapped), len(columns)) < 3:
        return None
    if len(columns) < 2 or _is_list(run[0], len(columns), len(gapped)):
        return None
    table = Table([], defaultdict(list))
    for parts in _rows(run, columns):
        row = [Cell() for _ in columns]
        for part in parts:
            first, *others = _under(part, columns) or [0]
            table.lines[row[first]].append(part)
            for column in others:
                row[column] = row[column] if row[column] in table.lines else row[first]
        table.rows.append(row)
    return table


def _is_list(first: Line, columns: int, rows: int) -> bool:
    """Numbered items, or labels with their values: the first line is then no header."""
    texts = ["".join(part.seen) for part in first.parts]
    if any(":" in (text[0], text[-1]) for text in texts):
        return True
    return columns == 2 and (rows < 3 or min(sum(leaning(text)) for text in texts) < 2)


def _rows(run: list[Line], columns: list[Span]) -> Iterator[list[Line]]:
    """Cells are drawn one by one, so a row ends where drawing goes back to an earlier column."""
    forward = sum(
        1 if line.parts[0].left < line.parts[-1].left else -1 for line in run if line.parts
    )
    parts = [(part, line) for line in run for part in line.parts or [line]]

    def place(part: Line) -> int:
        return (_under(part, columns) or [0])[0] * (1 if forward >= 0 else -1)

    row = [parts[0][0]]
    for (last, _), (part, line) in pairwise(parts):
        drop = (part.baseline - max(each.baseline for each in row)) / (part.size or 1)
        alone = all(
            abs(other.baseline - part.baseline) > 1 for other in line.parts if other != part
        )
        wraps = place(part) == place(last) and drop < 1.6 and alone
        if (drop > 0.9 and not wraps) or (drop > 0.3 and place(part) < place(last)):
            yield row
            row = []
        row.append(part)
    yield row
