"""The elements that a browser draws a line through: an old price is not the price."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import cssselect
from lxml.etree import _Element as Element

_DECORATION = re.compile(r"text-decoration(?:-line)?\s*:([^;]*)", re.I)
_LINE = "line-through"
# A linked style sheet is not at hand, so its classes are known by their names alone.
_CLASS = re.compile(r"line-through|\bstrike-?(?:through|out)\b")
_MOST_SELECTORS = 500


def struck_elements(root: Element) -> set[Element]:
    """The struck elements and their descendants. Of two styles, the more specific one wins."""
    styles = {
        each: _LINE
        for each in root.iter()
        if each.tag in ("del", "s", "strike") or _CLASS.search(each.get("class", ""))
    }
    rules = sorted(_rules(root), key=lambda rule: rule[0].specificity())
    for selector, style in rules[-_MOST_SELECTORS:]:
        with suppress(cssselect.SelectorError):
            found = root.xpath(cssselect.HTMLTranslator().selector_to_xpath(selector))
            styles |= dict.fromkeys(cast(list[Element], found), style)
    for each in root.iterfind(".//*[@style]"):
        if own := _DECORATION.findall(each.get("style", "")):
            styles[each] = own[-1]
    struck: set[Element] = set()
    for each in root.iter():
        if _LINE in styles.get(each, "").lower() or each.getparent() in struck:
            struck.add(each)
    return struck


def _rules(root: Element) -> Iterator[tuple[cssselect.Selector, str]]:
    sheets = " ".join(style.text or "" for style in root.iter("style"))
    sheets = re.sub(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", "", sheets)
    for rule in sheets.split("}") if _LINE in sheets.lower() else ():
        opening, _, body = rule.rpartition("{")
        for style in _DECORATION.findall(body):
            with suppress(cssselect.SelectorError):
                selectors = cssselect.parse(re.split("[{;]", opening)[-1])
                yield from ((each, style) for each in selectors if not each.pseudo_element)
