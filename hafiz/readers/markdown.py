"""Markdown as site generators and wikis write it, simplified to the kind that Hafiz splits."""

import html
import re

from hafiz.readers.base import Content, within_limit
from hafiz.readers.inline import Run, heading, join, lowered, raised, struck
from hafiz.readers.text import decode

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*$", re.S | re.M)
_SETTING = re.compile(r"""^["']?(\w[\w .-]*?)["']?[ \t]*[:=](.*(?:\n[ \t]+.*)*)""", re.M)
_CODE = re.compile(r"(^ {0,3}(?:```|~~~).*?(?:^ {0,3}(?:```|~~~)|\Z))", re.S | re.M)
_UNDERLINED = re.compile(
    r"(?:\A\n*|(?<=\n\n))([^\s#>|*-][^|\n]{0,150})\n(={3,}|-{3,})[ \t]*$", re.M
)
_FOOTNOTE = re.compile(r"^\[\^([^\]\s]{1,50})\]:(.*(?:\n+(?: {2,}|\t)\S.*)*)\n?", re.M)
_MARK = re.compile(r"\[\^([^\]\s]{1,50})\](?!:)")
_DEFINITION = re.compile(r"^ {0,3}\[([^\]^\n]{1,100})\]:[ \t]*<?([^\s<>]{1,200})>?(?!\S)", re.M)
_REFERENCE = re.compile(r"`[^`\n]*`|\[([^\[\]\n]{1,200})\](?:\[([^\[\]\n]{,100})\]|(?![(:]))")
_HTML_TABLE = re.compile(r"^<table\b(?:(?!<table\b).)*?</table>", re.S | re.M | re.I)
_SHIFTED = re.compile(r"`[^`\n]*`|<(sup|sub)(?: [^<>]*)?>([^<>\[\n]{1,20})</\1>", re.I)
_STRUCK = re.compile(
    r"`[^`\n]*`|~~(?=\S)((?:(?!\n\n)[^~])+)~~|<(s|del|strike)>((?:(?!\n\n)[^<])+)</\2>", re.I
)


def read_markdown(data: bytes) -> Content:
    settings, body = front_matter(decode(data))
    within_limit([body])
    parts = _CODE.split(body)  # prose and code by turns
    notes = dict(found for prose in parts[::2] for found in _FOOTNOTE.findall(prose))
    marks = [mark for prose in parts[::2] for mark in _MARK.findall(prose) if mark in notes]
    within_limit(notes[mark] for mark in marks)
    cited = {mark: notes[mark] for mark in marks}
    parts[::2] = (_prose(prose, cited) for prose in parts[::2])
    parts[::2] = _with_addresses(parts[::2])
    body = "".join(parts)
    title = settings.get("title", "")
    if re.match(rf"\s*#\s+{re.escape(title)}\s*\n", body):
        title = ""
    opening = [heading(1, title), settings.get("description", settings.get("summary", ""))]
    return Content("\n\n".join([*filter(None, opening), body.lstrip("\n")]))


def front_matter(text: str) -> tuple[dict[str, str], str]:
    """The settings in a YAML or TOML block at the top, and the text below it.

    Read as lines, since people write `title: Leave: a guide`, which a YAML parser rejects.
    """
    text = re.sub("\r\n?", "\n", text)
    block = _FRONT_MATTER.match(text)
    if not block or re.search(r"(?m)^[^\s#\[\]}-]", _SETTING.sub("", block[2])):
        return {}, text  # no block, or prose between two horizontal rules
    settings = {key.lower(): _value(value) for key, value in _SETTING.findall(block[2])[::-1]}
    return (settings, text[block.end() :]) if settings or not block[2].strip() else ({}, text)


def _value(text: str) -> str:
    text = " ".join(re.sub(r"^\s*[>|][-+]?\s", "", text).split())
    quoted = re.fullmatch(r"""(["'])(.*)\1(?: #.*)?""", text)
    return quoted[2].replace("''", "'").replace('\\"', '"') if quoted else text.split(" #")[0]


def _prose(text: str, notes: dict[str, str]) -> str:
    text = _UNDERLINED.sub(lambda found: heading(1 if "=" in found[2] else 2, found[1]), text)
    text = _SHIFTED.sub(_shifted, _HTML_TABLE.sub(_table, text))
    text = _STRUCK.sub(_struck, text)
    if not notes:
        return text
    text = _FOOTNOTE.sub(lambda found: "" if found[1] in notes else found[0], text)
    return "\n\n".join(_with_notes(paragraph, notes) for paragraph in text.split("\n\n"))


def _with_addresses(proses: list[str]) -> list[str]:
    """`[the form][1]` with its address, which is defined far from it, in another passage."""
    links = {key.lower(): link for prose in proses for key, link in _DEFINITION.findall(prose)}

    def written(found: re.Match[str]) -> str:
        link = found[1] and links.get((found[2] or found[1]).lower())
        return f"[{found[1]}]({link})" if link else found[0]

    return [_REFERENCE.sub(written, prose) for prose in proses] if links else proses


def _with_notes(paragraph: str, notes: dict[str, str]) -> str:
    if not _MARK.search(paragraph):
        return paragraph
    # A line that merely wraps does not end its sentence.
    pieces = _MARK.split(re.sub(r"(?m)^([^#|\n].*)\n(?=[^\W\d])", r"\1 ", paragraph))
    runs = [Run(text) for text in pieces]
    runs[1::2] = (Run(notes[m], "note") if m in notes else Run(f"[^{m}]") for m in pieces[1::2])
    return join(runs)


def _shifted(found: re.Match[str]) -> str:
    """A power or an index. One between backticks is code, and stays."""
    if not found[1]:
        return found[0]
    return (raised if found[1].lower() == "sup" else lowered)(html.unescape(found[2]))


def _struck(found: re.Match[str]) -> str:
    """Marked sentence by sentence, or a passage from the middle of it would read as current."""
    text = found[1] or found[3]
    return struck(text) if text else found[0]


def _table(found: re.Match[str]) -> str:
    """Markdown has no merged cells, so people write such tables in HTML."""
    from hafiz.readers.html import to_markdown

    return f"\n{to_markdown(found[0]).text}\n"
