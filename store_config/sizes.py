"""The limits on a turn's input. The server checks them before it stores a run, the graph after.

Messages may be as the client sent them, so any part of them may have any shape.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from store_config.settings import settings

MAX_FILE_MB = 10
MAX_IMAGE_MB = 4
MAX_IMAGES = 8
MAX_ATTACHED_CHARS = 100_000
TOO_MUCH_ATTACHED = (
    f"A turn takes {MAX_IMAGES} images and {MAX_ATTACHED_CHARS:,} characters of attached text. "
    "Send less, or ingest it as a document"
)

_REPLIES = ("ai", "assistant", "tool")
_IMAGES = ("image", "image_url", "input_image")


def fault(new: list[Any]) -> str | None:
    """Why the assistant would refuse these messages as one turn's input, if it would.

    The text in a file is not counted here: it is known only once the file has been read.
    """
    total, limit = 0, settings().max_message_chars
    for role, content in map(_parts, new):
        total += (length := sum(_length(each) for each in content if not _is_attachment(each)))
        if length > limit and role not in (*_REPLIES, "system", "developer"):
            return (
                f"The message has {length:,} characters and the limit is {limit:,}. "
                "Shorten it, or ingest it as a document"
            )
    if total > (limit := max(limit, settings().max_input_chars)):
        return f"The input has {total:,} characters and the limit is {limit:,}"
    blocks = attachments(new)
    for block in blocks:
        is_image = block.get("type") in _IMAGES
        kind, limit = ("An image", MAX_IMAGE_MB) if is_image else ("A file", MAX_FILE_MB)
        # Base64 spells three bytes in four characters. The margin is for the file's name and type.
        if is_over(limit * 10**6 * 4 // 3 + 1000, block):
            return f"{kind} is over the limit of {limit} MB"
    images = sum(block.get("type") in _IMAGES for block in blocks)
    if images > MAX_IMAGES or sum(map(_length, blocks)) > MAX_ATTACHED_CHARS:
        return TOO_MUCH_ATTACHED
    return None


def attachments(messages: list[Any]) -> list[dict[str, Any]]:
    """The images and files among the messages' blocks."""
    return [
        each for _, content in map(_parts, messages) for each in content if _is_attachment(each)
    ]


def surely_new(messages: list[Any]) -> list[Any]:
    """The messages that the thread cannot hold yet.

    A client may resend earlier turns with their ids. The thread merges those, so they are left out.
    """
    replies = (n for n, each in enumerate(messages) if _parts(each)[0] in _REPLIES)
    end = max(replies, default=-1)
    return [m for n, m in enumerate(messages) if n > end or not (type(m) is dict and m.get("id"))]


def is_over(limit: int, value: Any, aside: Sequence[Any] = ()) -> bool:
    """Whether its length as JSON, roughly and without the parts in `aside`, exceeds the limit."""
    size, pending, skipped = 0, [value], set(map(id, aside))
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list | str) and id(value) not in skipped:
            if (size := size + len(value)) > limit:
                return True
            if not isinstance(value, str):
                pending += [*value, *value.values()] if isinstance(value, dict) else value
    return False


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parts(message: Any) -> tuple[Any, list[Any]]:
    """The role and blocks of a message, in each spelling that LangChain takes."""
    if isinstance(message, BaseMessage):
        return message.type, listed(message.content)
    if isinstance(message, dict):
        return message.get("role") or message.get("type"), listed(message.get("content"))
    if isinstance(message, list) and len(message) == 2:
        return message[0], listed(message[1])
    return "user", [message]


def _is_attachment(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") != "text"


def _length(block: Any) -> int:
    text = block.get("text") if isinstance(block, dict) else block
    return len(text) if isinstance(text, str) else 0
