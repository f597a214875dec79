"""Semantic memory: facts and preferences, as they stand now."""

from collections.abc import Sequence

from agent.memory import revisions
from agent.memory.storage import Source, UserMemory
from agent.records import Record, parse_time


async def remember(
    memory: UserMemory, text: str, source: Source, at: str, replaces: str | None = None
) -> Record:
    """Save a fact. `replaces` names the current revision of one that it supersedes."""
    return await revisions.save(memory, "semantic", text, source, at, replaces)


async def merge(memory: UserMemory, duplicates: Sequence[str]) -> Record | None:
    """Fold facts into the newest of them, unless one has been revised or forgotten meanwhile."""
    facts = [
        f for f in await revisions.load(memory, "semantic") if f.current["revision"] in duplicates
    ]
    if len(facts) < 2 or len(facts) != len(set(duplicates)):
        return None
    facts.sort(key=lambda fact: parse_time(fact.current["at"]), reverse=True)
    return await revisions.revise(memory, facts, facts[0].current)
