"""PowerPoint decks. Each slide is a page, under a heading that gives its number and title."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pptx
from lxml.etree import _Element as Element
from pptx.shapes.group import GroupShape

from hafiz.readers import inline, tables
from hafiz.readers.base import MAX_PAGES, Content, listed, too_large, warning
from hafiz.readers.office.arrangement import Box, in_order, is_one_row
from hafiz.readers.office.drawings import chart, diagram, text_of
from hafiz.readers.office.package import (
    Links,
    as_transitional,
    attribute,
    child,
    is_strict,
    left_out,
    parse,
    unpack,
)
from hafiz.readers.symbols import LOST
from hafiz.readers.tables import Cell
from hafiz.splitting import PASSAGE_CHARS
from store_config.text import language

_REPEATED = ("sldNum", "dt", "ftr", "hdr", "sldImg")
_LONGEST_TITLE = 150


def read_pptx(data: bytes) -> Content:
    """Hidden slides are left out, since their author chose not to show them."""
    parts = unpack(data, ".pptx")
    missed = left_out(parts)
    slides = pptx.Presentation(
        io.BytesIO(as_transitional(parts) if is_strict(parts) else data)
    ).slides
    if len(slides) > MAX_PAGES:
        raise too_large(MAX_PAGES, "slides")
    numbered = list(enumerate(slides, 1))
    hidden = [n for n, slide in numbered if slide.element.get("show") in ("0", "false")]
    text = "\f".join("" if n in hidden else _slide(n, slide) for n, slide in numbered)
    missed["sign"] = text.count(LOST)
    unshown = f"hidden {listed('slide', hidden)} not read" if hidden else ""
    return Content(text, warning(missed, unshown))


def _slide(number: int, slide: Any) -> str:
    # A shape with an equation in it is wrapped together with a picture of itself.
    for wrapper in slide.element.findall(".//{*}spTree//{*}AlternateContent"):
        for shape in wrapper.findall("{*}Choice/*"):
            wrapper.addprevious(shape)
        wrapper.getparent().remove(wrapper)
    title = slide.shapes.title
    words = "" if title is None else " ".join(text_of(title.element, _links(slide)).split())
    rtl = language("".join(slide.element.itertext())) != "en"
    boxes = list(_boxes([shape for shape in slide.shapes if shape != title], _links(slide), rtl))
    words, lead = ("", words) if len(words) > _LONGEST_TITLE else (words, "")
    heading = inline.heading(1, f"Slide {number}: {words}".rstrip(": "))
    # A slide that needs several passages has its columns as sections, so each keeps its head.
    is_long = sum(len(box.text) + 2 for box in boxes) > PASSAGE_CHARS
    resume = heading.partition("\n")[0] if is_long else ""
    body = [lead, *in_order(boxes, rtl, resume)]
    if slide.has_notes_slide:
        notes = _boxes(list(slide.notes_slide.shapes), _links(slide.notes_slide), rtl)
        body += (f"Notes: {text}" for text in in_order(list(notes), rtl))
    # The slide's heading comes again only where text follows that belongs to no column.
    texts = [
        text
        for text, after in pairwise([*body, "## "])
        if not (text == resume and after.startswith("## "))
    ]
    return "\n\n".join(filter(None, [heading, *texts])) if words or any(body) else ""


def _links(slide: Any) -> Links:
    related = slide.part.rels.items()
    return {key: each.target_ref for key, each in related if each.reltype.endswith("/hyperlink")}


def _boxes(shapes: list[Any], links: Links, right_to_left: bool) -> Iterator[Box]:
    """The shapes that say something, in the order in which they are drawn."""
    for shape in shapes:
        if isinstance(shape, GroupShape):
            members = list(_boxes(list(shape.shapes), links, right_to_left))
            if is_one_row(members):  # perhaps the heads of columns that lie outside the group
                yield from (_ungrouped(box, shape.element) for box in members)
            elif members:
                yield _box(shape, "\n\n".join(in_order(members, right_to_left)))
        elif _placeholder(shape.element) not in _REPEATED and (text := _text(shape, links)):
            yield _box(shape, text)


def _box(shape: Any, text: str) -> Box:
    element = shape.element
    run = child(element.find(".//{*}r"), "rPr")
    usual = child(element.find(".//{*}p"), "pPr", "defRPr")
    settings = (attribute(run, key) or attribute(usual, key) or "0" for key in ("b", "sz", "u"))
    look = (*settings, _placeholder(element), child(element, "spPr", "solidFill") is not None)
    left, top = shape.left or 0, shape.top or 0
    return Box(text, left, top, left + (shape.width or 0), top + (shape.height or 0), look)


def _ungrouped(box: Box, group: Element) -> Box:
    """A group's member in the slide's coordinates. A group has a scale of its own."""

    def outside(place: float, axis: str) -> float:
        start, length, inner_start, inner_length = (
            int(attribute(child(group, "grpSpPr", "xfrm", tag), key) or 0)
            for tag, key in (
                ("off", axis),
                ("ext", f"c{axis}"),
                ("chOff", axis),
                ("chExt", f"c{axis}"),
            )
        )
        return start + (place - inner_start) * (length / inner_length if inner_length else 1)

    across = (outside(box.left, "x"), outside(box.right, "x"))
    down = (outside(box.top, "y"), outside(box.bottom, "y"))
    return Box(box.text, across[0], down[0], across[1], down[1], box.look)


def _placeholder(shape: Element) -> str | None:
    return attribute(shape.find("*/{*}nvPr/{*}ph"), "type")


def _text(shape: Any, links: Links) -> str:
    if (table := shape.element.find(".//{*}tbl")) is not None:
        rows = ((_cell(c, links) for c in row.findall("{*}tc")) for row in table.findall("{*}tr"))
        return tables.markdown(tables.grid(list(filter(None, row)) for row in rows))
    if getattr(shape, "has_chart", False):
        return chart(parse(shape.chart_part.blob))
    if key := attribute(shape.element.find(".//{*}relIds"), "dm"):
        return diagram(parse(shape.part.related_part(key).blob))
    return text_of(shape.element, links)


def _cell(cell: Element, links: Links) -> Cell | None:
    if {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}:
        return None
    return Cell(text_of(cell, links), int(cell.get("rowSpan", 1)), int(cell.get("gridSpan", 1)))
