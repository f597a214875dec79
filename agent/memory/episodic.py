"""Episodic memory: what was asked, what the assistant did and how it turned out. No model call."""

import asyncio
import time
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from agent.memory.shelf import Shelf, now, turn_id
from agent.records import Record
from store_config.text import printable

_REPLY_CHARS = 600


async def record_turn(
    shelf: Shelf, thread: str | None, turn: Sequence[BaseMessage], *, failed: bool = False
) -> None:
    """Write the episode of a turn, which begins with the user's message."""
    asked, last = turn[0], turn[-1]
    key, text = turn_id(thread, asked.id), printable(asked.text).strip()
    earlier, forgotten = await asyncio.gather(shelf.get("episodic", key), shelf.is_forgotten(key))
    replayed = earlier and earlier["text"] == text and earlier["outcome"] != "failed"
    steps = _steps(turn)
    repeats_what_it_forgot = {"tool": "forget", "outcome": "worked"} in steps
    if not text or forgotten or replayed or repeats_what_it_forgot:
        return
    episode = {
        "id": key,
        "kind": "episodic",
        "text": text,
        "at": now(),
        "order": next_order(),
        "thread": thread,
        "message": asked.id,
        "steps": steps,
        "reply": printable(last.text)[:_REPLY_CHARS] if isinstance(last, AIMessage) else "",
        "outcome": "failed" if failed else "answered",
    }
    await shelf.mirror("episodic").write({key: episode})


async def add_lesson(shelf: Shelf, episode_id: str, lesson: str) -> Record | None:
    """Keep a lesson on its episode, so that the two are recalled and forgotten together."""
    episode = await shelf.get("episodic", episode_id)
    if not episode or episode.get("lesson"):
        return None
    episode["lesson"] = printable(lesson).strip()[:_REPLY_CHARS]
    await shelf.mirror("episodic").write({episode_id: episode})
    return episode


async def of_thread(shelf: Shelf, thread: str) -> list[Record]:
    episodes = (await shelf.read("episodic")).records.values()
    mine = (e for e in episodes if e.get("thread") == thread and not e.get("withheld"))
    return sorted(mine, key=lambda episode: episode["order"])


def next_order() -> int:
    """Orders episodes that share a time, as the turns of an imported transcript do."""
    return time.time_ns() // 1000


def _steps(turn: Sequence[BaseMessage]) -> list[dict[str, str]]:
    """Each tool and how it went. Its result is left out: that is not the user's to be recalled."""
    names = {c["id"]: c["name"] for m in turn if isinstance(m, AIMessage) for c in m.tool_calls}
    return [
        {"tool": names.get(message.tool_call_id, "unknown"), "outcome": _outcome(message)}
        for message in turn
        if isinstance(message, ToolMessage)
    ]


def _outcome(result: ToolMessage) -> str:
    if result.status == "error":
        return "failed"
    return (
        str(result.artifact.get("status", "worked"))
        if isinstance(result.artifact, dict)
        else "worked"
    )
