"""What a workbook's cells show.

openpyxl refuses a whole file for one odd colour, border or print setting, and finds no sheets in
a Strict one. This reads only what bears on the text, so that nothing else can stand in its way.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from lxml.etree import _Element as Element
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601

from hafiz.readers import inline
from hafiz.readers.equations import name
from hafiz.readers.office.number_formats import shown
from hafiz.readers.office.package import attribute, child, is_on, parse, related, value
from hafiz.readers.symbols import spelt
from hafiz.readers.tables import Cell, one_line

Place = tuple[int, int]
"""A row and a column, counted from 1."""

_ROLES: dict[str | None, inline.Role] = {"superscript": "raised", "subscript": "lowered"}
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")  # as in "_x000D_", a carriage return
_LINK_FORMULA = re.compile(r'\s*HYPERLINK\(\s*"([^"]+)"\s*(?:\)|[,;]\s*(?:"([^"]*)"\s*\))?)', re.I)


class Sheet(NamedTuple):
    title: str
    path: str
    is_hidden: bool


class _Font(NamedTuple):
    face: str | None = None
    is_bold: bool = False
    is_struck: bool = False
    role: inline.Role = "text"


class _Style(NamedTuple):
    font: _Font = _Font()
    number_format: str = "General"


class Workbook:
    def __init__(self, parts: dict[str, bytes]) -> None:
        main = related(parts, "").get("officeDocument", "xl/workbook.xml")
        root, paths = parse(parts[main]), related(parts, main)
        self.sheets = [
            Sheet(
                each.get("name", ""),
                paths.get(attribute(each, "id") or "", ""),
                each.get("state", "visible") != "visible",
            )
            for each in root.iterfind("{*}sheets/{*}sheet")
        ]
        is_1904 = attribute(child(root, "workbookPr"), "date1904") in ("1", "true")
        self._epoch = MAC_EPOCH if is_1904 else WINDOWS_EPOCH
        strings = parse(parts.get(paths.get("sharedStrings", "xl/sharedStrings.xml")))
        self._strings = strings.findall("{*}si")
        styles = parse(parts.get(paths.get("styles", "xl/styles.xml")))
        self._styles = _styles(styles)
        self._striking = {
            str(n)
            for n, each in enumerate(styles.iterfind("{*}dxfs/{*}dxf"))
            if is_on(each, "font", "strike")
        }
        self.is_uncalculated = False
        """Whether `cells` has met a formula that has no saved result."""

    def cells(self, sheet: Element) -> Iterator[tuple[Place, Cell]]:
        """The cells that show something. A cell with no stated place follows the one before it."""
        for number, row in numbered_rows(sheet):
            column = 0
            for element in row.iterchildren("{*}c"):
                stated = element.get("r")
                place = coordinate_to_tuple(stated) if stated else (number, column + 1)
                column = place[1]
                if len(element) and (cell := self._cell(element)).text:
                    yield place, cell

    def strikes_by_rule(self, sheet: Element) -> bool:
        return any(rule.get("dxfId") in self._striking for rule in sheet.iter("{*}cfRule"))

    def _cell(self, element: Element) -> Cell:
        font, code = self._styles.get(element.get("s", "0")) or _Style()
        kind, parts = element.get("t", "n"), {name(each): each for each in element}
        stored = parts["v"].text or "" if "v" in parts else ""
        link = _LINK_FORMULA.match(parts["f"].text or "") if "f" in parts else None
        if link and not stored:
            kind, stored = "str", link[2] or link[1]
        self.is_uncalculated |= "f" in parts and not stored and kind != "str"
        string = self._strings[int(stored)] if kind == "s" and stored else parts.get("is")
        if string is None:
            runs = [_run(shown(self._value(stored, kind, code), code), font)]
        elif len(string) == 1 and name(string[0]) == "t":
            runs = [_run(shown(string[0].text, code), font)]
        else:
            runs = list(_runs(string, font))
        is_plain = len(runs) == 1 and not runs[0].is_struck and runs[0].role == "text"
        text = one_line(runs[0].text if is_plain else inline.join(runs), may_wrap=True)
        return Cell(text, is_bold=font.is_bold, link=link[1] if link else "")

    def _value(self, stored: str, kind: str, code: str) -> object:
        """What cannot be understood as its kind is kept as it is written."""
        with suppress(ValueError, OverflowError):
            if kind == "b" and stored:
                return stored not in ("0", "false")
            if kind == "d":
                return from_ISO8601(stored)
            if kind == "n":
                number = int(stored) if stored.lstrip("-").isdecimal() else float(stored)
                is_date, is_duration = _is_time(code)
                return from_excel(number, self._epoch, is_duration) if is_date else number
        return stored or None


def numbered_rows(sheet: Element) -> Iterator[tuple[int, Element]]:
    number = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        number = int(float(row.get("r") or number + 1))
        yield number, row


@lru_cache(maxsize=256)
def _is_time(code: str) -> tuple[bool, bool]:
    return is_date_format(code), is_timedelta_format(code)


def _styles(root: Element) -> dict[str, _Style]:
    fonts = {str(n): _font(each) for n, each in enumerate(root.iterfind("{*}fonts//{*}font"))}
    codes = {str(key): code for key, code in BUILTIN_FORMATS.items()}
    for each in root.iterfind("{*}numFmts/{*}numFmt"):
        codes[each.get("numFmtId", "")] = each.get("formatCode", "General")
    return {
        str(n): _Style(
            fonts.get(each.get("fontId", "0"), _Font()),
            codes.get(each.get("numFmtId", "0"), "General"),
        )
        for n, each in enumerate(root.iterfind("{*}cellXfs//{*}xf"))
    }


def _font(font: Element) -> _Font:
    face = value(font, "name") or value(font, "rFont")
    role = _ROLES.get(value(font, "vertAlign"), "text") if name(font) == "rPr" else "text"
    return _Font(face, is_on(font, "b"), is_on(font, "strike"), role)


def _runs(string: Element, font: _Font) -> Iterator[inline.Run]:
    """A run with a font of its own takes nothing from the cell's."""
    for each in string.iterchildren("{*}t", "{*}r"):
        own = child(each, "rPr")
        text = each.text if name(each) == "t" else each.findtext("{*}t")
        yield _run(text or "", font if own is None else _font(own))


def _run(text: str, font: _Font) -> inline.Run:
    text = _ESCAPED.sub(lambda code: chr(int(code[1], 16)), text)
    return inline.Run(spelt(font.face, text), font.role, font.is_struck)
