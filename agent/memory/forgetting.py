"""Forgetting one memory, with every place in memory that repeats it."""

import asyncio
from collections.abc import Mapping

from agent.access import refuse
from agent.memory import revisions
from agent.memory.shelf import REVISED, Shelf, source_turn
from agent.memory.support import coverage, particulars
from agent.records import Record
from store_config.text import language, words

_STATES = 0.8  # a text with this share of a fact's words states it
_ECHOES = 0.3  # the assistant rephrases, so less is needed to blank a reply
_SAME_MEANING = 0.85


async def forget(shelf: Shelf, memory_id: str) -> list[str]:
    """Delete a memory with its history and the episodes that state it. Return their ids.

    An episode takes with it the facts that were learned from it, and its word-for-word repeats.
    """
    lineages, mirror = await revisions.load_all(shelf), await shelf.read("episodic")
    episodes, turns, said = mirror.records, set[str](), set[str]()
    if named := revisions.find(lineages, memory_id):
        doomed = [named]
    elif episode := episodes.get(memory_id):
        said = {episode["text"]}
        turns = {key for key, each in episodes.items() if each["text"] in said}
        doomed = [each for each in lineages if source_turn(each.current) in turns]
    else:
        refuse("unknown_id", f"No memory has the id {memory_id!r}.")

    versions = [revision for each in doomed for revision in each.revisions]
    turns |= {source_turn(revision) for revision in versions if revision["source"]["message"]}
    facts = {revision["text"] for revision in versions}
    for fact in facts:
        found = await shelf.store.asearch(mirror.namespace, query=fact, limit=50)
        alike = {item.key for item in found if (item.score or 0) >= _SAME_MEANING}
        turns |= await asyncio.to_thread(_stating, fact, episodes, alike)
    blanked = await asyncio.to_thread(_without_echoes, facts | said, episodes)

    # The named memory goes last, so a forget that is cut short can be repeated.
    deleted = sorted(turns & episodes.keys(), key=lambda key: key == memory_id)
    await shelf.mark_forgotten(turns)
    await _unquote(shelf, facts)
    await mirror.write({key: each for key, each in blanked.items() if key not in turns})
    await mirror.write(dict.fromkeys(deleted))
    for kind in REVISED:
        await shelf.mirror(kind).write({r["revision"]: None for r in versions if r["kind"] == kind})
    return [each.current["id"] for each in doomed] + deleted


def _stating(fact: str, episodes: Mapping[str, Record], alike: set[str]) -> set[str]:
    """The episodes that have the fact's words or its meaning, and its very names and numbers."""
    exact = particulars(fact)

    def states(key: str, text: str) -> bool:
        translated = key in alike and language(text) != language(fact)
        needed = {word for word in exact if word.isdigit()} if translated else exact
        return needed <= set(words(text)) and (key in alike or coverage(fact, text) >= _STATES)

    return {key for key, episode in episodes.items() if states(key, episode["text"])}


def _without_echoes(statements: set[str], episodes: Mapping[str, Record]) -> dict[str, Record]:
    """Copies of the episodes whose reply or lesson repeats a statement, with that blanked."""
    blanked: dict[str, Record] = {}
    for key, episode in episodes.items():
        for field in ("reply", "lesson"):
            if (text := episode.get(field)) and any(
                coverage(s, text) >= _ECHOES for s in statements
            ):
                blanked[key] = blanked.get(key, episode) | {field: ""}
    return blanked


async def _unquote(shelf: Shelf, facts: set[str]) -> None:
    """One sentence can give two facts, and the other one's quote must not keep this one."""
    for mirror in map(shelf.mirror, REVISED):
        await mirror.write(
            {
                key: record | {"source": record["source"] | {"quote": ""}}
                for key, record in mirror.records.items()
                if any(_repeats(fact, record) for fact in facts)
            }
        )


def _repeats(fact: str, record: Record) -> bool:
    """Whether a quote says more of the fact than the record that it supports does."""
    return coverage(fact, record["source"]["quote"]) > coverage(fact, record["text"])
