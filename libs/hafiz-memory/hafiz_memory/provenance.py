"""What a prompt or a reply may hold that is not the user's: documents, files and tools' results."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from .formats import Json
from .messages import Exchange, is_typed, other_speaker
from .records import LESSONS, RULES, Line, Turn
from .text import words

_FOLLOW_UP_WORDS, _LOOK_BACK = 5, 30


class Sources(Protocol):
    """Documents, as far as memory needs to know them. A passage is any JSON object."""

    def passages(self, message: AnyMessage) -> Sequence[Mapping[str, Any]]:
        """The passages that a tool's result shows or a reply cites, without their text."""

    def uncited(self, reply: AIMessage) -> str:
        """A reply's text without its citations, which mean nothing in another conversation."""

    async def stand(self, runtime: Any, user: str, passages: Sequence[Json]) -> list[bool]:
        """For each, whether it is unchanged and the user may still read it."""


class Behind(NamedTuple):
    """What a reply drew on."""

    passages: list[Json]
    is_outside: bool
    """Whether it repeats a memory that came from outside."""
    is_about_user: bool
    """Whether it repeats a fact or an earlier turn, and so was answered from memory."""


def brings_text(messages: Sequence[AnyMessage], own_tools: Sequence[str], user: str) -> bool:
    """Whether any of the messages could have been written by someone else."""
    names = {c["id"]: c["name"] for m in messages if isinstance(m, AIMessage) for c in m.tool_calls}

    def is_outside(message: AnyMessage) -> bool:
        if isinstance(message, ToolMessage):
            return names.get(message.tool_call_id) not in own_tools
        if not is_typed(message):  # a system message, a summary, or what a client relays
            return message.type != "ai" or "lc_source" in message.additional_kwargs
        blocks = [] if isinstance(message.content, str) else message.content_blocks
        has_files = "attachments" in message.additional_kwargs
        return (
            has_files
            or bool(other_speaker(message, user))
            or any(b["type"] != "text" for b in blocks)
        )

    return any(map(is_outside, messages))


def behind(
    reply: str,
    earlier: Sequence[Exchange],
    now: Exchange,
    shown: Sequence[Line | Turn],
    sources: Sources | None,
) -> Behind:
    asked = now.messages[0].text
    own = _marks(reply) - _marks(asked)

    def echoes(text: str, share: float = 0.15) -> bool:
        """Whether the reply has a text's figure, or more of its wording than a stock phrase."""
        shared = own & _marks(text) if own else set()
        return any(len(mark) == 1 for mark in shared) or len(shared) > min(8, share * len(own))

    def whole(memory: Line | Turn) -> str:
        return f"{memory.text} {memory.reply}" if isinstance(memory, Turn) else memory.text

    foreign = (each for each in shown if each.outside or getattr(each, "passages", None))
    echoed = [each for each in foreign if echoes(whole(each))]
    passages = [p for each in echoed if isinstance(each, Turn) for p in each.passages]
    if sources and reply:
        before = [message for each in earlier[-_LOOK_BACK:] for message in each.messages]
        read = [*now.messages, *(m for m in before if sources.passages(m) and echoes(m.text))]
        for each in earlier[::-1] if _is_follow_up(now) else ():
            read += each.messages[-1:] if sources.passages(each.messages[-1]) else each.messages
            if not _is_follow_up(each):
                break
        cited = sources.passages(now.messages[-1])
        passages += map(dict, cited or (p for message in read for p in sources.passages(message)))
    # A rule or a lesson can tell the model what to say when it does not know.
    told = (each.text for each in shown if each.kind not in (RULES.name, LESSONS.name))
    has_searched = any(isinstance(message, ToolMessage) for message in now.messages)
    return Behind(
        list({str(each): each for each in passages}.values()),
        any(each.outside for each in echoed),
        has_searched and any(echoes(text, share=0) for text in told),
    )


def _is_follow_up(exchange: Exchange) -> bool:
    """A short message, such as "Shorter, please". Its reply draws on what the last one did."""
    return len(words(exchange.messages[0].text)) <= _FOLLOW_UP_WORDS and not exchange.calls


def _marks(text: str) -> set[tuple[str, ...]]:
    """Its figures, and each three words in a row."""
    found = words(text)
    figures = {(word,) for word in found if len(word) > 1 and re.search(r"\d", word)}
    return figures | set(zip(found, found[1:], found[2:], strict=False))
