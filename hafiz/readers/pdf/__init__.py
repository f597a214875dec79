"""PDF to Markdown: glyphs, then lines, then paragraphs, in reading order in either direction."""

import logging
import re
from collections import Counter, defaultdict

import playa

from hafiz.readers.base import (
    MAX_BYTES,
    MAX_CHARACTERS,
    MAX_PAGES,
    Content,
    Unreadable,
    listed,
    too_large,
    warning,
)
from hafiz.readers.pdf import forms, strokes, watermarks
from hafiz.readers.pdf.aligned import with_tables
from hafiz.readers.pdf.drawing import Drawing, check_packing, draw
from hafiz.readers.pdf.layout import all_lines, body_size, markdown
from hafiz.readers.pdf.links import Links
from hafiz.readers.pdf.ruled import lines_and_tables
from hafiz.readers.pdf.running import without_running_lines
from hafiz.readers.symbols import LOST
from hafiz.splitting import OCR_MARK
from store_config.text import words

# The parser reports each oddity that it recovers from; what matters reaches the user as a cause.
logging.getLogger("playa").setLevel(logging.CRITICAL)

_WATERMARK_GLYPHS = 60  # with no more than these, a page is worth nothing without its picture
_STAMP_GLYPHS = 1_000  # with more, a page's text is its own, whatever lies behind it
_SCAN_SHARE = 0.3
_LOGO_SHARE = 0.04
_OUTLINED_CURVES = 200  # a few words that were turned into shapes
_GARBLED_SHARE = 0.1
_FAULTS = {
    "scanned": "its pages are pictures",
    "garbled": "its text layer does not match its pages",
}
_UNREAD = {
    "scanned": "scanned",
    "garbled": "garbled",
    "stamped": "pictures on",
    "pictured": "pictures on",
}
_NO_CHARACTER = re.compile(rf"[{LOST}\x00-\x08\x0e-\x1f]")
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
    """Pages that are scanned or garbled are read by OCR. Any that it cannot read are named."""
    check_packing(data)
    try:
        pdf = playa.parse(data)
    except playa.PDFEncryptionError as error:
        raise Unreadable("encrypted: save a copy without the password") from error
    if len(pdf.pages) > MAX_PAGES:
        raise too_large(MAX_PAGES, "pages")
    texts, faults = _text_layer(pdf)
    advice = _recognise(data, texts, faults)
    if faults and not any(text for n, text in enumerate(texts) if faults.get(n) not in _FAULTS):
        fault = "garbled" if "garbled" in faults.values() else "scanned"
        raise Unreadable(f"{fault}: {_FAULTS[fault]}, and {advice or 'OCR found no text on them'}")
    unread = defaultdict(list)
    for n, fault in sorted(faults.items()):
        unread[_UNREAD[fault]].append(n + 1)
    notes = [f"{fault} {listed('page', pages)} not read" for fault, pages in unread.items()]
    missed = sum(map(forms.left_out, pdf.pages), Counter[str]())
    names = playa.resolve(pdf.catalog.get("Names"))
    if isinstance(names, dict) and "EmbeddedFiles" in names:
        notes.append("attached files not read")
    # A sign stays in a lost character's place, or "1�5" would read as 15. Not so in an Arabic word.
    text, missed["character"] = _NO_CHARACTER.subn(LOST, "\f".join(texts))
    text = re.sub(rf"(?<=[\u0621-\u06d3]){LOST}+", "", text)
    return Content(text, warning(missed, *notes, advice))


def _recognise(data: bytes, texts: list[str], faults: dict[int, str]) -> str:
    """Add what OCR reads to `texts`, and clear those `faults`. Says why, if it cannot be used."""
    wanted = [n for n in faults if faults[n] != "pictured"]
    if not wanted:
        return ""
    from hafiz.readers import ocr

    if len(wanted) > ocr.MAX_OCR_PAGES:  # slides on a background, say, are still worth having
        wanted = [n for n in wanted if faults[n] != "stamped"]
    try:
        recognised = ocr.read_pdf_pages(data, wanted, typed={n for n in wanted if texts[n]})
    except ocr.Unavailable as cause:
        return str(cause)
    for n, text in recognised.items():
        if text:
            del faults[n]
        # Some scanners put the text that they recognised behind the picture.
        found = set(words(text.removeprefix(OCR_MARK)))
        if len(found - set(words(texts[n]))) > len(found) / 2:
            texts[n] = f"{text}\n\n{texts[n]}".strip()
    return ""


def _text_layer(pdf: playa.Document) -> tuple[list[str], dict[int, str]]:
    """Each page's text, and what is wrong with those that show more than it says."""
    pages, faults, recognised, glyphs, size = [], {}, False, 0, 0
    links, overlays = Links(), dict[str, int]()  # each with the first page that has it
    for n, page in enumerate(pdf.pages):
        drawing = draw(page)
        glyphs, size = glyphs + len(drawing.glyphs), size + drawing.size
        if glyphs > MAX_CHARACTERS:
            raise too_large(MAX_CHARACTERS, "characters")
        if size > 2 * MAX_BYTES:
            raise too_large(2 * MAX_BYTES // 10**6, "MB of drawing")
        if fault := _pictures(drawing):
            faults[n] = fault
        recognised |= drawing.invisible and n < 3
        own, over = watermarks.set_apart(drawing.glyphs)
        for text in over:
            overlays.setdefault(text, n)
        links.mark(page, own)
        filled = forms.fill_in(page, own)
        borders = strokes.apply(filled, [*forms.strikes(page), *drawing.rules])
        pages.append(list(lines_and_tables(filled, borders)))
    body = body_size([line for page in pages for line in all_lines(page)])
    pages = without_running_lines(pages, [page.height for page in pdf.pages], body)
    # The sizes of the invisible text that OCR leaves are estimates, too rough to find headings by.
    texts = markdown([list(with_tables(page)) for page in pages], headings=not recognised)
    texts = list(map(links.spelt, texts))
    for text, n in overlays.items():
        texts[n] = f"{texts[n]}\n\n{text}".strip()
    for n, text in enumerate(texts):
        if faults.get(n) != "scanned" and _garbled(text):
            faults[n], texts[n] = "garbled", ""
    return texts, faults


def _pictures(drawing: Drawing) -> str:
    """Whether a page is "scanned", a scan that is "stamped" with typed text, or just "pictured"."""
    ink = sum(1 for glyph in drawing.glyphs if glyph.text.strip())
    if not ink:
        return "scanned" if drawing.pictured or drawing.curves > _OUTLINED_CURVES else ""
    if drawing.pictured > 0.5 and ink <= _WATERMARK_GLYPHS:
        return "scanned"
    if drawing.curves > 10 * _OUTLINED_CURVES and ink <= _STAMP_GLYPHS:
        return "stamped"
    if drawing.invisible or drawing.pictured < _LOGO_SHARE:
        return ""
    return "stamped" if drawing.pictured > _SCAN_SHARE and ink <= _STAMP_GLYPHS else "pictured"


def _garbled(text: str) -> bool:
    """A font that maps its glyphs to the wrong letters yields words that no language has."""
    long = [word for word in text.split(" ") if len(word) > 2]
    return sum(1 for word in long if _IMPOSSIBLE_WORD.search(word)) > _GARBLED_SHARE * len(long)
