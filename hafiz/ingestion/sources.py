"""Which files a command's paths stand for, and the name by which each is cited."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple, NoReturn

from hafiz.client import Failure
from hafiz.readers.base import Unreadable
from hafiz.readers.dates import document_date
from hafiz.readers.formats import read_file
from store_config.text import printable

_IGNORED = (".", "~$")  # hidden files and folders, and Word's lock files


class Document(NamedTuple):
    source: str
    text: str
    warning: str = ""


class Skipped(NamedTuple):
    source: str
    reason: str


def find(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """The files under `paths` by source name: a path within its folder, or a lone file's name.

    Names that differ only in their capitals are one name, as they are on Windows and macOS.
    """
    found: dict[str, list[Path]] = {}
    for path in paths:
        if not path.exists():
            raise Failure(f"No such file or folder: {path}")
        root, files = (path, _walk(path)) if path.is_dir() else (path.parent, iter([path]))
        for file in files:
            # macOS stores آ as two characters; the name must not depend on who ingests.
            name = unicodedata.normalize("NFC", printable(file.relative_to(root).as_posix()))
            namesakes = found.setdefault(name, [])
            if not any(os.path.realpath(file) == os.path.realpath(other) for other in namesakes):
                namesakes.append(file)
    alike: dict[str, list[Path]] = {}
    for name, namesakes in sorted(found.items()):
        alike.setdefault(name.casefold(), []).extend(namesakes)
    return {name: alike[name.casefold()] for name in sorted(found)}


def read(source: str, files: list[Path]) -> Document | Skipped:
    """One entry of `find`, as a document or with the reason why it cannot be one."""
    if len(files) > 1:
        clash = " and ".join(printable(str(file)) for file in files)
        return Skipped(source, f"same name: {clash}; rename one, or ingest a folder above both")
    try:
        return Document(source, *read_file(files[0]))
    except Unreadable as cause:
        return Skipped(source, str(cause))


def origin_of(file: Path) -> str:
    """A hash of a file's path, which tells it from a file of the same name in another folder."""
    path = Path(os.path.realpath(file.parent), file.name)
    return hashlib.sha256(os.fsencode(unicodedata.normalize("NFC", str(path)))).hexdigest()[:16]


def renamed(source: str, file: Path, stored: str) -> dict[str, str]:
    """The request to remove `stored`, if it was this file under a name with other capitals."""
    root = file.absolute().parents[source.count("/")]
    return {"source": stored, "origin": origin_of(root / stored)}


def date_of(path: Path, text: str, *, file_dates: bool = False) -> str | None:
    """A document's own date, or with `file_dates` at least the day on which its file changed."""
    try:
        changed = date.fromtimestamp(path.stat().st_mtime).isoformat() if file_dates else None
        return document_date(path.read_bytes(), path.suffix, text) or changed
    except OSError:  # it has gone since it was read
        return None


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=_stop):
        folders[:] = [name for name in folders if not name.startswith(_IGNORED)]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        yield from (Path(parent, name) for name in names + links if not name.startswith(_IGNORED))


def _stop(error: OSError) -> NoReturn:
    """Stop at a folder that cannot be listed, or pruning would take its files for deleted."""
    raise Failure(f"Cannot list {error.filename}: {error.strerror}")
