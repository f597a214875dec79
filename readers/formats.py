"""Which reader takes which file. To add a format, add a line to `READERS`."""

import re
from collections.abc import Callable
from pathlib import Path

from readers.base import MAX_BYTES, MAX_CHARACTERS, Content, Unreadable
from readers.markup import read_docx, read_html
from readers.pdf import read_pdf
from readers.text import read_csv, read_text

READERS: dict[str, Callable[[bytes], Content]] = {
    ".md": read_text,
    ".markdown": read_text,
    ".txt": read_text,
    ".csv": read_csv,
    ".tsv": read_csv,
    ".html": read_html,
    ".htm": read_html,
    ".docx": read_docx,
    ".pdf": read_pdf,
}

_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")


def read_file(path: Path) -> Content:
    """A file as Markdown. Whatever is wrong with it is raised as `Unreadable`."""
    if path.is_dir():
        raise Unreadable("a link to a folder: give that folder as a path of its own")
    _reader(path.suffix)  # before a large file of another type is loaded
    return read_bytes(_load(path), path.suffix)


def read_bytes(data: bytes, suffix: str) -> Content:
    """The content of a file whose name ends in `suffix`, such as ".pdf"."""
    reader = _reader(suffix)
    try:
        text, warning = reader(data)
    except Unreadable:
        raise
    except Exception as error:  # parsers fail in their own ways, and one file must not stop a run
        raise Unreadable(f"damaged: not a valid {suffix.lower()} file ({error})") from error
    text = _UNPRINTABLE.sub("", re.sub("\r\n?", "\n", text)).strip(" \n")
    if not text.strip():
        raise Unreadable("empty: it holds no text")
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"too large: over {MAX_CHARACTERS:,} characters; split it")
    return Content(text, warning)


def _reader(suffix: str) -> Callable[[bytes], Content]:
    if suffix.lower() not in READERS:
        raise Unreadable("unsupported type: Markdown, text, PDF, DOCX, HTML and CSV are read")
    return READERS[suffix.lower()]


def _load(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        if not size or not path.is_file():
            raise Unreadable("empty: it holds no text")
        if size > MAX_BYTES:
            raise Unreadable(f"too large: over {MAX_BYTES // 10**6} MB; split it")
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be opened: {error.strerror}") from error
