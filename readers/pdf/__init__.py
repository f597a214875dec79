"""PDF to Markdown: glyphs, then lines, then paragraphs, in reading order in either direction."""

import logging
import re
from itertools import islice

import playa

from readers.base import MAX_PAGES, Content, Unreadable
from readers.pdf.glyphs import LOST, glyphs
from readers.pdf.layout import markdown
from readers.pdf.lines import Line, lines

# The parser reports each oddity that it recovers from; what matters reaches the user as a cause.
logging.getLogger("playa").setLevel(logging.CRITICAL)

_INVISIBLE = 3
_STAMP_GLYPHS = 60  # a scanner's watermark or a page number
_GARBLED_SHARE = 0.1
_IMPOSSIBLE_WORD = re.compile(
    "|".join(
        [
            LOST,
            r"[\x00-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff].*\w\w",  # not characters at all
            r"([\u0621-\u063a\u0641-\u06d3])\1\1",  # one Arabic letter three times
            r"ة[\u0621-\u064a]",  # a letter that can only end a word
            r"[\u00c0-\u00ff]{4}",  # Arabic in a font that passes for Latin
        ]
    )
)


def read_pdf(data: bytes) -> Content:
    """Pages that are scanned or garbled are named in the warning; a file of nothing else fails."""
    try:
        pdf = playa.parse(data)
    except playa.PDFEncryptionError as error:
        raise Unreadable("encrypted: save a copy without the password") from error
    if len(pdf.pages) > MAX_PAGES:
        raise Unreadable(f"too large: over {MAX_PAGES:,} pages; split it")
    pages = [list(lines(glyphs(page))) for page in pdf.pages]
    # The sizes of the invisible text that OCR leaves are estimates, too rough to find headings by.
    drawn = (text for page in islice(pdf.pages, 3) for text in page.texts)
    recognised = any(text.gstate.render_mode == _INVISIBLE for text in drawn)
    texts = markdown(pages, headings=not recognised)
    scanned = [n for n, page in enumerate(pdf.pages) if _scanned(page, pages[n])]
    garbled = [n for n, text in enumerate(texts) if n not in scanned and _garbled(text)]
    if not any(text for n, text in enumerate(texts) if n not in scanned + garbled):
        if garbled:
            raise Unreadable("garbled: its text layer does not match its pages; run OCR on it")
        if scanned:
            raise Unreadable("scanned: its pages are pictures with no text layer; run OCR on it")
    text = "\f".join("" if n in garbled else text for n, text in enumerate(texts))
    faults = {"scanned": scanned, "garbled": garbled}
    warnings = [f"{fault} {_pages(found)} not read" for fault, found in faults.items() if found]
    return Content(text.replace(LOST, ""), "; ".join(warnings))


def _scanned(page: playa.Page, found: list[Line]) -> bool:
    if sum(len(line.seen) for line in found) > _STAMP_GLYPHS:
        return False
    boxes = [image.bbox for image in page.images if image.bbox]
    pictured = sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)
    return pictured > page.width * page.height * (0.7 if found else 0)


def _garbled(text: str) -> bool:
    """A font that maps its glyphs to the wrong letters yields words that no language has."""
    words = [word for word in text.split(" ") if len(word) > 2]
    impossible = sum(1 for word in words if _IMPOSSIBLE_WORD.search(word))
    return impossible > _GARBLED_SHARE * len(words)


def _pages(indexes: list[int]) -> str:
    shown = ", ".join(str(index + 1) for index in indexes[:10])
    more = f" and {len(indexes) - 10} more" if len(indexes) > 10 else ""
    return f"page{'s' if len(indexes) > 1 else ''} {shown}{more}"
