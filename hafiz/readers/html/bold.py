"""Paragraphs in bold that serve as headings, as mail programs and page editors write them."""

import re
from itertools import islice

from lxml.etree import _Element as Element

from hafiz.readers.headings import LONGEST, Line, Look, levels

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = ("p", "div", "table", "ul", "ol", "dl", "pre", "blockquote", "details", *_HEADINGS)
_NEAR = 8  # how many of the enclosing elements may make a text bold
_WEIGHT = re.compile(r"font-weight:\s*(?:(bold|[6-9]00)|\w+)", re.I)


def mark_headings(main: Element) -> None:
    """Change each bold paragraph that serves as a heading into an <h1> to <h6>."""
    blocks, waiting = list[Element](), [main]
    while waiting:
        element = waiting.pop()
        holds_blocks = next(element.iterdescendants(*_BLOCKS), None) is not None
        if element.tag in _BLOCKS and not (holds_blocks and element.tag == "div"):
            blocks.append(element)
        elif holds_blocks:
            waiting += reversed(element)
    lines = {block: line for block in blocks if (line := _line(block)).text}
    for (block, line), level in zip(lines.items(), levels([*lines.values()], Look()), strict=True):
        if level and not line.level:
            block.tag = _HEADINGS[level - 1]


def _line(block: Element) -> Line:
    text = " ".join("".join(map(str, block.itertext())).split())
    if block.tag in _HEADINGS:
        return Line(text, level=_HEADINGS.index(str(block.tag)) + 1)
    if block.tag not in ("p", "div") or len(text) > LONGEST:
        return Line(text)
    holders = [each for each in block.iter() if (each.text or "").strip()]
    holders += (each for each in block.iter() if any((c.tail or "").strip() for c in each))
    return Line(text, Look(is_bold=all(map(_is_bold, holders))))


def _is_bold(element: Element) -> bool:
    for each in (element, *islice(element.iterancestors(), _NEAR)):
        if weight := _WEIGHT.search(each.get("style", "")):
            return bool(weight[1])
        if each.tag in ("b", "strong"):
            return True
    return False
