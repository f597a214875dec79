"""The order in which to read a slide: row by row, but a column with a head from top to bottom."""

from collections.abc import Iterator
from typing import NamedTuple

from hafiz.readers import inline, tables

_SAME_ROW = 300_000  # a third of an inch
_SHORT = 100  # characters
_MOST_BOXES = 300  # more is a map or a chart


class Box(NamedTuple):
    text: str
    left: float
    top: float
    right: float
    bottom: float
    look: tuple[object, ...]
    """The same for boxes that are set alike."""

    @property
    def is_line(self) -> bool:
        return len(self.text) <= _SHORT and "\n" not in self.text

    def overlap(self, other: "Box") -> float:
        return min(self.right, other.right) - max(self.left, other.left)

    def shares_column(self, other: "Box") -> bool:
        return self.overlap(other) > min(self.right - self.left, other.right - other.left) / 3

    def shares_row(self, other: "Box") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        shorter = min(self.bottom - self.top, other.bottom - other.top)
        return abs(self.top - other.top) <= _SAME_ROW or shared > shorter / 2


Row = list[Box]


def in_order(boxes: list[Box], right_to_left: bool, resume: str = "") -> Iterator[str]:
    """The boxes' texts in reading order.

    If `resume` is given, each column's head becomes a subheading. `resume` is the slide's own
    heading, which is repeated after a column to end its section.
    """
    if len(boxes) > _MOST_BOXES:
        yield from (box.text for box in sorted(boxes, key=lambda box: box.top))
        return
    rows = [_across(row, boxes, right_to_left) for row in _rows(boxes)]
    while rows:
        heads, *below = block = _block(rows)
        columns = [[box for row in below for box in row if box.shares_column(h)] for h in heads]
        if _is_grid(block):
            yield _table(block, right_to_left)
        elif _are_heads(heads, columns):
            for head, column in zip(heads, columns, strict=True):
                yield from _column(head, column, resume)
            yield from (
                b.text for row in below for b in row if not any(map(b.shares_column, heads))
            )
        else:
            block = [heads]
            yield from (box.text for box in heads)
        rows = rows[len(block) :]


def _column(head: Box, column: list[Box], resume: str) -> list[str]:
    title, texts = head.text.removeprefix("- "), [box.text for box in column]
    if not texts:
        return [head.text]
    return [inline.heading(2, title), *texts, resume] if resume else [title, *texts]


def is_one_row(boxes: list[Box]) -> bool:
    return len(boxes) <= _MOST_BOXES and len(_rows(boxes)) == 1


def _rows(boxes: list[Box]) -> list[Row]:
    rows: list[Row] = []
    for box in sorted(boxes, key=lambda box: box.top):
        row = rows[-1] if rows else []
        if row and box.shares_row(row[0]) and not any(map(box.shares_column, row)):
            row.append(box)
        else:
            rows.append([box])
    return rows


def _across(row: Row, drawn: list[Box], right_to_left: bool) -> Row:
    across = sorted(row, key=lambda box: box.left, reverse=right_to_left)
    # Steps in a row are drawn in the order in which they are meant, whichever way they run.
    is_backwards = right_to_left and sorted(row, key=drawn.index) == across[::-1]
    return across[::-1] if is_backwards else across


def _block(rows: list[Row]) -> list[Row]:
    """The first row, and those below it that keep to its columns, up to the next row of heads."""
    heads = rows[0]
    if len(heads) < 2:
        return [heads]
    for end, row in enumerate(rows[1:], 1):
        spans = [sum(map(box.shares_column, heads)) for box in row]
        if max(spans) != 1:
            return rows[:end]
        if end > 1 and _are_alike(heads, row) and not _are_alike(heads, rows[end - 1]):
            return rows[:end]
    return rows


def _are_alike(heads: Row, row: Row) -> bool:
    pairs = ((head, box) for head in heads for box in row if box.shares_column(head))
    return not any(_leads(head, box) for head, box in pairs)


def _leads(head: Box, box: Box) -> bool:
    """Whether a box is set as what stands under a head, and not as one more of its kind."""
    is_taller = box.bottom - box.top > 1.5 * (head.bottom - head.top)
    return head.look != box.look or not box.is_line or is_taller


def _are_heads(heads: Row, columns: list[list[Box]]) -> bool:
    """Whether each box of a row heads the column under it. Labels down one side do not."""
    headed = [(head, column[0]) for head, column in zip(heads, columns, strict=True) if column]
    if not headed or not all(_is_short(head) for head, _ in headed):
        return False
    if len(headed) == 1 and headed[0][1].top - headed[0][0].bottom > 3 * _SAME_ROW:
        return False
    leading = [_leads(head, box) for head, box in headed]
    widths = [head.right - head.left for head in heads]
    if len({head.look for head in heads}) == 1 and max(widths) < 1.25 * min(widths):
        return leading[0] or sum(leading) > 1  # a column with one point looks like its head
    return all(head.look != box.look or not box.is_line for head, box in headed)


def _is_short(head: Box) -> bool:
    return len(head.text) <= _SHORT and head.text.count("\n") < 2 and "\n-" not in head.text


def _is_grid(block: list[Row]) -> bool:
    """Whether the boxes are single lines in rows and columns, and so best written as a table."""
    if len(block) < 2 or len(block[1]) < 2 or not all(b.is_line for row in block for b in row):
        return False
    return len(block) > 2 or _are_alike(*block)


def _table(block: list[Row], right_to_left: bool) -> str:
    columns: list[Box] = []
    for box in (box for row in block for box in row):
        if not any(map(box.shares_column, columns)):
            columns.append(box)
    columns.sort(key=lambda box: box.left, reverse=right_to_left)
    cells = [[list[str]() for _ in columns] for _ in block]
    for row, texts in zip(block, cells, strict=True):
        for box in row:
            place = max(range(len(columns)), key=lambda n: box.overlap(columns[n]))
            texts[place].append(box.text)
    return tables.markdown([[tables.Cell("\n".join(cell)) for cell in row] for row in cells])
