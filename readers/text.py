"""Markdown, plain text and CSV."""

import csv
import io
from collections import Counter
from itertools import islice, zip_longest

from bs4.dammit import EncodingDetector

from readers.base import MAX_CHARACTERS, Content, Unreadable

_SEPARATORS = "\t;,|،؛"


def read_text(data: bytes) -> Content:
    return Content(decode(data))


def decode(data: bytes, declared: str | None = None) -> str:
    """UTF-8, unless the file itself says otherwise. A guess would misread Arabic in silence."""
    body, marked = EncodingDetector.strip_byte_order_mark(data)
    try:
        text = body.decode(marked or declared or "utf-8")
    except UnicodeDecodeError as error:
        raise Unreadable("not UTF-8: save it as UTF-8 (in Excel, as CSV UTF-8)") from error
    if "\0" in text:
        raise Unreadable("not UTF-8 text: it holds NUL bytes; save it as UTF-8")
    return text


def read_csv(data: bytes) -> Content:
    """A paragraph for each row, each value beside its column's name, so that a row stands alone."""
    csv.field_size_limit(MAX_CHARACTERS)
    text = decode(data)
    separator = max(_SEPARATORS, key=lambda separator: _regularity(text, separator))
    rows = [row for row in _rows(text, separator) if not row[0].startswith("sep=")]
    # The header is the first row that is more than half full. Those above it are titles.
    filled = [sum(map(bool, row)) for row in rows[:20]]
    start = next((n for n, count in enumerate(filled) if count > max(2, *filled) / 2), len(rows))
    if start >= len(rows) - 1:
        return Content("\n\n".join(filter(None, text.splitlines())))  # a list, not a table
    title = ["# " + " ".join(filter(None, row)).lstrip("# ") for row in rows[:start]]
    return Content("\n\n".join(title + [_record(rows[start], row) for row in rows[start + 1 :]]))


def _rows(text: str, separator: str, limit: int | None = None) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = ([" ".join(cell.split()) for cell in row] for row in reader)
    return list(islice(filter(any, rows), limit))


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows this separator splits into one and the same number of cells."""
    widths = Counter(len(row) for row in _rows(text, separator, 100) if len(row) > 1)
    return max(widths.values(), default=0)


def _record(header: list[str], row: list[str]) -> str:
    cells = zip_longest(header, row, fillvalue="")
    return "; ".join(f"{name}: {value}" if name else value for name, value in cells if value)
