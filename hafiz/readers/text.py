"""Plain text and CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

import webencodings

from hafiz.readers import sheets
from hafiz.readers.base import MAX_CELLS, MAX_CHARACTERS, Content, Unreadable, too_large
from hafiz.readers.tables import Cell, one_line

_SEPARATORS = "\t;,|،؛"


def read_text(data: bytes) -> Content:
    return Content(decode(data))


def decode(data: bytes) -> str:
    """UTF-8, unless a byte order mark says otherwise. A guess would misread Arabic in silence."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        raise Unreadable("not UTF-8: save it as UTF-8 (in Excel, as CSV UTF-8)") from error
    if "\0" in text:
        raise Unreadable("not UTF-8 text: it holds NUL bytes; save it as UTF-8")
    return text


def read_csv(data: bytes) -> Content:
    """A paragraph for each row, each value beside its column's name, so that a row stands alone."""
    csv.field_size_limit(MAX_CHARACTERS)
    text = decode(data)
    if len(text) > MAX_CHARACTERS + MAX_CELLS:
        raise too_large(MAX_CHARACTERS, "characters")
    text = re.sub(r'\A"?sep=."?\W*?\n', "", text)  # Excel's hint
    separator = max(_SEPARATORS, key=lambda separator: _regularity(text, separator))
    rows = list(_rows(text, separator))
    if sum(len(row) > 1 for row in rows) < 2:
        return Content("\n\n".join(filter(None, text.splitlines())))  # a list, not a table
    return sheets.markdown([list(map(Cell, row)) for row in rows])


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    """The rows, with one empty row for each run of them."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = ([one_line(cell, may_wrap=True) for cell in row] for row in reader)
    for has_text, run in groupby(rows, key=any):
        yield from run if has_text else [[]]


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows this separator splits into one and the same number of cells."""
    widths = Counter(len(row) for row in islice(_rows(text, separator), 200) if len(row) > 1)
    return max(widths.values(), default=0)
