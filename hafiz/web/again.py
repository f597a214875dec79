"""Asking a question again, as it was or edited, without losing what is finished.

Such a run begins by removing the old reply, and any later turns. So the question notes the
checkpoint that still holds them. If the run ends without a whole reply, the old one is put back.
If the question itself is refused, everything is.
"""

from typing import Any

from langgraph_sdk.errors import APIStatusError

from hafiz import pauses
from hafiz.requests import Caller
from hafiz.turns import Message, extras, messages_in, removals, text_of
from hafiz.web import calls, views

_BEFORE = "thread_at"
"""A note on the question: the thread's checkpoint just before it was sent."""
_FALLBACK = "reply_at"
"""A note on a repeated question: the checkpoint that holds its last whole reply."""


def input_for(question: Message, undone: list[Message], checkpoint: str | None) -> list[Message]:
    """The messages to send. `undone` is the one that `question` replaces, and all after it."""
    if not (turns := views.split(undone)):
        return [question]
    turn = turns[0]
    is_repeat = text_of(turn[0]).strip() == text_of(question).strip()
    kept = turn[: calls.settled(turn) if is_repeat else 1]
    notes: dict[str, Any] = {_BEFORE: checkpoint}
    if carried := calls.to_carry(turns, kept):
        notes[calls.CARRIED] = carried
    if is_repeat:
        notes[_FALLBACK] = checkpoint if _is_answered(turn) else extras(turn[0]).get(_FALLBACK)
    question = question | {"additional_kwargs": extras(question) | notes}
    return [*removals(undone[len(kept) :]), question]


async def restore(caller: Caller, thread: str, state: Any) -> bool:
    """Put back what the last run removed and did not replace. Returns whether there was any."""
    if pauses.in_state(thread, state):
        return False
    update = caller.sdk.threads.update_state
    try:
        if checkpoint := await _before_refusal(caller, thread, state):
            await update(thread, None, as_node="__copy__", checkpoint_id=checkpoint)
        elif messages := await old_reply(caller, thread, messages_in(state)):
            await update(thread, {"messages": messages}, as_node="model")
        else:
            return False
    except APIStatusError:  # The checkpoint has expired, or another tab has begun a run.
        return False
    return True


async def old_reply(caller: Caller, thread: str, messages: list[Message]) -> list[Message]:
    """The input that gives the last turn its old reply back, if it has no whole new one.

    Calls that the new attempt made stay before that reply, so that none is hidden or made twice.
    """
    turn = next(reversed(views.split(messages)), None)
    if not turn or _is_answered(turn) or not (checkpoint := extras(turn[0]).get(_FALLBACK)):
        return []
    try:
        before = messages_in(await caller.sdk.threads.get_state(thread, checkpoint_id=checkpoint))
    except APIStatusError:  # The checkpoint has expired.
        return []
    old = next((each for each in views.split(before) if each[0]["id"] == turn[0]["id"]), None)
    return [*removals(turn[calls.settled(turn) :]), *old[calls.settled(old) :]] if old else []


async def _before_refusal(caller: Caller, thread: str, state: Any) -> str | None:
    """The checkpoint to go back to, if the last run replaced a question with one that was refused.

    The assistant removes a question that it refuses, so the note is read from the run's input.
    """
    turn = (state["values"] or {}).get("turn") or {}
    if not (turn.get("refusal") and any(task.get("error") for task in state["tasks"])):
        return None
    runs = await caller.sdk.runs.list(thread, limit=1)
    sent = views.sent_with(runs[0]) if runs else []
    return extras(sent[-1]).get(_BEFORE) if sent else None


def _is_answered(turn: list[Message]) -> bool:
    reply = views.reply_of(turn)
    return bool(reply and not (reply.get("response_metadata") or {}).get("incomplete"))
