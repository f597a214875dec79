"""The <notes> in a prompt are for the model. If it copies them, the user must not see it."""

import re
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

M = TypeVar("M", bound=AIMessage)

_OPENING = "<notes>"
# Code comes first, so that it is passed over: a reply may be about XML that has such an element.
_CODE_OR_NOTES = re.compile(r"(```.*?(?:```|\Z)|`<notes>)|<notes>.*?(?:</notes>|\Z)", re.S | re.I)

_untagged: ContextVar[frozenset[str]] = ContextVar("untagged_notes", default=frozenset())


@contextmanager
def also_hiding(lines: Iterable[str]) -> Iterator[None]:
    """For a model call whose notes have no tags: a reply loses each of these lines."""
    token = _untagged.set(frozenset(filter(None, lines)))
    try:
        yield
    finally:
        _untagged.reset(token)


def visible(text: str) -> str:
    if hidden := _untagged.get():
        text = "".join(line for line in text.splitlines(True) if line.strip() not in hidden)
    return _CODE_OR_NOTES.sub(lambda match: match[1] or "", text) if "<" in text else text


def without_notes(reply: AIMessage) -> AIMessage:
    text = visible(reply.text)
    return reply if text == reply.text else _with_text(reply, text.strip())


class HidesNotes(BaseChatModel):
    """The same for a stream. What may be the start of a note waits for the next chunk."""

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        said, shown, last = "", "", AIMessageChunk(content="")
        stream: Any = super()._astream(*args, **kwargs)
        async with aclosing(stream):
            async for chunk in stream:
                if text := chunk.message.text:
                    said, last = said + text, chunk.message
                    new = _settled(visible(said))[len(shown) :]
                    shown += new
                    if new != text:
                        changes = {"message": _with_text(chunk.message, new), "text": new}
                        chunk = chunk.model_copy(update=changes)
                yield chunk
        if rest := visible(said)[len(shown) :]:
            content = _with_text(last, rest).content
            yield ChatGenerationChunk(message=AIMessageChunk(content=content, id=last.id))


def _settled(text: str) -> str:
    last_line = text.rpartition("\n")[2]
    if any(line.startswith(last_line.strip()) for line in _untagged.get()):
        return text.removesuffix(last_line)
    start = text.rfind("<", -len(_OPENING))
    return text[:start] if start >= 0 and _OPENING.startswith(text[start:].lower()) else text


def _with_text(message: M, text: str) -> M:
    """The first block of text gets it all. Other blocks, such as thinking, stay as they are."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    blocks, texts = list[Any](), iter([text])
    for block in message.content:
        if isinstance(block, str):
            block = next(texts, "")
        elif block.get("type") == "text":
            block = block | {"text": next(texts, "")}
        blocks.append(block)
    return message.model_copy(update={"content": blocks})
