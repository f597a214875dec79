"""One pass over what a page draws, within limits: a few kilobytes can ask for gigabytes."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import cast

from playa import Page
from playa.content import (
    ContentObject,
    GlyphObject,
    ImageObject,
    PathObject,
    TextObject,
    XObjectObject,
)
from playa.pdftypes import Point, Rect

from hafiz.readers.base import MAX_BYTES, Unreadable, too_large
from hafiz.readers.pdf.glyphs import INVISIBLE, Glyph, placed

MAX_PAGE_BYTES = 5_000_000
MAX_PAGE_GLYPHS = 100_000

_THIN = 3  # in points: a filled shape no thicker than this is a line
_DEEPEST = 20
_FORM_COST = 200  # in bytes: drawing even an empty form takes time


@dataclass
class Drawing:
    glyphs: list[Glyph] = field(default_factory=list)
    rules: list[Rect] = field(default_factory=list)
    """Straight lines across or down, as (left, top, right, bottom)."""
    pictured: float = 0
    """The share of the page that pictures cover."""
    curves: int = 0
    invisible: bool = False
    """Whether it has hidden text, as OCR leaves behind a picture."""
    size: int = 0
    """The bytes of its instructions."""


def check_packing(data: bytes) -> None:
    """Refuse a file with a huge compressed part, before the parser unpacks that part whole."""
    total = 0
    for start in re.finditer(rb"(?<!end)stream\r?\n", data):
        if b"/Image" in data[max(start.start() - 1000, 0) : start.start()].rpartition(b"obj")[2]:
            continue
        unpacker, size = zlib.decompressobj(), 0
        with suppress(zlib.error):  # packed in another way, or not at all
            for at in range(start.end(), len(data), 4096):
                size += len(unpacker.decompress(data[at : at + 4096]))
                if unpacker.eof or size > MAX_BYTES:
                    break
        total += size
        if size > MAX_BYTES or total > 4 * MAX_BYTES:
            raise too_large(MAX_BYTES // 10**6, "MB once unpacked")


def draw(page: Page) -> Drawing:
    drawing, drawn = Drawing(), list[GlyphObject]()
    _charge(drawing, sum(len(stream.buffer) for stream in page.streams))
    for each in _flatten(iter(page), drawing, ()):
        if isinstance(each, TextObject):
            drawing.invisible |= each.gstate.render_mode == INVISIBLE
            for glyph in cast(TextObject, each.finalize()):
                drawn.append(glyph)
                if len(drawn) > MAX_PAGE_GLYPHS:
                    raise too_large(MAX_PAGE_GLYPHS, "characters on one page")
        elif isinstance(each, ImageObject):
            left, top, right, bottom = each.bbox or (0, 0, 0, 0)
            drawing.pictured += (right - left) * (bottom - top) / (page.width * page.height or 1)
        elif isinstance(each, PathObject):
            curves = sum(segment.operator in "cvy" for segment in each.raw_segments)
            drawing.curves += curves
            drawing.rules += () if curves else _rules(each)
    drawing.glyphs = list(placed(drawn))
    return drawing


def _flatten(
    objects: Iterator[ContentObject], drawing: Drawing, within: tuple[int | None, ...]
) -> Iterator[ContentObject]:
    for each in objects:
        if not isinstance(each, XObjectObject):
            yield each
        elif each.stream.objid not in within and len(within) < _DEEPEST:
            _charge(drawing, len(each.buffer) + _FORM_COST)
            yield from _flatten(iter(each), drawing, (*within, each.stream.objid))


def _charge(drawing: Drawing, size: int) -> None:
    drawing.size += size
    if drawing.size > MAX_PAGE_BYTES:
        limit = MAX_PAGE_BYTES // 10**6
        raise Unreadable(f"too large: over {limit} MB of drawing on one page; leave that page out")


def _rules(path: PathObject) -> Iterator[Rect]:
    """A table's borders are lines, thin bars, or a frame made of one rectangle within another."""
    outlines: list[list[Point]] = []
    for segment in path.segments:
        if segment.operator == "m" or not outlines:
            outlines.append([])
        outlines[-1] += segment.points or outlines[-1][:1]
    for outline in filter(None, outlines):
        framed = path.stroke or (path.evenodd and len(outlines) == 2)
        for points in pairwise(outline) if framed else [outline]:
            xs, ys = zip(*points, strict=True)
            width, height = max(xs) - min(xs), max(ys) - min(ys)
            if min(width, height) <= _THIN < max(width, height):
                yield min(xs), min(ys), max(xs), max(ys)
