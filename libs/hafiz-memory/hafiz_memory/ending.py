"""Ending a turn: what is kept of its reply, and storing it."""

import json
from collections.abc import Sequence

from langchain_core.messages import AnyMessage, ToolMessage
from pydantic_core import to_jsonable_python

from . import forgetting, gaps, leases, provenance, turns
from .errors import log
from .marks import Branch, Full
from .messages import Exchange, exchanges
from .provenance import Sources
from .records import SIDES, Step, Turn, clock, key_of
from .runs import State
from .secrets import secrets_in, storable
from .session import QUOTABLE, Session

_RECENT = 5  # A reply may repeat a key from so many messages before.


def finished(
    session: Session, state: State, tools: Sequence[str], sources: Sources | None, *, failed: bool
) -> Turn:
    """The turn to store. `tools` has the names of memory's own."""
    messages: list[AnyMessage] = state["messages"]
    *earlier, now = exchanges(messages)
    last = None if failed else _answer(now, tools)
    noticed = noticed_secrets([*earlier[-QUOTABLE:], now])
    asked = (each.messages[0].text for each in [*earlier[-_RECENT:], now])
    secrets = [*noticed, *(secret for text in asked for secret in secrets_in(text))]
    reply = storable(_reply(state, last, sources), secrets) if last else ""
    steps = _steps(now, secrets)
    behind = provenance.behind(reply, earlier, now, session.shown, sources)
    has_saved = any(m.type == "tool" and isinstance(m.artifact, str) for m in now.messages)
    has_abstained = any(step.outcome == "abstained" for step in steps)
    turn = session.turn.but(
        reply="" if session.follows_private else reply,  # It may repeat the private turn.
        reply_id=last and last.id,
        outcome="answered" if last else "failed",
        ended=clock(),
        steps=steps,
        unanswered=has_abstained and not (has_saved or behind.is_about_user),
        shown=list(dict.fromkeys(map(key_of, session.shown))),
        lessons=session.recalled.lessons if session.recalled else [],
        passages=behind.passages,
        outside=behind.is_outside or session.brought_in(messages, tools),
    )
    for secret in noticed:
        for side in SIDES:
            turn = gaps.with_gaps(turn, side, forgetting.secret_gaps(turn, side, secret))
    return turn


async def store(session: Session, turn: Turn | None, write: turns.Write) -> bool:
    """Store the turn or, if it is private, only what its edit takes back. False if it is full."""
    memory, place = session.memory, session.place
    if place.before and session.is_private:  # It is answered again, in private.
        marks = [place.branch] if place.branch else memory.marks.of(Branch)
        left = {name for mark in marks if mark.id == session.thread for name in mark.left}
        place.branch = Branch(id=str(session.thread), left=sorted({*left, place.before.id}))

    room = await memory.room()
    fits = not turn or len(turn.text) + len(turn.reply) <= room
    if turn and fits and _is_news(turn, place.before):
        await turns.record(memory, turn, session.notes(), write)
        if place.before and place.before.reply:  # The index lets go of the reply it replaces.
            await turns.scrub(memory, [turn.id])
    elif place.branch:
        await memory.write_marks(place.branch)
    for edited in (each for each in place.left if each.unanswered):
        async with leases.held(memory):
            await turns.amend(memory, edited.id, unanswered=False)  # It leaves the admins' report.
    if not fits:
        log.warning("memory_full")
        await memory.write_marks(Full(room=room))
    return fits


def _is_news(turn: Turn, before: Turn | None) -> bool:
    if not before:
        return True
    is_worse = before.outcome == "answered" and turn.outcome == "failed"
    is_same = (before.outcome, before.reply) == (turn.outcome, turn.reply)
    return not (before.is_empty or is_worse or is_same)


def noticed_secrets(talk: Sequence[Exchange]) -> list[str]:
    """The passwords that the model has pointed out."""
    calls = (call for each in talk for call in each.calls if call["name"] == "hide_secret")
    return [str(call["args"].get("secret", "")) for call in calls]


def _answer(now: Exchange, tools: Sequence[str]) -> AnyMessage | None:
    """The last message, other than the result of a save that was made alongside."""
    own = {call["id"] for call in now.calls if call["name"] in tools}
    others = [m for m in now.messages[1:] if getattr(m, "tool_call_id", "") not in own]
    return others[-1] if others else None


def _reply(state: State, last: AnyMessage, sources: Sources | None) -> str:
    """A turn may also end in a structured answer, or in a tool whose result is the answer."""
    if last.type == "ai":
        return sources.uncited(last) if sources else str(last.text)
    if (answer := state.get("structured_response")) is not None:
        return json.dumps(to_jsonable_python(answer, fallback=str), ensure_ascii=False)
    return str(last.text)


def _steps(now: Exchange, secrets: Sequence[str]) -> list[Step]:
    names, found = {call["id"]: call["name"] for call in now.calls}, []
    for result in (message for message in now.messages if isinstance(message, ToolMessage)):
        details = result.artifact if isinstance(result.artifact, dict) else {}
        tool = names.get(result.tool_call_id, "unknown")
        step = Step(tool=tool, outcome=str(details.get("status", "worked")))
        if result.status == "error":
            step = step.but(outcome="failed", error=storable(result.text, secrets)[:300])
        found.append(step)
    return found
