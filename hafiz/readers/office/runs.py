"""What a Word paragraph says, as its reader sees it with tracked changes accepted."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from lxml.etree import _Element as Element

from hafiz.readers.equations import from_office, name
from hafiz.readers.inline import Role, Run, box
from hafiz.readers.office.package import Links, attribute, child, is_on, value
from hafiz.readers.symbols import LOST, family, is_private, spelt

UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"}

_SIGNS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_ROLES: dict[str | None, Role] = {"superscript": "raised", "subscript": "lowered"}
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+(?:"([^"]+)"|([^\s\\]\S*))(?:.*\\l\s+"([^"]+)")?', re.I)
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(0x[\da-f]{1,4}|\d{1,4})\b(?:.*\\f\s+"([^"]+)")?', re.I)


@dataclass
class Reading:
    """The reading of one paragraph."""

    settings: Callable[[Element], dict[str, Element]]
    """Finds a run's settings, whether it has them itself or from a style."""
    note: Callable[[str, str | None], str]
    """Finds the text of a "footnote" or an "endnote" by its id."""
    links: Links
    fields: list[str] = field(default_factory=list)
    """The instructions of the fields that have begun and not ended, such as HYPERLINK "…"."""

    def runs(self, parent: Element) -> Iterator[Run]:
        for element in parent:
            kind = name(element)
            if kind == "r":
                yield from self._run(element)
            elif kind in ("oMath", "oMathPara"):
                yield Run(from_office(element), is_struck=is_on(element.find(".//{*}strike")))
            elif kind == "sdt" and (tick := child(element, "sdtPr", "checkbox")) is not None:
                yield Run(box(is_on(tick, "checked")))
            elif kind == "hyperlink":
                link = _joined(
                    self.links.get(attribute(element, "id")), attribute(element, "anchor")
                )
                yield from (run._replace(link=link or run.link) for run in self.runs(element))
            elif kind == "fldSimple":
                self.fields.append(attribute(element, "instr") or "")
                yield from self.runs(element)
                yield self._end_field()
            elif kind not in UNSEEN and not is_prompt(element):
                yield from self.runs(element)

    def _run(self, run: Element) -> Iterator[Run]:
        setting = self.settings(run).get
        if is_on(setting("vanish")):
            return
        role = _ROLES.get(attribute(setting("vertAlign")), "text")
        is_struck = is_on(setting("strike")) or is_on(setting("dstrike"))
        for element in run:
            match kind := name(element):
                case "t" if (text := element.text) and not self._is_in_symbol():
                    text = spelt(_font(setting("rFonts"), text), text)
                    # Some raise a power by hand, in half points, instead of marking it.
                    lift = attribute(setting("position")) or ""
                    by_hand = lift.isdigit() and int(lift) >= 4 and len(text) < 5
                    yield Run(text, "raised" if by_hand else role, is_struck, self._link())
                case "sym":
                    sign = chr(int(attribute(element, "char") or "20", 16))
                    yield Run(
                        spelt(attribute(element, "font"), sign), role, is_struck, self._link()
                    )
                case "AlternateContent":  # an emoji, or else a drawing, which is read elsewhere
                    yield Run(element.findtext("{*}Fallback/{*}t", ""), role, is_struck)
                case "footnoteReference" | "endnoteReference":
                    note = self.note(kind.removesuffix("Reference"), attribute(element, "id"))
                    yield Run(note, "note")
                case "fldChar" if attribute(element, "fldCharType") == "end":
                    yield self._end_field()
                case "fldChar" if attribute(element, "fldCharType") != "separate":
                    self.fields.append("")
                    yield Run(_entry(child(element, "ffData")))
                case "instrText" if self.fields:
                    self.fields[-1] += element.text or ""
                case "ruby":
                    yield from self.runs(element)
                case _ if kind in _SIGNS:
                    yield Run(_SIGNS[kind], is_struck=is_struck, link=self._link())

    def _link(self) -> str:
        found = next(filter(None, map(_LINK_FIELD.match, self.fields[-3:])), None)
        return _joined(found[1] or found[2], found[3]).replace("\\\\", "\\") if found else ""

    def _is_in_symbol(self) -> bool:
        return bool(self.fields and _SYMBOL_FIELD.match(self.fields[-1]))

    def _end_field(self) -> Run:
        """A SYMBOL field names its sign in its instruction, and seldom stores it as text."""
        found = _SYMBOL_FIELD.match(self.fields.pop()) if self.fields else None
        if not found:
            return Run("")
        code = int(found[1], 10 if found[1].isdecimal() else 16)
        return Run(spelt(found[2], chr(code)) if code >= 0x20 else LOST)


def is_prompt(element: Element) -> bool:
    """A field that was left empty and shows "Click here to enter text"."""
    return is_on(element, "sdtPr", "showingPlcHdr")


def within(parent: Element, kind: str) -> Iterator[Element]:
    """The outermost elements of one kind, whatever content controls or drawings wrap them."""
    if next(parent.iter(f"{{*}}{kind}"), None) is not None:
        for element in parent:
            if name(element) == kind:
                yield element
            elif name(element) not in UNSEEN:
                yield from within(element, kind)


def _joined(address: str | None, anchor: str | None) -> str:
    """Word keeps what follows an address's "#" apart from it."""
    return f"{address}#{anchor}" if address and anchor else address or ""


def _font(fonts: Element | None, text: str) -> str | None:
    """A run names one font for ASCII and others for the rest."""
    if text.isascii():
        return attribute(fonts, "ascii")
    if any(map(is_private, text)):
        named = (attribute(fonts, key) for key in ("ascii", "hAnsi", "eastAsia", "cs"))
        return next(filter(family, named), None) if len(text.strip()) == 1 else _latin(fonts)
    return _latin(fonts)


def _latin(fonts: Element | None) -> str | None:
    return attribute(fonts, "hAnsi") or attribute(fonts, "ascii")


def _entry(field: Element | None) -> str:
    """The check boxes and drop-down lists of older forms keep their state outside the text."""
    if (tick := child(field, "checkBox")) is not None:
        return box(is_on(tick, "default" if child(tick, "checked") is None else "checked"))
    if (menu := child(field, "ddList")) is not None:
        chosen = int(value(menu, "result") or value(menu, "default") or 0)
        return "".join(attribute(e) or "" for e in menu.findall("{*}listEntry")[chosen:][:1])
    return ""
