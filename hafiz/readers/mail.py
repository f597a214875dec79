"""An e-mail: its subject as the heading, who wrote to whom and when, its text and attachments."""

import email.policy
import mimetypes
import re
from collections.abc import Iterator
from email.message import EmailMessage
from pathlib import PurePath
from typing import cast

import webencodings

from hafiz.readers.base import Content, Unreadable, too_large, warning, within_limit
from hafiz.readers.formats import read_bytes
from hafiz.readers.html import read_html
from hafiz.readers.inline import heading, literal
from hafiz.readers.text import decode
from hafiz.splitting import OCR_MARK

MAX_PARTS = 100

_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_LOGO_BYTES = 20_000


def read_mail(data: bytes) -> Content:
    if len(re.findall(rb"(?im)^content-type:", data)) > MAX_PARTS:
        raise too_large(MAX_PARTS, "parts")
    if data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):  # saved by a text editor
        data = decode(data).encode()
    message = email.message_from_bytes(data.lstrip(), policy=email.policy.default)
    if not message.keys():
        raise Unreadable("damaged: not an e-mail, since it has no headers")
    notes: list[str] = []
    texts = within_limit(_message(message, 1, notes))
    return Content("\n\n".join(filter(None, texts)), warning({}, *notes))


def _message(message: EmailMessage, level: int, notes: list[str]) -> Iterator[str]:
    yield heading(level, message.get("Subject") or "No subject")
    lines = [f"{key}: {message[key]}" for key in ("From", "To", "Cc") if message[key]]
    if sent := getattr(message["Date"], "datetime", None):
        lines.insert(0, f"Date: {sent:%Y-%m-%d %H:%M}")
    yield "\n".join(lines)
    for part in sorted(_parts(message), key=lambda part: not _is_body(part)):
        if _is_body(part):
            yield _body(part, level, notes)
        elif part.get_content_type() == "message/rfc822":
            yield from _message(cast(EmailMessage, part.get_payload(0)), level + 1, notes)
        else:
            yield _attachment(part, level + 1, notes)


def _parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """A message's parts. Of alternative bodies the HTML is taken, as it has tables and strikes."""
    if part.get_content_type() in _SEALED:
        raise Unreadable("encrypted: save a copy that is not encrypted")
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    forms = [list(_parts(cast(EmailMessage, each))) for each in part.iter_parts()]
    parts = [each for form in forms for each in form]
    if part.get_content_subtype() == "alternative":
        best: list[EmailMessage] = next(
            (form for form in reversed(forms) if any(map(_says_something, form))), []
        )
        parts = [each for each in parts if each in best or not _is_body(each)]
    yield from parts


def _is_body(part: EmailMessage) -> bool:
    return part.get_content_type() in ("text/plain", "text/html") and not (
        part.is_attachment() or part.get_filename()
    )


def _says_something(part: EmailMessage) -> bool:
    """Whether a part is a body with text. A newsletter's HTML may be just one picture."""
    return _is_body(part) and bool(_body(part, 1, []).strip())


def _body(part: EmailMessage, level: int, notes: list[str]) -> str:
    if part.get_content_subtype() == "html":
        text, missed = read_html(_bytes(part), part.get_content_charset() and "utf-8")
        notes.append(missed)
        return _below(level, text)
    text = re.sub("\r\n?", "\n", decode(_bytes(part)))
    if str(part.get_param("format")).lower() == "flowed":  # a space ends a line that only wraps
        text = re.sub(
            r"(?<!\n--) \n(?![>\n])", "" if part.get_param("delsp") == "yes" else " ", text
        )
    return literal(text.strip())


def _attachment(part: EmailMessage, level: int, notes: list[str]) -> str:
    kind = part.get_content_type()
    name = " ".join((part.get_filename() or kind).split())[:100]
    suffix = PurePath(name).suffix if part.get_filename() else mimetypes.guess_extension(kind)
    try:
        data = _bytes(part)
        is_logo = part["Content-ID"] and kind.startswith("image/") and len(data) < _LOGO_BYTES
        if kind.endswith("-signature") or (is_logo and not part.is_attachment()):
            return ""
        text, missed = read_bytes(data, suffix or "")
    except Unreadable as cause:
        notes.append(f"attachment {name} not read ({cause})")
        return ""
    notes.append(missed and f"in attachment {name}, {missed}")
    title = heading(level, f"Attachment: {name}" + " › read by OCR" * (OCR_MARK in text))
    return f"{title}\n\n" + _below(level, text.replace(OCR_MARK, "").replace("\f", "\n\n"))


def _bytes(part: EmailMessage) -> bytes:
    """Text that names its encoding comes back as UTF-8. Mail programs name them as browsers do."""
    data = cast(bytes, part.get_payload(decode=True) or b"")
    charset = part.get_content_charset() if part.get_content_maintype() == "text" else None
    if charset in (None, "us-ascii") or not webencodings.lookup(charset):
        return data
    text: str = webencodings.decode(data, charset)[0]
    return text.encode()


def _below(level: int, text: str) -> str:
    """The text with its headings moved down by `level`, so that the subject stays above them."""
    return re.sub(r"(?m)^#{1,6}(?= )", lambda marks: (marks[0] + "#" * level)[:6], text)
