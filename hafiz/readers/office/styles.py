"""How a Word paragraph is set, whether it says so itself or through its styles."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, takewhile

from lxml.etree import _Element as Element

from hafiz.readers.equations import name
from hafiz.readers.headings import Look, is_capitals
from hafiz.readers.office.package import attribute, child, is_on, value
from hafiz.readers.office.runs import within

_ARABIC = re.compile("[\u0590-\u08ff]")
_SAMPLE = 100  # paragraphs: enough to tell how ordinary text looks
_DEFAULT_SIZE = 10.0


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {attribute(each, "styleId"): each for each in root.findall("{*}style")}
        self._defaults = _run_settings(child(root, "docDefaults", "rPrDefault"))
        self._looks: dict[tuple[object, ...], Look] = {}
        self._inherited: dict[tuple[str | None, ...], dict[str, Element]] = {}
        self._usual = next(
            (
                key
                for key, each in self._styles.items()
                if attribute(each, "type") == "paragraph" and attribute(each, "default") == "1"
            ),
            None,
        )

    def name(self, style: str | None) -> str:
        return (value(self._styles.get(style), "name") or style or "").lower()

    def of_paragraph(self, paragraph: Element, style: str | None, *path: str) -> str | None:
        """One setting: the paragraph's own, or else that of its style."""
        found = (child(each, "pPr", *path) for each in chain([paragraph], self._chain(style)))
        return next((attribute(each) for each in found if each is not None), None)

    def of_run(self, run: Element, style: str | None) -> dict[str, Element]:
        """A run's settings by name: its own, its style's, and those of its paragraph's `style`."""
        own = _run_settings(run)
        styles = (attribute(own.get("rStyle")), style)
        if styles not in self._inherited:
            nearest_last = reversed([each for key in styles for each in self._chain(key)])
            self._inherited[styles] = {
                key: setting
                for each in nearest_last
                for key, setting in _run_settings(each).items()
            }
        return self._inherited[styles] | own

    def _chain(self, style: str | None) -> Iterator[Element]:
        """A style, and those that it is based on."""
        for _ in range(20):  # they may form a ring
            if style is None or style not in self._styles:
                return
            yield self._styles[style]
            style = value(self._styles[style], "basedOn")

    def look(self, paragraph: Element, text: str) -> Look:
        """What the runs with words have in common. A typed clause number may be set otherwise."""
        style = value(paragraph, "pPr", "pStyle") or self._usual
        looks = [self._look(run, words, style) for run, words in _worded(paragraph)] or [Look()]
        return Look(
            min(look.size for look in looks),
            self.of_paragraph(paragraph, style, "jc") == "center",
            is_capitals(text) or all(look.is_capitals for look in looks),
            all(look.is_bold for look in looks),
            all(look.is_underlined for look in looks),
        )

    def body(self, document: Element) -> Look:
        """The look of most of the text."""
        paragraphs = list(document.iter("{*}p"))
        looks: Counter[Look] = Counter()
        for paragraph in paragraphs[:: len(paragraphs) // _SAMPLE + 1]:
            style = value(paragraph, "pPr", "pStyle") or self._usual
            for run, words in _worded(paragraph):
                look = self._look(run, words, style)
                looks[look._replace(is_capitals=look.is_capitals or words.isupper())] += len(words)
        # Where headings are long and the text under them is short, the plainest look is the body's.
        common = [look for look, count in looks.items() if count >= looks.total() / 4]
        return min(common or looks, default=Look())

    def lead(self, paragraph: Element) -> str:
        """The words in bold that a paragraph begins with."""
        style = value(paragraph, "pPr", "pStyle") or self._usual
        texts = ((run, run.findtext("{*}t", "")) for run in within(paragraph, "r"))
        bold = takewhile(lambda each: not each[1] or self._look(*each, style).is_bold, texts)
        return "".join(text for _, text in bold).strip()

    def _look(self, run: Element, words: str, style: str | None) -> Look:
        """A run's look. It is cached, as most runs are set like an earlier one."""
        is_arabic = bool(_ARABIC.search(words))
        is_link = next(run.iterancestors("{*}hyperlink"), None) is not None
        own = tuple((each.tag, *each.values()) for each in run.iterfind("{*}rPr/*"))
        if (key := (own, style, is_arabic, is_link)) not in self._looks:
            self._looks[key] = self._resolved(run, style, is_arabic, is_link)
        return self._looks[key]

    def _resolved(self, run: Element, style: str | None, is_arabic: bool, is_link: bool) -> Look:
        setting = (self._defaults | self.of_run(run, style)).get
        # Arabic script has a size and a weight of its own, which not every program sets.
        sizes = [attribute(setting("sz")), attribute(setting("szCs")) if is_arabic else None]
        is_link |= "link" in self.name(value(run, "rPr", "rStyle"))
        return Look(
            max((_points(size) for size in sizes if size), default=_DEFAULT_SIZE),
            is_capitals=is_on(setting("caps")) or is_on(setting("smallCaps")),
            is_bold=is_on(setting("b")) or (is_arabic and is_on(setting("bCs"))),
            is_underlined=attribute(setting("u")) not in (None, "none") and not is_link,
        )


def _run_settings(holder: Element | None) -> dict[str, Element]:
    settings = child(holder, "rPr")
    return {} if settings is None else {name(each): each for each in settings}


def _worded(paragraph: Element) -> list[tuple[Element, str]]:
    """The runs that have letters, but not those of a text box within the paragraph."""
    texts = ((run, run.findtext("{*}t", "")) for run in within(paragraph, "r"))
    return [(run, text) for run, text in texts if any(map(str.isalpha, text))]


def _points(size: str) -> float:
    """Sizes are in half points, but a Strict file may write "12pt"."""
    number = re.match(r"\d+(?:\.\d+)?", size)
    return float(number[0]) / (1 if size.endswith("pt") else 2) if number else _DEFAULT_SIZE
