"""Semantic memory: facts and preferences, as they stand now."""

from collections.abc import Sequence

from agent.memory import revisions
from agent.memory.shelf import Shelf, Source, moment
from agent.records import Record


async def remember(
    shelf: Shelf, text: str, source: Source, at: str, replaces: str | None = None
) -> Record:
    """Save a fact. `replaces` names the current revision of one that it supersedes."""
    return await revisions.save(shelf, "semantic", text, source, at, replaces)


async def merge(shelf: Shelf, duplicates: Sequence[str]) -> Record | None:
    """Fold facts into the newest of them, unless one has been revised or forgotten meanwhile."""
    facts = [
        f for f in await revisions.load(shelf, "semantic") if f.current["revision"] in duplicates
    ]
    if len(facts) < 2 or len(facts) != len(set(duplicates)):
        return None
    facts.sort(key=lambda fact: moment(fact.current["at"]), reverse=True)
    return await revisions.revise(shelf, facts, facts[0].current)
