"""A thread's messages as memory now holds them. The thread itself keeps what was said.

A turn that memory has is shown as it is stored, which is what a plan decided. Of other text, such
as a private turn or a tool's arguments, the sentences that a tombstone traces are left out.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from . import gaps
from .holdings import Holdings
from .marks import Marks, Tombstone
from .messages import Exchange, exchanges, reworded
from .records import FORGOTTEN, Side, Turn

_AS_HELD = "as_held"
"""In a copy's `additional_kwargs`: the marks by which it was made, so that none is made twice."""
_SAVED = ("text", "value")  # the arguments of memory's tools that hold a line
_RAW = ("tool_calls", "function_call", "reasoning_content", "reasoning")  # in `additional_kwargs`

_traced: LRUCache[int, frozenset[str]] = LRUCache(20_000)
"""By a hash of tombstones and an exchange: those that trace it. A long thread is searched once."""
_lock = threading.Lock()


async def as_held(
    memory: Holdings, thread: str | None, messages: Sequence[AnyMessage], current: str | None = None
) -> list[AnyMessage]:
    """The same number of messages, and the very same ones where nothing was forgotten.

    `current` is the turn in progress.
    """
    marks = memory.marks
    if not marks.tombstones:
        return list(messages)
    talk, suspects = exchanges(messages), {}
    for number, exchange in enumerate(talk):
        stones = _tracing(marks, exchange)
        stamped = exchange.stamp.get("turn")
        if stones or marks.changed_turns.intersection(
            [stamped] if stamped else exchange.names(thread)
        ):
            # A summary may have taken the message that a reply answers.
            names = [stamped] if stamped and not exchange.asked else exchange.names(thread)
            suspects[number] = names, stones
    turns = await memory.turns(name for names, _ in suspects.values() for name in names)

    shown = [exchange.messages for exchange in talk]
    for number, (names, stones) in suspects.items():
        turn = next((turns[name] for name in names if name in turns), None)
        if not turn and marks.changed_turns.intersection(names):  # It was deleted outright.
            turn = Turn(id=names[0], text="", at="2000-01-01", order=0, redacted=True)
        is_last = number == len(talk) - 1
        is_current = current in names or bool(current and is_last and not names)
        shown[number] = _View(talk[number], turn, stones, marks, is_current).messages()
    return [message for each in shown for message in each]


def _tracing(marks: Marks, exchange: Exchange) -> list[Tombstone]:
    """The tombstones that came after an exchange began, and have something to take from it."""
    began = exchange.stamp.get("began", 0) if exchange.asked else 0  # A summary is of any age.
    if not (stones := [stone for stone in marks.tombstones if stone.at >= began]):
        return []
    said = "\n".join(text for message in exchange.messages for text in _texts(message))
    key = hash((said, *(stone.id for stone in stones)))
    with _lock:
        found = _traced.get(key)
    if found is None:
        found = frozenset(stone.id for stone in stones if stone.repeats_in(said))
        with _lock:
            _traced[key] = found
    saved = _saved_by(exchange).values()
    return [s for s in stones if s.id in found or any(name in s.revisions for name in saved)]


@dataclass
class _View:
    """One exchange that has lost something."""

    exchange: Exchange
    turn: Turn | None
    stones: Sequence[Tombstone]
    marks: Marks
    is_current: bool

    def messages(self) -> list[AnyMessage]:
        return [self._shown(message) for message in self.exchange.messages]

    @property
    def _is_gone(self) -> bool:
        return bool(self.turn and self.turn.is_empty and not self.is_current)

    @property
    def _is_cut(self) -> bool:
        return bool(self.turn and self.turn.redacted and not self.is_current)

    def _shown(self, message: AnyMessage) -> AnyMessage:
        extras = message.additional_kwargs
        is_summary = extras.get("lc_source") and extras.get("current")  # made of viewed messages
        if is_summary or extras.get(_AS_HELD) == self.marks.digest:
            return message
        text, changes = self._text_of(message), dict[str, Any]()
        is_same = text == message.text
        if isinstance(message, AIMessage):
            changes["tool_calls"] = [self._call(call) for call in message.tool_calls]
            reasoning = _reasoning(message)
            is_same &= changes["tool_calls"] == message.tool_calls
            is_same &= self._cleaned(reasoning) == reasoning and not (reasoning and self._is_cut)
        if is_same:
            return message
        dropped = (*_RAW, "attachments") if self._is_gone else _RAW
        kept = {name: value for name, value in extras.items() if name not in dropped}
        changes["additional_kwargs"] = kept | {_AS_HELD: self.marks.digest}
        return reworded(message, text).model_copy(update=changes)

    def _text_of(self, message: AnyMessage) -> str:
        text, turn = str(message.text), self.turn
        if message is self.exchange.asked and self.is_current:
            # It may have to say what is to be forgotten. If it is being answered again, it has.
            has_asked = any(turn and stone.asked_in == turn.id for stone in self.marks.tombstones)
            is_again = has_asked and bool(turn and turn.outcome)
            return _stored(turn, "text", text) if turn and (is_again or not has_asked) else text
        if "lc_source" in message.additional_kwargs:  # A summary is of other turns too.
            return self._untraced(text)
        if turn and message is self.exchange.asked:
            return _stored(turn, "text", text)
        if turn and not self.is_current and _is_reply(message, self.exchange, turn):
            return _stored(turn, "reply", text)
        if message.type == "tool" and not self._may_have_told_tools():
            return text  # A document that shares its words is no repeat of it.
        return str(self._cleaned(text))

    def _may_have_told_tools(self) -> bool:
        arguments = [call["args"] for call in self.exchange.calls]
        is_unknown = not (self.turn or self.is_current)
        return self._is_cut or is_unknown or self._cleaned(arguments) != arguments

    def _call(self, call: ToolCall) -> ToolCall:
        """A save is known by the revision that it wrote, whatever its words."""
        arguments, blank = self._cleaned(call["args"]), list[str]()
        if "quote" in arguments:
            revision = _saved_by(self.exchange).get(call["id"])
            if revision in self.marks.forgotten_lines or (self._is_cut and not revision):
                blank = [*_SAVED, "quote"]
            elif self.turn and self._is_cut and str(arguments["quote"]) not in self.turn.text:
                blank = ["quote"]
        elif call["name"] == "forget" and arguments.get("only") and self._is_cut:
            blank = ["only"]
        arguments |= {name: FORGOTTEN for name in blank if name in arguments}
        return {**call, "args": arguments}

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._cleaned(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._cleaned(each) for each in value]
        if not isinstance(value, str) or not value:
            return value
        return FORGOTTEN if self._is_gone else self._untraced(value)

    def _untraced(self, text: str) -> str:
        spans = [gap for stone in self.stones for gap in stone.repeats_in(text)]
        return gaps.without(text, spans) or FORGOTTEN


def _stored(turn: Turn, side: Side, said: str) -> str:
    return (turn.side(side) or FORGOTTEN) if _has_changed(turn, side) else said


def _has_changed(turn: Turn, side: Side) -> bool:
    """An earlier release did not record which side had lost something."""
    return side in turn.gaps or (turn.redacted and not turn.gaps)


def _is_reply(message: AnyMessage, exchange: Exchange, turn: Turn) -> bool:
    if not (turn.reply or _has_changed(turn, "reply")):  # Memory never held it.
        return False
    if turn.reply_id:
        return message.id == turn.reply_id
    return message is exchange.messages[-1] and turn.outcome != "failed" and message.type == "ai"


def _saved_by(exchange: Exchange) -> dict[str | None, str]:
    """By a call's id, the revision that it saved."""
    results = (each for each in exchange.messages if isinstance(each, ToolMessage))
    return {each.tool_call_id: each.artifact for each in results if isinstance(each.artifact, str)}


def _reasoning(message: AnyMessage) -> list[str]:
    """What a model thought before it answered, which some providers are sent again."""
    blocks = [] if isinstance(message.content, str) else message.content
    thoughts = [
        b for b in blocks if isinstance(b, dict) and b.get("type") in ("reasoning", "thinking")
    ]
    extras = [message.additional_kwargs.get(name) for name in ("reasoning_content", "reasoning")]
    return list(_strings([*thoughts, *extras]))


def _texts(message: AnyMessage) -> Iterator[str]:
    yield message.text
    if isinstance(message, AIMessage):
        yield from _reasoning(message)
        yield from _strings([call["args"] for call in message.tool_calls])


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
