"""The numbers that Word shows before clauses and headings. The file holds only how to count."""

import re

from lxml.etree import _Element as Element

from hafiz.readers.inline import lettered, roman
from hafiz.readers.office.package import attribute, child, is_on, value
from hafiz.readers.symbols import MARKS, spelt

_ALPHABETS = {
    "arabicAlpha": "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "arabicAbjad": "أبجدهوزحطيكلمنسعفصقرشتثخذضظغ",
}
_WORDS = {
    "cardinalText": "One Two Three Four Five Six Seven Eight Nine Ten Eleven Twelve",
    "ordinalText": "First Second Third Fourth Fifth Sixth Seventh Eighth Ninth Tenth",
}


class Numbering:
    """Counts a document's numbered paragraphs, which must be given to `next` in order."""

    def __init__(self, root: Element) -> None:
        schemes = {
            attribute(each, "abstractNumId"): each for each in root.findall("{*}abstractNum")
        }
        styled = {value(each, "styleLink"): each for each in schemes.values()}
        self._schemes: dict[str | None, Element] = {}
        self._levels: dict[str | None, dict[int, Element]] = {}
        self._restarts: dict[tuple[str | None, int], int] = {}
        # Lists that share a scheme count on from one another.
        self._counts: dict[Element, dict[int, int]] = {}
        for entry in root.findall("{*}num"):
            key, scheme = attribute(entry, "numId"), schemes.get(value(entry, "abstractNumId"))
            if scheme is None:
                continue
            self._schemes[key] = scheme = styled.get(value(scheme, "numStyleLink") or "", scheme)
            levels = [*scheme.iter("{*}lvl"), *entry.iter("{*}lvl")]
            self._levels[key] = {int(attribute(each, "ilvl") or 0): each for each in levels}
            for override in entry.findall("{*}lvlOverride"):
                if start := value(override, "startOverride"):
                    self._restarts[key, int(attribute(override, "ilvl") or 0)] = int(start)

    def depth_of(self, key: str | None, style: str | None) -> int:
        """The level that a list ties to a paragraph style."""
        levels = self._levels.get(key, {}).items()
        return next((n for n, level in levels if style and value(level, "pStyle") == style), 0)

    def next(self, key: str | None, depth: int) -> str:
        """The label of the next paragraph at this depth of this list: "2.1", "(b)" or "-"."""
        levels = self._levels.get(key, {})
        if depth not in levels:
            return ""
        counts = self._counts.setdefault(self._schemes[key], {})
        for above in range(depth):
            counts.setdefault(above, _start(levels.get(above)))
        following = counts[depth] + 1 if depth in counts else _start(levels[depth])
        counts[depth] = self._restarts.pop((key, depth), following)
        for below in [n for n in counts if n > depth]:
            if depth < int(value(levels.get(below), "lvlRestart") or below):
                del counts[below]

        level = levels[depth]
        pattern = (value(level, "lvlText") or "")[:100]
        if _style(level) == "bullet":
            sign = spelt(attribute(child(level, "rPr", "rFonts"), "ascii"), pattern)
            return sign if sign in MARKS else "-"

        def spell(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            style = "decimal" if is_on(level, "isLgl") else _style(levels.get(at))
            return numeral(counts.get(at, 1), style)

        return re.sub(r"%(\d)", spell, pattern).strip()


def numeral(number: int, style: str) -> str:
    """A number in one of Word's styles. One that we do not know is written in digits."""
    if style in _ALPHABETS:
        return lettered(number, _ALPHABETS[style])
    if 0 < number <= len(words := _WORDS.get(style, "").split()):
        return words[number - 1]
    if style.endswith(("Letter", "Roman")):
        text = lettered(number) if style.endswith("Letter") else roman(number)
        return text.upper() if style.startswith("upper") else text
    if style == "ordinal":
        endings = {1: "st", 2: "nd", 3: "rd"} if number // 10 % 10 != 1 else {}
        return f"{number}{endings.get(number % 10, 'th')}"
    return {"none": "", "bullet": "", "decimalZero": f"{number:02}"}.get(style, str(number))


def _start(level: Element | None) -> int:
    return int(value(level, "start") or 1)


def _style(level: Element | None) -> str:
    return attribute(None if level is None else level.find(".//{*}numFmt")) or "decimal"
