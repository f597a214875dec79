"""Asking a question again, as it was or edited, without losing what is finished.

A run begins by removing the reply that it is to replace. So the question names the checkpoint
that still holds that reply, and the reply is put back if the run ends without a whole one.
"""

from typing import Any

from langgraph_sdk.errors import APIStatusError

from hafiz import pauses
from hafiz.requests import Caller
from hafiz.turns import Message, extras, messages_in, removals, text_of
from hafiz.web import calls, views

_FALLBACK = "reply_at"


def input_for(question: Message, undone: list[Message], checkpoint: str | None) -> list[Message]:
    """The messages to send. `undone` is the one that `question` replaces, and all after it."""
    if not (turns := views.split(undone)):
        return [question]
    is_repeat = text_of(turns[0][0]).strip() == text_of(question).strip()
    kept = turns[0][: calls.settled(turns[0]) if is_repeat else 1]
    notes: dict[str, Any] = {}
    if carried := calls.to_carry(turns, kept):
        notes[calls.CARRIED] = carried
    if is_repeat and _is_answered(turns[0]):
        notes[_FALLBACK] = checkpoint
    question = question | {"additional_kwargs": extras(question) | notes}
    return [*removals(undone[len(kept) :]), question]


async def restore_reply(caller: Caller, thread: str, state: Any) -> bool:
    """If a reply was being written again and no whole one came, put the old one back."""
    turn = next(reversed(views.split(messages_in(state))), None)
    if not turn or not (checkpoint := extras(turn[0]).get(_FALLBACK)):
        return False
    if _is_answered(turn) or pauses.in_state(thread, state):
        return False
    try:
        before = messages_in(await caller.sdk.threads.get_state(thread, checkpoint_id=checkpoint))
        old = next((each for each in views.split(before) if each[0]["id"] == turn[0]["id"]), None)
        # After a further call, the old reply would no longer say what happened.
        if not old or turn[1 : calls.settled(turn)] != old[1 : calls.settled(old)]:
            return False
        notes = {key: value for key, value in extras(turn[0]).items() if key != _FALLBACK}
        kept = {message["id"] for message in old}
        unfinished = [message for message in turn if message["id"] not in kept]
        messages = [*removals(unfinished), turn[0] | {"additional_kwargs": notes}, *old[1:]]
        await caller.sdk.threads.update_state(thread, {"messages": messages}, as_node="model")
    except APIStatusError:  # The checkpoint has expired, or another tab has begun a run.
        return False
    return True


def _is_answered(turn: list[Message]) -> bool:
    reply = views.reply_of(turn)
    return bool(reply and not (reply.get("response_metadata") or {}).get("incomplete"))
