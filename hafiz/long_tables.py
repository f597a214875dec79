"""Cuts a long Markdown table into short ones, so that every figure keeps its column and unit."""

import re
from collections.abc import Iterator
from itertools import chain, repeat, takewhile

_RULE = re.compile(r"\|?(?:\s*:?-+:?\s*\|)+(?:\s*:?-+:?)?")
_BAR = re.compile(r"(?<!\\)\|")
_MOST_GROWTH = 20  # or a huge header over tiny rows would fill the memory
_CAPTION_CHARS = 240
_NOTE_CHARS = 120
_NOTE_SIGNS = ("(", "*", "†", "_")


class TableCutter:
    """Cuts the tables of one document, a section or a page at a time."""

    def __init__(self, size: int, sentence_end: str) -> None:
        self._size = size
        self._starts = re.compile(rf"\n\s*|{sentence_end}")
        self._carried: dict[tuple[str, ...], str] = {}
        """The caption for a table that opens the next page, by its heading and column names."""

    def cut(self, text: str, heading: str) -> str:
        """`text` with each table as paragraphs that each have its caption and its header."""
        prose, tables = _find(text)
        carried, self._carried = self._carried, {(heading,): self._caption(prose[-1])[1]}
        if not tables:
            return text
        out, is_whole = [], len(text) <= self._size
        for n, table in enumerate(tables):
            before, caption = self._caption(prose[n])
            identity = (heading, *cells(table[0]))
            if not (n or prose[0]):
                caption = carried.get(identity) or carried.get((heading,), "")
            self._carried[identity] = caption
            if is_whole and (prose[n] or not caption):
                out += [prose[n], "\n".join(table)]
                continue
            note = _note(prose[n + 1], caption) if n + 1 == len(tables) else ""
            prose[n + 1] = prose[n + 1].removeprefix(note)
            room = self._size - len(caption) - len(note) - 2
            out += [before, *(f"{caption}\n{part}\n{note}".strip() for part in _cut(table, room))]
        return "\n\n".join(filter(None, (each.strip("\n") for each in [*out, prose[-1]])))

    def _caption(self, prose: str) -> tuple[str, str]:
        """What stays, and the last sentences before a table. They often give its unit."""
        tail = max(len(prose) - _CAPTION_CHARS, 0)
        found = self._starts.search(prose, tail) if tail else None
        start = found.end() if found else len(prose) if tail else 0
        return prose[:start].rstrip(), re.sub(r"\n\s*\n", "\n", prose[start:])


def _find(text: str) -> tuple[list[str], list[list[str]]]:
    """What stands before, between and after the tables, and the lines of each table."""
    lines, prose, tables, at = text.split("\n"), [list[str]()], [], 0
    while at < len(lines):
        if "|" in lines[at] and at + 1 < len(lines) and _RULE.fullmatch(lines[at + 1].strip()):
            following = (lines[n] for n in range(at, len(lines)))
            tables.append(list(takewhile(lambda line: "|" in line, following)))
            prose.append([])
            at += len(tables[-1])
        else:
            prose[-1].append(lines[at])
            at += 1
    return ["\n".join(each).strip("\n") for each in prose], tables


def _note(prose: str, caption: str) -> str:
    """A short line under a table, if it is marked as a note, ends the section or is its caption."""
    line = prose.partition("\n\n")[0]
    is_note = line.startswith(_NOTE_SIGNS) or line == prose or not caption
    return line if is_note and len(line) <= _NOTE_CHARS else ""


def cells(line: str) -> list[str]:
    """The cells of one row of a Markdown table."""
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.strip() for cell in _BAR.split(inner)]


def row(values: list[str]) -> str:
    """One row of a Markdown table."""
    return f"| {' | '.join(values)} |"


def _cut(table: list[str], size: int) -> list[str]:
    whole, parts = "\n".join(table), []
    if len(whole) <= size or len(table) == 2:
        return [whole]
    room = _MOST_GROWTH * len(whole)
    for part in _parts(table, size):
        parts.append(part)
        if (room := room - len(part)) < 0:
            return [whole]
    return parts


def _parts(table: list[str], size: int) -> Iterator[str]:
    names = cells(table[0])
    header = f"{row(names)}\n{row(['---'] * len(names))}"
    part, group = header, ""
    for values in map(cells, table[2:]):
        line = row(values)
        if part != header and len(part) + len(line) >= size:
            yield part
            fits = len(header) + len(group) + len(line) < size
            part = header + group if fits and any(values[1:]) else header
        if not any(values[1:]):  # a label for the rows below it
            group = f"\n{line}"
        if len(header) + len(line) < size:
            part += f"\n{line}"
        else:
            yield from record(names, values, size)
    if part != header:
        yield part


def record(names: list[str], values: list[str], size: int) -> Iterator[str]:
    """A row as `name: value` pairs, in parts of about `size` characters at most.

    Each part starts with the row's first cells, which say what the row is about.
    """
    pairs = zip(chain(names, repeat("")), values, strict=False)
    fields = [f"{name}: {value}" if name else value for name, value in pairs if value]
    leading = next((n for n in (2, 1) if len("; ".join(fields[:n])) <= size // 4), 0)
    part = key = fields[:leading]
    for field in fields[leading:]:
        if part != key and len("; ".join([*part, field])) > size:
            yield "; ".join(part)
            part = key
        part = [*part, field]
    yield "; ".join(part)
