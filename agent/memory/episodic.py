"""Episodic memory: what was asked, what the assistant did and how it turned out. No model call."""

import asyncio
import time
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from agent.memory.storage import UserMemory, is_recallable, turn_id
from agent.records import Record, now
from store_config.text import printable

_REPLY_CHARS = 600
_TOLD = ("text", "steps", "reply", "outcome")


async def record_turn(
    memory: UserMemory,
    thread: str | None,
    turn: Sequence[BaseMessage],
    *,
    failed: bool = False,
    recalled: Sequence[str] = (),
    from_memory: bool = False,
    keep_reply: bool = True,
) -> None:
    """Write the episode of a turn, which begins with the user's message.

    The reply may repeat the memories that were `recalled` for it, so it is shown again only while
    they all exist. One that may repeat a document is not kept, as documents change and get closed.
    Admins see `unanswered` questions, so a turn that was about the user is not marked as one.
    """
    asked, last = turn[0], turn[-1]
    key, text = turn_id(thread, asked.id), printable(asked.text).strip()
    earlier, barred = await asyncio.gather(memory.get("episodic", key), memory.is_forgotten(key))
    steps, results = _steps(turn), [m for m in turn if isinstance(m, ToolMessage) and m.artifact]
    names_what_it_forgot = {"tool": "forget", "outcome": "worked"} in steps
    declined = last.response_metadata.get("incomplete") == "refusal"
    if not text or barred or names_what_it_forgot or declined:
        return
    found = [each for m in results if m.name == "search_memory" for each in m.artifact]
    saved = [m.artifact for m in results if m.name in ("remember", "set_rule")]
    is_personal = from_memory or bool(saved)
    keep_reply = keep_reply and isinstance(last, AIMessage)
    episode = {
        "id": key,
        "kind": "episodic",
        "text": text,
        "at": now(),
        "order": next_order(),
        "thread": thread,
        "message": asked.id,
        "steps": steps,
        "reply": printable(last.text)[:_REPLY_CHARS] if keep_reply else "",
        "outcome": "failed" if failed else "answered",
        "unanswered": not is_personal and any(step["outcome"] == "abstained" for step in steps),
        "recalled": [*recalled, *found],
        "saved": saved,
    }
    # A replayed run writes nothing new. A regenerated reply replaces the first.
    if not earlier or any(earlier.get(field) != episode[field] for field in _TOLD):
        await memory.index("episodic").write({key: episode})


async def add_lesson(memory: UserMemory, episode_id: str, lesson: str) -> Record | None:
    """Keep a lesson on its episode, so that the two are recalled and forgotten together."""
    episode = await memory.get("episodic", episode_id)
    if not episode or episode.get("lesson"):
        return None
    episode["lesson"] = printable(lesson).strip()[:_REPLY_CHARS]
    await memory.index("episodic").write({episode_id: episode})
    return episode


async def of_thread(memory: UserMemory, thread: str) -> list[Record]:
    episodes = (await memory.read("episodic")).records.values()
    mine = (e for e in episodes if e.get("thread") == thread and is_recallable(e))
    return sorted(mine, key=lambda episode: episode["order"])


def next_order() -> int:
    """Orders episodes that share a time, as the turns of an imported transcript do."""
    return time.time_ns() // 1000


def _steps(turn: Sequence[BaseMessage]) -> list[dict[str, str]]:
    """Each tool and how it went. What a tool returned is left out, as the user did not say it."""
    names = {c["id"]: c["name"] for m in turn if isinstance(m, AIMessage) for c in m.tool_calls}
    return [
        {"tool": names.get(message.tool_call_id, "unknown"), "outcome": _outcome(message)}
        for message in turn
        if isinstance(message, ToolMessage)
    ]


def _outcome(result: ToolMessage) -> str:
    details = result.artifact if isinstance(result.artifact, dict) else {}
    return "failed" if result.status == "error" else str(details.get("status", "worked"))
