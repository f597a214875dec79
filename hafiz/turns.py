"""A turn of the assistant as its clients see it: the stream's events, and the saved messages."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from langgraph_sdk.schema import StreamPart

from hafiz.client import run_failure
from hafiz.marks import settled

Message = dict[str, Any]

STREAM_USAGE = "stream-usage"
"""A run with this tag streams the tokens of each model call: see hafiz/admin/usage.py."""
MAX_COMMENT_CHARS = 2_000
"""Of the comment that goes with a rating."""

_SOURCE_LIST = re.compile(r"\n\n(?:- \[\d+\] .*\n?)+\Z")


@dataclass
class Turn:
    """What a run has streamed so far. The draft may be dropped; only `state` is final."""

    run_id: str | None = None
    draft: str = ""
    draft_id: str | None = None
    progress: dict[str, Any] | None = None
    """What the assistant is busy with, until it writes again."""
    remembered: list[dict[str, str]] = field(default_factory=list)
    forgot: list[str] = field(default_factory=list)
    memory_full: bool = False
    """Whether the turn was not remembered, as the user's memory has no room."""
    usage: Counter[str] = field(default_factory=Counter)
    state: dict[str, Any] = field(default_factory=dict)

    @property
    def shown(self) -> str:
        """As much of the draft as is safe to show, with the saved reply's marks."""
        return settled(self.draft, self.state.get("messages", [])).rstrip()

    async def follow(self, parts: AsyncIterator[StreamPart]) -> AsyncIterator[None]:
        """Add each event, and yield after it. A run's error is raised as a `Failure`.

        The server sends the error before it frees the thread, and ends the stream after. So the
        error waits for that end, or a retry would find the thread still busy.
        """
        failure = None
        async for part in parts:
            if part.event == "error":
                failure = failure or run_failure(part.data)
            else:
                self._take(part)
                yield
        if failure:
            raise failure

    def _take(self, part: StreamPart) -> None:
        data: Any = part.data
        match part.event, data:
            case "metadata", {"run_id": run_id}:
                self.run_id = run_id
            case "values", dict():
                self.state = data
            case "custom", {"progress": dict() as progress}:
                self.progress = progress
            case "custom", {"remembered": memory}:
                self.remembered.append(memory)
            case "custom", {"forgot": ids}:
                self.forgot += ids
            case "custom", {"memory_full": True}:
                self.memory_full = True
            case "custom", {"usage": tokens}:
                self.usage.update(tokens)
            case "messages", [token, _]:  # stream_mode "messages-tuple" sends each token
                self._write(token, self.draft if token["id"] == self.draft_id else "")
            case "messages/partial", [message]:  # and "messages" sends all the text so far
                self._write(message, "")

    def _write(self, message: Message, before: str) -> None:
        if message["type"] in ("ai", "AIMessageChunk") and (text := text_of(message)):
            self.draft, self.draft_id, self.progress = before + text, message["id"], None


def text_of(message: Message) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "".join(block if isinstance(block, str) else block.get("text", "") for block in content)


def extras(message: Message) -> dict[str, Any]:
    return message.get("additional_kwargs") or {}


def is_summary(message: Message) -> bool:
    """A summary has the user's role, but a model wrote it."""
    return extras(message).get("lc_source") == "summarization"


def is_question(message: Message) -> bool:
    return bool(message["type"] == "human" and not is_summary(message))


def messages_in(state: Mapping[str, Any]) -> list[Message]:
    """Those of a thread's state, or of the thread as a search lists it."""
    messages: list[Message] = (state.get("values") or {}).get("messages", [])
    return messages


def without_sources(reply: Message) -> str:
    """A reply's text, for a client that draws the list of sources itself."""
    text = text_of(reply)
    return _SOURCE_LIST.sub("", text) if extras(reply).get("citations") else text


def removals(messages: list[Message]) -> list[Message]:
    """The input that takes these messages out of their thread, to ask again from there."""
    return [{"type": "remove", "id": message["id"], "content": ""} for message in messages]
