"""Beginning a turn: who is speaking, what they said, and which turn this follows."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import AnyMessage

from . import branches, forgetting, runs, threads, upgrade
from .branches import Place
from .caller import Caller
from .errors import refuse
from .holdings import Holdings
from .messages import Exchange, exchanges, other_speaker, turn_id
from .records import Turn, clock
from .secrets import storable
from .session import QUOTABLE, Session
from .threads import Thread


async def begin(
    memory: Holdings, caller: Caller, state: runs.State, runtime: Any, *, is_delegated: bool
) -> Session:
    """`memory` has not been read yet. A turn that resumes is begun again, to the same effect."""
    mark, thread, path = runs.mark_of(state), runs.thread_of(runtime), runs.path_of(runtime)
    talk = [each for each in exchanges(state["messages"]) if each.asked]
    if not talk:
        refuse("no_message", "Memory cannot be used here, as no message of the user's is in sight.")
    asked = talk[-1].messages[0]
    key = mark["turn"] if "turn" in mark and not asked.id else turn_id(thread, asked)
    began = mark["began"] if mark.get("turn") == key and "began" in mark else clock()
    at = datetime.fromtimestamp(began / 1e6, UTC).isoformat()
    name = thread or threads.of_day(at, caller.scope.project)

    [item] = await memory.load(Thread.get(caller.scope, name))
    await upgrade.ensure(memory, wait=False)
    await forgetting.finish(memory)
    known = Thread.parse(item) if item and thread else None
    if known and known.project != caller.scope.project:  # A thread keeps its first project.
        memory = await memory.in_project(known.project)
        caller = replace(caller, scope=memory.scope)

    is_delegated = is_delegated or mark.get("delegated", False)
    if known and path and known.graph != path and not is_delegated:
        is_delegated = not await _is_the_users(known, talk)
    place = Place()
    if thread and not is_delegated:
        place = await _place(memory, thread, key, talk, mark, known, is_subgraph=bool(path))
    if place.branch:
        memory.unsaved, memory.marks = (place.branch,), memory.marks.and_(place.branch)

    private = mark.get("private", [])
    said = await _said(memory, thread, talk, private)
    spoken = [(other_speaker(each, caller.scope.user), each.text) for each in said]
    turn = Turn(
        id=key,
        text=_joined([f"{who}: {text}" if who else text for who, text in spoken]),
        at=at,
        order=clock(),
        began=began,
        thread=name,
        message=asked.id,
        parent=place.parent,
        checkpoint=runs.checkpoint_of(runtime),
        speakers=list(dict.fromkeys(who for who, _ in spoken if who)),
        model=caller.model,
        project=caller.scope.project,
    )
    turn = await _as_before(memory, turn, place)
    return Session(
        memory,
        caller,
        turn,
        own_words=_joined([text for who, text in spoken if not who]),
        place=place,
        thread=thread,
        note=Thread.after(turn).but(asked=_digest(talk), graph=path),
        is_private=not caller.learn or (asked.id or key) in private,
        # An agent that runs as a node loses its mark between turns, so check its replies too.
        follows_private=bool(private) or any(each.stamp.get("private") for each in talk),
        is_delegated=is_delegated,
        asked=asked,
        run=runs.this_run(),
        step=runtime.execution_info.task_id if runtime.execution_info else "",
    )


def _joined(texts: Sequence[str]) -> str:
    return storable("\n\n".join(texts)).strip()


async def _is_the_users(thread: Thread, talk: Sequence[Exchange]) -> bool:
    """Another graph had the last turn. Is this one handed the conversation, or given a task?"""
    has_last_turn = any(thread.tip in each.names(thread.id) for each in talk[-QUOTABLE:])
    return has_last_turn or await runs.came_as_input(thread.id, talk[-1])


async def _place(
    memory: Holdings,
    thread: str,
    key: str,
    talk: Sequence[Exchange],
    mark: runs.TurnMark,
    known: Thread | None,
    *,
    is_subgraph: bool,
) -> Place:
    """Which turn this one follows. Usually the thread's record shows it, and no turn is read."""
    if not known and (memory.is_upgraded or not memory.marks.all):
        return Place()
    if known and known.tip != key and known.tip not in memory.marks.left:
        is_alone = is_subgraph and len(talk) == 1
        if is_alone or known.asked == _digest(talk[:-1]):
            return Place(known.tip)
    recent = mark.get("recent", [])
    return await branches.placed(memory, thread, key, talk, recent, is_subgraph=is_subgraph)


def _digest(talk: Sequence[Exchange]) -> str:
    digest = 0
    for message in (each.messages[0] for each in talk):
        digest = zlib.crc32(f"{message.id}{message.text}".encode(errors="replace"), digest)
    return f"{len(talk)}:{digest}"


async def _said(
    memory: Holdings, thread: str | None, talk: Sequence[Exchange], private: Sequence[str]
) -> list[AnyMessage]:
    """The last message, and those just before it that have no reply and no turn of their own."""
    said = [talk[-1].messages[0]]
    for each in talk[-2::-1]:
        if any(message.type in ("ai", "tool") for message in each.messages):
            break
        message, names = each.messages[0], each.names(thread)
        is_private = message.id in private if message.id else bool(private)
        is_forgotten = not memory.marks.changed_turns.isdisjoint(names)
        if not (is_private or is_forgotten or await memory.stored_turns(names)):
            said.insert(0, message)
    return said


async def _as_before(memory: Holdings, turn: Turn, place: Place) -> Turn:
    """A turn that is answered again keeps its stored message: what was forgotten stays so."""
    if not place.before:
        return turn
    stored = (await memory.stored_turns([place.before.id])).get(place.before.id, place.before)
    return turn.but(
        id=stored.id,
        text=stored.text,
        at=stored.at,
        order=turn.order if place.branch else stored.order,
        checkpoint=stored.checkpoint,
        redacted=stored.redacted,
        gaps={side: spans for side, spans in stored.gaps.items() if side == "text"},
    )
