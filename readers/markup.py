"""HTML, and Word documents by way of HTML."""

import io
import re
import zipfile

import mammoth
from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from readers.base import MAX_BYTES, Content, Unreadable
from readers.text import decode

_NOT_CONTENT = (
    "title, script, style, noscript, template, svg, nav, button, select, body > footer, [hidden],"
    " [role=navigation], [role=banner], [role=contentinfo], [role=search]"
)
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # the container of encrypted and of pre-2007 Word files


def read_html(data: bytes) -> Content:
    """The page's main content, without its menus and scripts."""
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    page = BeautifulSoup(decode(data, declared), "html.parser")
    for element in page.select(_NOT_CONTENT):
        element.extract()
    for menu in filter(_is_menu, page.select("ul")):
        menu.extract()
    return _markdown(page.select_one("main, [role=main]") or page)


def read_docx(data: bytes) -> Content:
    if data.startswith(_OLE_SIGNATURE):
        raise Unreadable("encrypted, or an old .doc: save it as .docx without a password")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
    if sum(part.file_size for part in parts) > MAX_BYTES:
        raise Unreadable(f"too large: over {MAX_BYTES // 10**6} MB once unpacked; split it")
    html = mammoth.convert_to_html(
        io.BytesIO(data),
        style_map="p[style-name='Title'] => h1:fresh",
        convert_image=lambda image: [],
    ).value
    return _markdown(BeautifulSoup(html, "html.parser"))


def _is_menu(items: Tag) -> bool:
    """A long list of nothing but links."""
    links = [link.get_text(strip=True) for link in items.select("a")]
    return len(links) > 10 and "".join(links) == items.get_text(strip=True)


def _markdown(root: Tag) -> Content:
    """Keep the structure and drop the decoration, which would only get into quotations."""
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        strip=["a", "img", "b", "strong", "i", "em"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    return Content(re.sub(r"\n\s*\n", "\n\n", converter.convert_soup(root)))
