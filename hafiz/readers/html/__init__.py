"""A web page's main content as Markdown, without its menus and scripts."""

import re

import webencodings
from lxml import etree

from hafiz.readers.base import MAX_NODES, Content, Unreadable, too_large, warning
from hafiz.readers.html.bold import mark_headings
from hafiz.readers.html.content import main_content
from hafiz.readers.html.strikes import struck_elements
from hafiz.readers.html.writer import write

MAX_DEPTH = 2_000

_CHARSET = re.compile(
    r"""<(?:meta|\?xml)\s[^<>]*?(?:charset|encoding)\s*=[\s"']*([\w:.-]+)""", re.I
)


def read_html(data: bytes, charset: str | None = None) -> Content:
    """`charset` is that of the e-mail which holds the page. It outranks the page's own."""
    if data.count(b"<") - data.count(b"</") + data.count(b"=") > MAX_NODES:
        raise too_large(MAX_NODES, "tags and attributes")
    page, encoding = webencodings.decode(data, charset or _declared(data), errors="replace")
    text, missed = to_markdown(page)
    lost = text.count("\ufffd")
    cure = "save the page as UTF-8, or name its real encoding in <meta charset>"
    if "\0" in page or lost > max(3, len(text) / 20):
        raise Unreadable(f"not {encoding.name.upper()}: {cure}")
    garbled = f"{lost} of its characters could not be read: {cure}" if lost else ""
    return Content(text, warning({}, garbled, missed))


def to_markdown(page: str) -> Content:
    # Browsers read on after these closing tags, and the parser would not.
    page = re.sub(r"(?i)</(?:body|html)\s*>", "", page)
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(f"{page}<p>".encode(), parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise Unreadable(f"too large: its tags are nested over {MAX_DEPTH:,} deep; simplify it")
    if root is None:
        return Content("")
    struck = struck_elements(root)  # before the style sheets are cleared away
    main, notes, missed = main_content(root)
    mark_headings(main)
    return Content(write(main, notes, struck), warning(missed))


def _declared(data: bytes) -> str:
    """The encoding that a browser would use: to one, "ISO-8859-1" means Windows-1252."""
    head = re.sub(rb"(?s)<!--.*?(?:-->|\Z)", b"", data[:100_000])
    label = _CHARSET.search(head.decode("latin-1"))
    encoding = label and webencodings.lookup(label[1])
    # A label that could be read as ASCII is not written in UTF-16, whatever it says.
    return encoding.name if encoding and "utf-16" not in encoding.name else "utf-8"
