"""Question files as rows: JSON Lines, a JSON array, or a table saved from a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hafiz.client import Failure
from hafiz.json_faults import json_fault

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
_MAX_MEGABYTES = 50
_SPELLINGS = {
    "id": "id qid questionid",
    "question": "question questions query سؤال سوال السؤال پرسش",
    "answers": "answers answer expectedanswer referenceanswer reference groundtruth"
    " پاسخ جواب الجواب الإجابة الاجابة إجابة",
    "doc": "doc document source file filename سند منبع المستند المصدر",
    "evidence": "evidence شاهد الدليل",
}
_FIELDS = {word: field for field, words in _SPELLINGS.items() for word in words.split()}

Row = tuple[str, dict[str, Any]]
"""Where a row stands, for messages, and its values under our own field names."""


def read_text(path: Path, megabytes: int = _MAX_MEGABYTES) -> str:
    """The file's text, or a failure that says how to save it."""
    try:
        if path.stat().st_size > megabytes * 2**20:
            raise Failure(f"{path} is over the limit of {megabytes} MB.")
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise Failure(f"{path} is not UTF-8: save it as UTF-8 (in Excel, as CSV UTF-8).") from None
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise Failure(f"{path} is not UTF-8 text: it holds NUL bytes; save it as UTF-8.")
    return text


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parse JSON, naming the file's line when it is broken."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, cause = json_fault(error, text)
        raise Failure(f"{path}, line {first_line + line - 1}: not valid JSON: {cause}.") from None


def read_rows(path: Path) -> list[Row]:
    """Every row that has a value in a column we know."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise Failure(f"{path}: save the questions as JSON Lines (.jsonl) or CSV (.csv).")
    reader = _table_rows if suffix in (".csv", ".tsv") else _json_rows
    lines = io.StringIO(read_text(path), newline=None).readlines()
    rows = [(where, _named(pairs)) for where, pairs in reader(lines, path)]
    return [(where, row) for where, row in rows if any(row.values())]


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _named(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two columns for one field ("doc" and "source"), the earlier spelling above wins."""
    known = {_spelling(name): value for name, value in pairs}
    return {_FIELDS[name]: known[name] for name in reversed(_FIELDS) if name in known}


def _json_rows(lines: list[str], path: Path) -> Iterator[tuple[str, list[tuple[str, Any]]]]:
    if (text := "".join(lines)).lstrip().startswith("["):
        values = {f"item {n}": value for n, value in enumerate(parse_json(text, path), 1)}
    elif re.match(r"\s*\{\s*\n", text):  # one object over many lines, with the list inside it
        whole = parse_json(text, path)
        inner = (each for each in whole.values() if isinstance(each, list) and each)
        items = next((each for each in inner if isinstance(each[0], dict)), [whole])
        items = [whole] if "question" in whole else items
        values = {f"item {n}": value for n, value in enumerate(items, 1)}
    else:
        numbered = enumerate((line.strip() for line in lines), 1)
        values = {f"line {n}": parse_json(line, path, n) for n, line in numbered if line}
    for place, value in values.items():
        if not isinstance(value, dict):
            raise Failure(f'{path}, {place}: expected an object with "question" and "answers".')
        yield f"{path}, {place}", list(value.items())


def _table_rows(lines: list[str], path: Path) -> Iterator[tuple[str, list[tuple[str, Any]]]]:
    start, separator, header = _find_header(lines, path)
    # Without `strict`, one unclosed quotation mark would swallow the rows below it.
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            where, line = f"{path}, line {line}", start + reader.line_num + 1
            if any(cell.strip() for cell in cells[len(header) :]):
                raise Failure(f"{where}: too many cells. Quote text that holds {separator!r}.")
            cells += [""] * (len(header) - len(cells))
            yield where, [(name, cell.strip()) for name, cell in zip(header, cells, strict=False)]
    except csv.Error:
        cause = "a cell is far too long, or does not end where they do"
        raise Failure(f"{path}, line {line}: check the quotation marks: {cause}.") from None


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header is the first line that names both columns; it also shows the separator."""
    for number, line in enumerate(lines[:50], 1):
        for separator in ",;\t|،؛":
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            if {"question", "answers"} <= {_FIELDS.get(_spelling(cell)) for cell in cells}:
                return number, separator, cells
    raise Failure(f'{path}: found no header row with a "question" and an "answer" column.')
