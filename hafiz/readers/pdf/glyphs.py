"""What is drawn on a page, and where.

Libraries that hand back a page as one string have already guessed at the order of its letters, and
each guesses wrong for some producer of Arabic PDFs. A glyph and its position need no guess.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

from playa import resolve
from playa.content import GlyphObject, GraphicState, MarkedContent
from playa.font import CIDFont, Font, SimpleFont
from playa.utils import decode_text

from hafiz.readers.pdf.bidi import leaning
from hafiz.readers.symbols import LOST, family, is_private, spelt

_SLANT = 3  # degrees: a page that was scanned askew has less
_PALE = 0.65  # from black, 0, to white, 1
INVISIBLE = 3
"""The way of drawing text that OCR uses, to lay it over a picture."""
_BOLD = re.compile(r"bold|black|heavy|demi|-medi$|cmbx|sfbx", re.I)
_PRESENTATION_FORM = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")
_LAYOUT_CONTROL = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")


@dataclass(slots=True)
class Glyph:
    """One shape. A ligature's `text` has several letters, already in reading order."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_struck: bool = False
    is_bold: bool = False
    is_upright: bool = True
    is_pale: bool = False
    is_overlay: bool = False
    """Whether it is slanted, or the file calls it a watermark."""

    @property
    def is_mark(self) -> bool:
        """Whether it sits on a letter, as a vowel sign does, and takes no room of its own."""
        if not self.text:
            return self.left == self.right
        return all(map(unicodedata.combining, self.text))


def placed(drawn: list[GlyphObject]) -> Iterator[Glyph]:
    """The parser's glyphs as `Glyph`s, each with its text and position."""
    unnamed = _unnamed(drawn)
    for _, group in groupby(drawn, key=_cluster):
        cluster = list(group)
        shapes = [_place(g, unnamed.get((g.font, g.cid), _text(g))) for g in cluster]
        if span := _replacement(cluster[0]):
            actual = resolve(span.props["ActualText"])
            text = decode_text(actual) if isinstance(actual, bytes) else ""
            shapes = [_merge(shapes, _signs(cluster[0].font, text))]
        elif _mirrored(cluster[0]):
            shapes = [_merge(shapes, "".join(glyph.text for glyph in shapes))]
        for glyph in shapes:
            if glyph.left == glyph.right:  # a vowel sign may be labelled with its letter too
                glyph.text = "".join(filter(unicodedata.combining, glyph.text)) or glyph.text
            if glyph.size:
                yield glyph


def _text(glyph: GlyphObject) -> str:
    """What a glyph spells. Fonts such as Wingdings often give only its code."""
    font, text = glyph.font, glyph.text or ""
    if not _traits(font.basefont)[0]:
        return spelt(None, text)
    is_bare = isinstance(font, SimpleFont) and font.tounicode is None and glyph.cid >= 0x20
    is_coded = is_bare and (font.basefont != "Symbol" or not text)
    return spelt(font.basefont, chr(glyph.cid)) if is_coded else _signs(font, text)


def _signs(font: Font, text: str) -> str:
    """Text in a font of signs, with each code replaced by its sign.

    Symbol has real signs between 128 and 255, such as "×", so those are left as they are.
    """
    name = _traits(font.basefont)[0]
    last_code = 0x7F if name == "symbol" else 0xFF
    return "".join(
        spelt(name, char) if is_private(char) or ord(char) <= last_code else char for char in text
    )


@lru_cache(maxsize=256)
def _traits(font: str) -> tuple[str, bool]:
    """Which font of signs it is, if any, and whether it is bold."""
    return family(font), bool(_BOLD.search(font))


def _unnamed(drawn: list[GlyphObject]) -> dict[tuple[Font, int], str]:
    """Stand-ins for the glyphs whose font does not say which letter they are.

    The commonest in each font is taken for the stroke that stretches Arabic words to justify a
    line, which spells nothing. Any others are letters lost.
    """
    uses = Counter((g.font, g.cid) for g in drawn if g.text == chr(g.cid) and not _replacement(g))
    lost = [key for key, _ in uses.most_common() if not _names(*key)]
    strokes = dict(reversed(lost))
    return {(font, code): "" if strokes[font] == code else LOST for font, code in lost}


def _names(font: Font, code: int) -> bool:
    """Whether a glyph that reads as its own code really is that character."""
    if not isinstance(font, SimpleFont | CIDFont):
        return True
    if font.tounicode is None:
        return isinstance(font, SimpleFont) or bool(font.unicode_map) or "ToUnicode" in font.spec
    table = font.tounicode.bytes2unicode
    if isinstance(font, CIDFont) or any(leaning(text)[0] for text in table.values()):
        return any(int.from_bytes(key) == code for key in table)
    return True  # a Latin font's table often leaves out what its encoding already says


def _replacement(glyph: GlyphObject) -> MarkedContent | None:
    """The span by which the producer says what a cluster of glyphs really spells."""
    return next((span for span in glyph.mcstack if "ActualText" in span.props), None)


def _mirrored(glyph: GlyphObject) -> bool:
    """OCR lays each right-to-left word over its picture back to front, already in reading order."""
    return glyph.matrix[0] < 0 and glyph.matrix[3] < 0


def _cluster(glyph: GlyphObject) -> object:
    """Neighbours with the same value here may have to be read as one."""
    if span := _replacement(glyph):
        return id(span)
    return _mirrored(glyph) and (id(glyph.gstate), glyph.text == " ")


def _merge(cluster: list[Glyph], text: str) -> Glyph:
    body = [glyph for glyph in cluster if glyph.right > glyph.left] or cluster
    return replace(
        max(body, key=lambda glyph: glyph.right - glyph.left),
        text=_letters(text),
        left=min(glyph.left for glyph in body),
        right=max(glyph.right for glyph in body),
    )


def _place(glyph: GlyphObject, text: str) -> Glyph:
    """Measure along the glyph's own baseline, so that rotated text reads like any other."""
    a, b, c, d, x, y = glyph.matrix
    mirrored = _mirrored(glyph)
    angle = math.atan2(b, a) + math.pi * mirrored
    cos, sin = math.cos(angle), math.sin(angle)
    width = math.hypot(*glyph.displacement)
    left = x * cos + y * sin - width * mirrored
    size = abs(d * cos - c * sin)
    shape = Glyph(_letters(text), left, left + width, y * cos - x * sin, size)
    shape.is_bold = _traits(glyph.font.basefont)[1]
    shape.is_upright = abs(sin) < 0.5
    shape.is_pale = _is_pale(glyph.gstate)
    is_slanted = _SLANT < math.degrees(angle) % 90 < 90 - _SLANT
    shape.is_overlay = (is_slanted and glyph.gstate.render_mode != INVISIBLE) or any(
        getattr(span.props.get("Subtype"), "name", "") == "Watermark" for span in glyph.mcstack
    )
    return shape


def _is_pale(state: GraphicState) -> bool:
    """See-through or light grey. White text is meant to be read, on a dark ground."""
    shades = state.ncolor.values
    is_grey = len(shades) in (1, 3) and _PALE < min(shades) <= max(shades) < min(
        min(shades) + 0.1, 0.95
    )
    return is_grey or 0 < state.nalpha <= 0.5


def _letters(text: str) -> str:
    """Plain letters for ligatures and for the initial, medial and final shapes of Arabic."""
    text = _PRESENTATION_FORM.sub(lambda form: unicodedata.normalize("NFKC", form[0]).strip(), text)
    return _LAYOUT_CONTROL.sub("", text)
