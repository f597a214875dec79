"""Forgetting one memory, with every place in memory that repeats it."""

import asyncio
from collections.abc import Mapping

from agent.access import refuse
from agent.memory import revisions
from agent.memory.shelf import Kind, Shelf, source_turn
from agent.memory.support import coverage
from agent.records import Record

_STATES = 0.75  # a text with this share of a statement's words states it
_ECHOES = 0.3  # the assistant rephrases, so less is needed to drop a reply
_SAME_MEANING = 0.85
_REVISED: tuple[Kind, ...] = ("semantic", "procedural")


async def forget(shelf: Shelf, memory_id: str) -> list[str]:
    """Delete a memory with its history and the episodes that state it. Return their ids.

    Forgetting an episode also forgets the facts that were learned from it.
    """
    lineages = await revisions.load_all(shelf)
    episodes = await shelf.read("episodic")
    if named := revisions.find(lineages, memory_id):
        doomed, statements, turns = [named], set(), set()
    elif episode := episodes.records.get(memory_id):
        doomed = [each for each in lineages if source_turn(each.current) == memory_id]
        statements, turns = {episode["text"]}, {memory_id}
    else:
        refuse("unknown_id", f"No memory has the id {memory_id!r}.")

    versions = [revision for each in doomed for revision in each.revisions]
    statements |= {revision["text"] for revision in versions}
    turns |= {source_turn(revision) for revision in versions if revision["source"]["message"]}
    changes: dict[str, Record | None] = {}
    for statement in statements:
        alike = await shelf.store.asearch(episodes.namespace, query=statement, limit=50)
        turns |= {item.key for item in alike if (item.score or 0) >= _SAME_MEANING}
        changes |= await asyncio.to_thread(_repeats, statement, episodes.records | changes)
    turns |= {key for key, episode in changes.items() if episode is None}

    # The named memory goes last, so a forget that is cut short can be repeated.
    await shelf.mark_forgotten(turns)
    deleted = sorted(turns & episodes.records.keys(), key=lambda key: key == memory_id)
    for kind in _REVISED:
        await _unquote(shelf, kind, statements)
    await episodes.write({key: e for key, e in changes.items() if key not in turns})
    await episodes.write(dict.fromkeys(deleted))
    for kind in _REVISED:
        await shelf.mirror(kind).write({r["revision"]: None for r in versions if r["kind"] == kind})
    return [each.current["id"] for each in doomed] + deleted


def _repeats(statement: str, episodes: Mapping[str, Record | None]) -> dict[str, Record | None]:
    """None for each episode that states it; for each that only echoes it, a copy without that."""
    changes: dict[str, Record | None] = {}
    for key, episode in episodes.items():
        if not episode:
            continue
        if coverage(statement, episode["text"]) >= _STATES:
            changes[key] = None
        elif echoes := [
            field
            for field in ("reply", "lesson")
            if episode.get(field) and coverage(statement, episode[field]) >= _ECHOES
        ]:
            changes[key] = episode | dict.fromkeys(echoes, "")
    return changes


async def _unquote(shelf: Shelf, kind: Kind, statements: set[str]) -> None:
    """One sentence can give two facts, and the other one's quote must not keep this one."""
    mirror = shelf.mirror(kind)
    await mirror.write(
        {
            key: record | {"source": record["source"] | {"quote": ""}}
            for key, record in mirror.records.items()
            if any(coverage(each, record["source"]["quote"]) >= _STATES for each in statements)
        }
    )
