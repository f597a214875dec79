"""Opening an Office file, after making sure that it will fit in memory."""

import io
import posixpath
import re
import zipfile
from collections import Counter

from lxml import etree
from lxml.etree import _Element as Element

from hafiz.readers.base import MAX_BYTES, MAX_NODES, Unreadable, too_large
from hafiz.readers.equations import name

MAX_UNPACKED = 4 * MAX_BYTES  # with the pictures

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # the container of encrypted and of pre-2007 files
_CONTENT = re.compile(
    r"word/(document|\w+notes)|ppt/(slides|comments)/|xl/(drawings|worksheets)/|\w+/comments"
)
_UNREAD = {
    **dict.fromkeys(["pic", "imagedata"], "picture"),
    **dict.fromkeys(["comment", "cm"], "comment"),
    **dict.fromkeys(["oleObj", "oleObject", "OLEObject", "altChunk"], "embedded file"),
    **dict.fromkeys(["videoFile", "audioFile"], "recording"),
}
_LOGO = 1_400_000  # an inch and a half, in Office's units
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")

Links = dict[str | None, str]
"""The addresses that a part's links lead to, by id."""


def unpack(data: bytes, suffix: str) -> dict[str, bytes]:
    """The XML parts of the file, by name."""
    if data.startswith(_OLE_SIGNATURE):
        raise Unreadable(
            f"encrypted, or an old {suffix[:-1]}: save it as {suffix} without a password"
        )
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if sum(each.file_size for each in members) > MAX_UNPACKED:
            raise too_large(MAX_UNPACKED // 10**6, "MB once unpacked")
        members = [each for each in members if each.filename.endswith((".xml", ".rels"))]
        if sum(each.file_size for each in members) > MAX_BYTES:
            raise too_large(MAX_BYTES // 10**6, "MB of text once unpacked")
        # Asking for the stated size keeps a part that lies about it from being unpacked whole.
        parts = {
            each.filename.replace("\\", "/"): archive.open(each).read(each.file_size)
            for each in members
        }
    nodes = sum(xml.count(b"<") - xml.count(b"</") + xml.count(b"=") for xml in parts.values())
    if nodes > MAX_NODES:
        raise too_large(MAX_NODES, "tags and attributes")
    return parts


def parse(xml: bytes | None) -> Element:
    """A part's root. A part that the file lacks is an empty one."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(xml or b"<missing/>", parser)


def related(parts: dict[str, bytes], source: str) -> dict[str, str]:
    """The names of the parts that `source` refers to, both by id and by kind, such as "styles"."""
    paths, spellings = {}, dict[str, str]()
    for link in _relationships(parts, source):
        target = posixpath.join(posixpath.dirname(source), link.get("Target", ""))
        path = posixpath.normpath(target).lstrip("/")
        if path not in parts and link.get("TargetMode") != "External":  # Office ignores capitals
            spellings = spellings or {each.lower(): each for each in parts}
            path = spellings.get(path.lower(), path)
        for key in (link.get("Id", ""), link.get("Type", "").rpartition("/")[2]):
            paths[key] = path
    return paths


def addresses(parts: dict[str, bytes], source: str) -> Links:
    return {
        link.get("Id"): link.get("Target", "")
        for link in _relationships(parts, source)
        if link.get("Type", "").endswith("/hyperlink")
    }


def _relationships(parts: dict[str, bytes], source: str) -> Element:
    folder, file = posixpath.split(source)
    return parse(parts.get(posixpath.join(folder, "_rels", f"{file}.rels")))


def as_transitional(parts: dict[str, bytes]) -> bytes:
    """A Strict file with the namespaces of an ordinary one, for a library that knows only those."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, xml in parts.items():
            archive.writestr(path, _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", xml))
    return data.getvalue()


def is_strict(parts: dict[str, bytes]) -> bool:
    return bool(_STRICT.search(parts.get("_rels/.rels", b"")))


def left_out(parts: dict[str, bytes]) -> Counter[str]:
    """How many things of each kind hold content that no reader takes. A logo does not count."""
    missed: Counter[str] = Counter()
    for path, xml in parts.items():
        if _CONTENT.match(path) and re.search(rb"[<:](?:%s)\b" % "|".join(_UNREAD).encode(), xml):
            for element in parse(xml).iter(*(f"{{*}}{tag}" for tag in _UNREAD)):
                sides = [
                    int(n) for size in element.iterfind(".//{*}ext[@cx]") for n in size.values()
                ]
                is_copy = bool(list(element.iterancestors("{*}Fallback", "{*}oleObj")))
                missed[_UNREAD[name(element)]] += not is_copy and max(sides, default=_LOGO) >= _LOGO
        # Waterfalls, treemaps and the like keep their figures in a form of their own.
        missed["chart"] += bool(re.fullmatch(r"\w+/charts/chartEx\d*\.xml", path))
    return missed


def attribute(element: Element | None, wanted: str = "val") -> str | None:
    """An attribute, whatever its namespace: Strict files use other namespaces for the same ones."""
    pairs = () if element is None else element.items()
    return next((str(value) for key, value in pairs if str(key).rpartition("}")[2] == wanted), None)


def child(element: Element | None, *path: str) -> Element | None:
    for step in path:
        element = None if element is None else next(element.iterchildren(f"{{*}}{step}"), None)
    return element


def value(element: Element | None, *path: str) -> str | None:
    """What the element at `path` is set to."""
    return attribute(child(element, *path))


def is_on(element: Element | None, *path: str) -> bool:
    """A switch is on when it is there, unless it says that it is off."""
    switch = child(element, *path)
    return switch is not None and attribute(switch) not in ("0", "false", "off")
