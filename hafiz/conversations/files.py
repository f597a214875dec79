"""The files and images in a user's message: reading them, and sending them to a model.

A file is read once, and its text is kept beside the message, in `additional_kwargs`. There it does
not count as the user's own words.
"""

import base64
from collections.abc import Container, Mapping, Sequence
from hashlib import sha256
from itertools import accumulate
from pathlib import PurePath
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage

from store_config.sizes import MAX_ATTACHED_CHARS, TOO_MUCH_ATTACHED
from store_config.text import language, printable

READING_SECONDS = 60
READING_MB = 512
KEPT_IMAGE_CHARS = 20_000_000
"""How much base64 of images a thread keeps. Every read loads them all, so the oldest go."""

_TOO_LONG = {
    "en": "The attachment is too long for this model, so I have set it aside unread: {}. "
    "Send a part of it, or ingest it as a document.",
    "ar": "المرفق أطول مما يتسع له هذا النموذج، فتركته دون قراءة: {}. "
    "أرسل جزءًا منه، أو أضفه إلى المستندات.",
    "fa": "پیوست برای این مدل بیش از حد طولانی است، پس آن را نخوانده کنار گذاشتم: {}. "
    "بخشی از آن را بفرستید، یا آن را به اسناد اضافه کنید.",
}


class BadFile(ValueError):
    """An attachment cannot be taken. The text tells the user why."""


async def with_files_read(
    messages: Sequence[AnyMessage], question: AnyMessage, user: str
) -> list[HumanMessage]:
    """Copies, holding only text and images, of the question and of any other message that changes.

    A bad file in the question raises `BadFile`. In the history that a client sends along, it would
    refuse every later turn, so there the model is told of it instead.
    """
    copies, room = [], KEPT_IMAGE_CHARS
    for message in reversed(messages):
        if isinstance(message.content, str) or not isinstance(message, HumanMessage):
            continue
        blocks: Sequence[Mapping[str, Any]] = message.content_blocks
        size = sum(len(each.get("base64") or "") for each in blocks if each["type"] == "image")
        room -= size
        if message is question or any(map(_is_file, blocks)):
            try:
                copies.append(await _read(message, user))
            except BadFile as fault:
                if message is question:
                    raise
                note = {"name": "attachment", "text": f"[Left out. {fault}]"}
                copies.append(_copy(message, message.text, [note]))
        elif size and room < 0:
            note = {"name": "image", "text": "[No longer kept. Ask for it again if you need it.]"}
            copies.append(_copy(message, message.text, [*files_in(message), note]))
    return copies


def files_in(message: AnyMessage) -> list[dict[str, str]]:
    """The `name` and `text` of each file that was read from it."""
    files: list[dict[str, str]] = message.additional_kwargs.get("attachments", [])
    return files


def key_of(file: Mapping[str, str], model: str) -> str:
    """Names a file as sent to one model. Another model may have room for it."""
    return sha256(f"{model} {file['text']}".encode(errors="replace")).hexdigest()[:12]


def with_files(
    messages: Sequence[AnyMessage], turn_start: int, set_aside: Container[str], model: str
) -> list[AnyMessage]:
    """The messages as the model gets them. The latest files get the room that there is."""
    sent, room = list(messages), MAX_ATTACHED_CHARS
    for n, message in reversed(list(enumerate(messages))):
        if message.type != "human" or (isinstance(message.content, str) and not files_in(message)):
            continue
        files: list[dict[str, str]] = []
        for file in reversed(files_in(message)):
            if key_of(file, model) in set_aside:
                file = file | {"text": "[Set aside: too long for you. Ask for a part of it.]"}
            elif (room := room - len(file["text"])) < 0:
                file = file | {"text": "[No longer shown. Ask for it again if you need it.]"}
            files.insert(0, file)
        sent[n] = _as_sent(message, files, with_images=n >= turn_start)
    return sent


def latest_files(messages: Sequence[AnyMessage]) -> list[dict[str, str]]:
    """Their files, oldest first, as far back as one request has room for."""
    files = [file for message in messages if message.type == "human" for file in files_in(message)]
    sizes = accumulate(len(file["text"]) for file in reversed(files))
    return files[len(files) - sum(size <= MAX_ATTACHED_CHARS for size in sizes) :]


def too_long(files: Sequence[Mapping[str, str]], question: str) -> str:
    """The reply to a message whose files do not fit the model, in that message's language."""
    return _TOO_LONG[language(question)].format(", ".join(file["name"] for file in files))


def _as_sent(
    message: AnyMessage, files: Sequence[Mapping[str, str]], *, with_images: bool
) -> AnyMessage:
    """A user's message as the model gets it, with the text of these files after their words."""
    added = ""
    for file in files:
        text = file["text"].replace("</attachment", "‹/attachment")
        added += f'\n\n<attachment name="{file["name"]}">\n{text}\n</attachment>'
    has_image = any(block["type"] != "text" for block in message.content_blocks)
    if has_image and with_images:
        blocks = [{"type": "text", "text": added.lstrip()}] if added else []
        return message.model_copy(update={"content": [*message.content, *blocks]})
    note = "\n[An image, no longer shown. Ask for it again if you need it.]" * has_image
    return message.model_copy(update={"content": message.text + note + added})


async def _read(message: HumanMessage, user: str) -> HumanMessage:
    content: list[Any] = []
    files: list[dict[str, str]] = []
    for block in message.content_blocks:
        if block["type"] == "text":
            content.append({"type": "text", "text": block["text"]})
        elif block["type"] == "image":
            content.append(_image(block))
        else:
            files.append(await _file(block, user))
            if sum(len(file["text"]) for file in files) > MAX_ATTACHED_CHARS:
                raise BadFile(f"{TOO_MUCH_ATTACHED}.")
    return _copy(message, content, files)


def _copy(message: HumanMessage, content: Any, files: list[dict[str, str]]) -> HumanMessage:
    extras = message.additional_kwargs | ({"attachments": files} if files else {})
    return message.model_copy(update={"content": content, "additional_kwargs": extras})


def _is_file(block: Mapping[str, Any]) -> bool:
    return block["type"] not in ("text", "image")


async def _file(block: Mapping[str, Any], user: str) -> dict[str, str]:
    fields = {**block, **block.get("extras", {})}
    fields |= fields.get("metadata") or {}
    name = printable(str(fields.get("filename") or fields.get("title") or "attachment"))[:200]
    if isinstance(block.get("text"), str):
        return {"name": name, "text": printable(block["text"])}
    try:  # only now, since a project may have deleted the readers
        from hafiz.readers.base import Unreadable
        from hafiz.readers.isolated import read_isolated
    except ModuleNotFoundError:
        raise BadFile(
            f"Cannot read {name}: this assistant reads no files. Paste its text."
        ) from None
    try:
        content, _ = await read_isolated(
            _data(block, name),
            PurePath(name).suffix,
            _mime_type(block),
            user=user,
            seconds=READING_SECONDS,
            megabytes=READING_MB,
        )
    except Unreadable as cause:
        raise BadFile(f"Cannot read {name}: {cause}.") from None
    unread = f"\n\n[Partly read: {content.warning}]" if content.warning else ""
    return {"name": name, "text": printable(content.text.replace("\f", "\n\n")) + unread}


def _image(block: Mapping[str, Any]) -> Mapping[str, Any]:
    if block.get("url"):
        return block
    data = base64.b64encode(_data(block, "The image")).decode()
    return {"type": "image", "base64": data, "mime_type": _mime_type(block)}


def _data(block: Mapping[str, Any], name: str) -> bytes:
    """`data` and `mimeType` are what JavaScript clients call `base64` and `mime_type`."""
    try:
        return base64.b64decode(block.get("base64") or block["data"])
    except (KeyError, TypeError, ValueError):
        raise BadFile(
            f"{name} must be sent as base64: links and file ids are not fetched."
        ) from None


def _mime_type(block: Mapping[str, Any]) -> str:
    return str(block.get("mime_type") or block.get("mimeType") or "")
