"""A thread's messages as memory now holds them. The thread itself keeps what was said.

A turn that memory has is shown as it is stored, which is what a plan decided. Of other text, such
as a private turn or a tool's arguments, the sentences that a tombstone traces are left out.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage

from . import gaps
from .holdings import Holdings
from .marks import Tombstone
from .messages import Exchange, exchanges, reworded
from .records import FORGOTTEN, Turn

_AS_HELD = "as_held"
"""In a copy's `additional_kwargs`: the marks by which it was made, so that none is made twice."""
_QUOTING = ("text", "quote", "value", "secret")  # the arguments of memory's own tools


async def as_held(
    memory: Holdings, thread: str | None, messages: Sequence[AnyMessage], current: str | None = None
) -> list[AnyMessage]:
    """The same number of messages, and the very same ones where nothing was forgotten.

    `current` is the turn in progress.
    """
    marks = memory.marks
    if not marks.tombstones:
        return list(messages)
    named = marks.changed_turns
    talk, suspects = exchanges(messages), {}
    for number, exchange in enumerate(talk):
        names = exchange.names(thread)
        if current in names:  # It has to say what is to be forgotten, and may be a regeneration.
            stones = list[Tombstone]()
            if any(stone.asked_in == current for stone in marks.tombstones):
                continue
        else:
            stones = [s for s in marks.tombstones if s.at >= exchange.stamp.get("began", 0)]
            is_new = exchange is talk[-1] and current and not names and not exchange.stamp
            stones = [] if is_new else stones
        said = "\n".join(text for message in exchange.messages for text in _texts(message))
        if (tracing := [s for s in stones if s.repeats_in(said)]) or named.intersection(names):
            suspects[number] = names, tracing
    turns = await memory.turns(name for names, _ in suspects.values() for name in names)

    shown = [exchange.messages for exchange in talk]
    for number, (names, tracing) in suspects.items():
        turn = next((turns[name] for name in names if name in turns), None)
        if not turn and named.intersection(names):
            turn = Turn(id=names[0], text="", at="2000-01-01", order=0, redacted=True)
        only_asked = current in names
        shown[number] = list(_shown(talk[number], turn, tracing, marks.digest, only_asked))
    return [message for each in shown for message in each]


def _shown(
    exchange: Exchange,
    turn: Turn | None,
    stones: Collection[Tombstone],
    digest: int,
    only_asked: bool,
) -> Iterator[AnyMessage]:
    is_gone, is_cut = bool(turn and turn.is_empty), bool(turn and turn.redacted)

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: cleaned(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(cleaned, value))
        if not isinstance(value, str) or not value:
            return value
        spans = [gap for stone in stones for gap in stone.repeats_in(value)]
        return FORGOTTEN if is_gone else gaps.without(value, spans) or FORGOTTEN

    calls = [call["args"] for call in exchange.calls]
    has_told_tools = is_cut or not turn or cleaned(calls) != calls
    for message in exchange.messages:
        extras, text = message.additional_kwargs, str(message.text)
        is_summary = extras.get("lc_source") and extras.get("current")  # made of viewed messages
        is_asked = message is exchange.asked
        if is_summary or extras.get(_AS_HELD) == digest or (only_asked and not is_asked):
            yield message
            continue
        if turn and is_asked:
            new = (turn.text or FORGOTTEN) if _has_changed(turn, "text") else text
        elif turn and _is_reply(message, exchange, turn):
            new = (turn.reply or FORGOTTEN) if _has_changed(turn, "reply") else text
        else:
            new = cleaned(text) if message.type != "tool" or has_told_tools else text
        changes: dict[str, Any] = {}
        if isinstance(message, AIMessage):
            blank = dict.fromkeys(_QUOTING if is_cut else (), FORGOTTEN)
            kept = [
                call | {"args": cleaned(args := call["args"]) | _only(blank, args, "quote" in args)}
                for call in message.tool_calls
            ]
            changes = {"tool_calls": kept} if kept != message.tool_calls else {}
        if new == text and not changes:
            yield message
            continue
        dropped = ("tool_calls", "function_call", "reasoning_content", *["attachments"] * is_gone)
        extras = {name: v for name, v in extras.items() if name not in dropped}
        changes["additional_kwargs"] = extras | {_AS_HELD: digest}
        yield reworded(message, new).model_copy(update=changes)


def _only(blank: dict[str, str], arguments: Collection[str], applies: bool) -> dict[str, str]:
    return {name: text for name, text in blank.items() if applies and name in arguments}


def _has_changed(turn: Turn, side: str) -> bool:
    """An earlier release did not record which side had lost something."""
    return side in turn.gaps or (turn.redacted and not turn.gaps)


def _is_reply(message: AnyMessage, exchange: Exchange, turn: Turn) -> bool:
    if not (turn.reply or _has_changed(turn, "reply")):  # Memory never held it.
        return False
    if turn.reply_id:
        return message.id == turn.reply_id
    return message is exchange.messages[-1] and turn.outcome != "failed" and message.type == "ai"


def _texts(message: AnyMessage) -> Iterator[str]:
    yield message.text
    for call in getattr(message, "tool_calls", ()):
        yield from map(str, call["args"].values())
