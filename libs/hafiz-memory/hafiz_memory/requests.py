"""Putting memory into a model's request, and recording on the reply what it was given."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, SystemMessage

from . import lookup, prompts, views
from .excerpts import inert
from .messages import STAMP, Stamp, last_exchange, reworded, stamp_of, with_text
from .records import new_id
from .session import Session

_THINKING = ("thinking", "redacted_thinking")


async def with_memory(
    session: Session, request: ModelRequest[Any], tools: Sequence[str]
) -> tuple[ModelRequest[Any], Stamp]:
    memory, turn = session.memory, session.turn
    messages = await views.as_held(memory, session.thread, request.messages, turn.id)
    recalled = await session.recall(messages)
    now = last_exchange(messages)
    if now and lookup.results_in(now.messages):  # A search may find what was just saved.
        await memory.load()
    messages, session.found = await lookup.with_found(memory, messages, session.caller.zone)

    is_private = session.is_private and not session.is_delegated
    notes = [recalled.notes, prompts.PRIVATE * is_private, prompts.FULL * session.is_full]
    saving = prompts.SAVING * ({"remember", "set_rule"} <= set(tools) and not session.is_delegated)
    section = "\n\n".join(filter(None, [f"{prompts.GUIDANCE}\n{saving}".strip(), recalled.system]))
    stamp = Stamp(turn=turn.id, began=turn.began, prompt=new_id(section, notes, turn.began))
    if is_private:
        stamp["private"] = True

    messages = [_as_sent(message, stamp) for message in messages]
    if now and (text := "\n".join(filter(None, notes))):
        asked = len(messages) - len(now.messages)
        messages[asked] = with_text(messages[asked], f"<notes>\n{text}\n</notes>")
    system = with_text(request.system_message or SystemMessage(""), section)
    return request.override(system_message=system, messages=messages), stamp


def stamped(response: ModelResponse, stamp: Stamp) -> ModelResponse:
    inner = getattr(response, "model_response", response)
    for message in getattr(inner, "result", [inner]):
        if isinstance(message, AIMessage):
            message.response_metadata = message.response_metadata | {STAMP: stamp}
    return response


def _as_sent(message: AnyMessage, stamp: Stamp) -> AnyMessage:
    if message.type == "human":
        # A user cannot type notes of their own, and pass them off as the team's lessons.
        return message if (text := inert(message.text)) == message.text else reworded(message, text)
    if isinstance(message, AIMessage) and isinstance(message.content, list):
        # Claude rejects its own thinking once the request that produced it has changed, as that
        # of an earlier turn has: it has lost its notes.
        is_stale = stamp_of(message).get("prompt") != stamp["prompt"]
        kept = [b for b in message.content if isinstance(b, str) or b.get("type") not in _THINKING]
        if is_stale and len(kept) < len(message.content):
            return message.model_copy(update={"content": kept or ""})
    return message
