"""Half an emoji. JSON can spell one, as "\\ud83d", but no checkpoint or store can hold it."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk

T = TypeVar("T")


def mended(value: T) -> T:
    """A copy in which halves that a stream sent apart are joined, and a lone half is U+FFFD."""
    result: Any = value
    if isinstance(value, str):
        result = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    elif isinstance(value, list):
        result = [mended(item) for item in value]
    elif isinstance(value, dict):
        result = {mended(key): mended(item) for key, item in value.items()}
    elif isinstance(value, BaseMessage):
        result = value.model_copy(update=mended(dict(value)))
    return result  # type: ignore[no-any-return]


class MendsItsStream(BaseChatModel):
    """The server encodes each chunk for its client, long before the whole reply can be mended."""

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        held: ChatGenerationChunk | None = None
        stream: Any = super()._astream(*args, **kwargs)
        async with aclosing(stream):
            async for chunk in stream:
                held = held + chunk if held else chunk
                # A first half waits for the next chunk, which may bring the second.
                if not "\ud800" <= held.message.text[-1:] <= "\udbff":
                    yield _mended_chunk(held)
                    held = None
        if held:
            yield _mended_chunk(held)


def _mended_chunk(chunk: ChatGenerationChunk) -> ChatGenerationChunk:
    return chunk.model_copy(update={"message": mended(chunk.message), "text": mended(chunk.text)})
