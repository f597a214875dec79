"""Reading a list of messages: who spoke, and where each turn begins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard, TypeVar

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolCall
from typing_extensions import TypedDict

from .migrations import first_turn_id
from .records import new_id
from .text import fold

M = TypeVar("M", bound=BaseMessage)

STAMP = "memory"
"""The key of a `Stamp` in a reply's `response_metadata`."""


class Stamp(TypedDict, total=False):
    """What is recorded on each reply as it is written."""

    turn: str
    began: int
    prompt: str
    """A digest of what memory added to its request."""
    private: bool


def stamp_of(message: BaseMessage) -> Stamp:
    stamp = message.response_metadata.get(STAMP)
    return stamp if isinstance(stamp, dict) else Stamp()  # type: ignore[return-value]


def is_typed(message: BaseMessage) -> TypeGuard[HumanMessage]:
    """Whether a person wrote it. A summary has their role too."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs


def other_speaker(message: BaseMessage, user: str) -> str | None:
    """The `name` on a message, unless it is the user's own."""
    name = message.name or ""
    return name if name and fold(name) != fold(user) else None


def turn_id(thread: str | None, message: BaseMessage, nonce: str = "") -> str:
    """A message that is sent again with other words begins another turn."""
    return new_id("turn", thread, message.id or nonce, fold(message.text).split())


@dataclass
class Exchange:
    """One message of a person's, and all that follows it until the next."""

    messages: list[AnyMessage]

    @property
    def asked(self) -> AnyMessage | None:
        """None for what comes before the first."""
        return self.messages[0] if is_typed(self.messages[0]) else None

    @property
    def stamp(self) -> Stamp:
        return next(filter(None, map(stamp_of, self.messages)), Stamp())

    def names(self, thread: str | None) -> list[str]:
        """The ids that its turn may be stored under."""
        if not (asked := self.asked):
            return []
        if not asked.id:  # Some reducers give none.
            return [self.stamp["turn"]] if "turn" in self.stamp else []
        return [turn_id(thread, asked), *([] if self.stamp else [first_turn_id(thread, asked.id)])]

    @property
    def calls(self) -> list[ToolCall]:
        return [call for m in self.messages if isinstance(m, AIMessage) for call in m.tool_calls]


def exchanges(messages: Sequence[AnyMessage]) -> list[Exchange]:
    found: list[Exchange] = []
    for message in messages:
        if is_typed(message) or not found:
            found.append(Exchange([]))
        found[-1].messages.append(message)
    return found


def last_exchange(messages: Sequence[AnyMessage]) -> Exchange | None:
    starts = (n for n in range(len(messages) - 1, -1, -1) if is_typed(messages[n]))
    return None if (start := next(starts, None)) is None else Exchange(list(messages[start:]))


def with_text(message: M, text: str) -> M:
    """A copy with more text at its end."""
    if isinstance(content := message.content, str):
        return message.model_copy(update={"content": f"{content}\n\n{text}" if content else text})
    return message.model_copy(update={"content": [*content, {"type": "text", "text": text}]})


def reworded(message: M, text: str) -> M:
    """A copy with other text. A person's message keeps its images and files."""
    others = [b for b in message.content_blocks if b["type"] != "text"] * (message.type == "human")
    content = [{"type": "text", "text": text}, *others] if others else text
    return message.model_copy(update={"content": content})
