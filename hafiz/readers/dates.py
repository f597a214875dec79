"""When a document was written, so that a newer one can be weighed against an older one.

A file's own time of change is not used: a clone, a copy or a download resets it, and an old policy
would then pass for today's. No date misleads less than a wrong one.
"""

import io
import re
import zipfile
from contextlib import suppress
from datetime import date, datetime

from store_config.text import DIGITS

_OPENING = 600  # characters: a date further down is about something else
_STATED = re.compile(
    r"(?:^|[.;|] )[#*_> |-]*(?:(?:last |date )?(?:updated|revised|modified|published|issued)"
    r"(?: on)?|effective(?: date| from)?|(?:issue |revision )?date|dated"
    r"|(?:ال)?تار[يی]خ(?: (?:الإصدار|النشر|التحديث|انتشار|صدور))?|آخر تحديث|آخرین به.?روز.?رسانی)"
    r"[*_:| ]+(.{8,30})",
    re.I | re.M,
)
_SETTINGS = "last_modified_at lastmod last_updated updated modified date published created"
_META = ["article:modified_time", "dateModified", "last-modified", "dcterms.modified"]
_META += ["article:published_time", "datePublished", "dcterms.date", "dc.date", "date"]
_HEAD_BYTES = 100_000


def document_date(data: bytes, suffix: str, text: str) -> str | None:
    """An ISO date: the one that `text` states at its top, or else the one in the metadata."""
    is_table = suffix.lower() in (".csv", ".tsv", ".xlsx", ".xlsm")  # "Date: …" is then a row's
    opening = re.sub(r"(?m)^[^#].*", "", text[:_OPENING]) if is_table else text[:_OPENING]
    found = [_parsed(stated) for stated in _STATED.findall(opening)]
    with suppress(Exception):  # a document with broken metadata is still worth having
        found += map(_parsed, _recorded(data, suffix.lower()))
    return next(filter(None, found), None)


def _recorded(data: bytes, suffix: str) -> list[str]:
    """The dates in a file's metadata, that of its last change first."""
    if suffix in (".md", ".markdown"):
        from hafiz.readers.markdown import front_matter
        from hafiz.readers.text import decode

        settings = front_matter(decode(data))[0]
        return [settings.get(name, "") for name in _SETTINGS.split()]
    if suffix in (".html", ".htm"):
        head = data[:_HEAD_BYTES].decode("latin-1")
        tags = re.findall(r'(?i)<meta\s[^<>]*>|"date\w+"\s*:\s*"[^"]*"', head)
        named = (
            tag for name in _META for tag in tags if re.search(rf"(?i)[\"'=]{name}[\"' ]", tag)
        )
        return [day for tag in named for day in re.findall(r"\d{4}-\d\d-\d\d", tag)]
    if suffix == ".pdf":
        import playa
        from playa.utils import decode_text

        pdf = playa.parse(data)
        info = playa.resolve(pdf.trailer["Info"])
        assert isinstance(info, dict)
        stamps = (playa.resolve(info.get(key)) for key in ("ModDate", "CreationDate"))
        return [
            decode_text(each).removeprefix("D:")[:8] for each in stamps if isinstance(each, bytes)
        ]
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            core = archive.open("docProps/core.xml").read(_HEAD_BYTES).decode()
        days = [
            day
            for key in ("modified", "created")
            for day in re.findall(rf":{key}\b[^<>]*>([^<]+)", core)
        ]
        # These two libraries leave the date of their own template in every file that they make.
        stock = re.search("python-(docx|pptx)", core)
        return [day for day in days if not (stock and day.startswith("2013"))]
    return []


def _parsed(text: str) -> str | None:
    """An ISO date, or None if the spelling is ambiguous (01/02/2024) or not Gregorian."""
    text = text.translate(DIGITS).strip()
    if numeric := re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)|(\d{4})(\d\d)(\d\d)$", text):
        with suppress(ValueError):
            day = date(*map(int, filter(None, numeric.groups())))
            return day.isoformat() if 1900 < day.year < 2200 else None
    words = " ".join(re.findall(r"\d+|\b[A-Za-z]+", text)[:3])
    for spelling in ("%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y"):
        with suppress(ValueError):
            return datetime.strptime(words, spelling).date().isoformat()
    return None
