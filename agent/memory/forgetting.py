"""Forgetting one memory, with every place in memory that repeats it.

Deleting cannot be undone, so only an episode that surely states the fact is deleted. One that may
state it is withheld: never recalled, but still listed and exported, for its owner to judge.
"""

import asyncio
from collections.abc import Mapping

from agent.access import refuse
from agent.memory import revisions
from agent.memory.shelf import REVISED, Shelf, source_turn
from agent.memory.support import coverage, mentions, particulars, restates
from agent.records import Record
from store_config.text import language, words

_MOST_WORDS = 0.8
_SAME_MEANING = 0.85


async def forget(shelf: Shelf, memory_id: str) -> dict[str, list[str]]:
    """Delete a fact or rule with its history, or an episode with what was learned from it.

    Returns the ids that were `forgotten`, and those of the episodes that are now `withheld`.
    """
    lineages, mirror = await revisions.load_all(shelf), await shelf.read("episodic")
    episodes, turns, said = mirror.records, set[str](), set[str]()
    if named := revisions.find(lineages, memory_id):
        versions = named.revisions
    elif episode := episodes.get(memory_id):
        said = {episode["text"]}
        turns = {key for key, each in episodes.items() if each["text"] in said}
        versions = [r for each in lineages for r in _learned_from(each, turns, episode["text"])]
    else:
        refuse("unknown_id", f"No memory has the id {memory_id!r}.")

    turns |= {source_turn(revision) for revision in versions if revision["source"]["message"]}
    facts, doubtful = {revision["text"] for revision in versions}, set[str]()
    for fact in facts:
        found = await shelf.store.asearch(mirror.namespace, query=fact, limit=50)
        alike = {item.key for item in found if (item.score or 0) >= _SAME_MEANING}
        matches = await asyncio.to_thread(_may_state, fact, episodes, alike)
        turns |= {key for key in matches if restates(episodes[key]["text"], fact)}
        doubtful |= matches
    changed = await asyncio.to_thread(_without_echoes, facts | said, episodes)
    changed |= {key: changed.get(key, episodes[key]) | {"withheld": True} for key in doubtful}

    # The named memory goes last, so a forget that is cut short can be repeated.
    deleted = sorted(turns & episodes.keys(), key=lambda key: key == memory_id)
    await shelf.mark_forgotten(turns | doubtful)
    await _unquote(shelf, facts)
    await mirror.write({key: each for key, each in changed.items() if key not in turns})
    await mirror.write(dict.fromkeys(deleted))
    for kind in REVISED:
        await shelf.mirror(kind).write({r["revision"]: None for r in versions if r["kind"] == kind})
    return {
        "forgotten": [revision["revision"] for revision in versions] + deleted,
        "withheld": sorted(doubtful - turns),
    }


def _learned_from(lineage: revisions.Lineage, turns: set[str], text: str) -> list[Record]:
    """The revisions that an episode gave. With the current one goes the history behind it."""
    given = [r for r in lineage.revisions if source_turn(r) in turns or restates(text, r["text"])]
    return lineage.revisions if lineage.current in given else given


def _may_state(fact: str, episodes: Mapping[str, Record], alike: set[str]) -> set[str]:
    """The episodes that have the fact's words or its meaning, and its very names and numbers."""
    exact = particulars(fact)

    def matches(key: str, text: str) -> bool:
        translated = key in alike and language(text) != language(fact)
        needed = {word for word in exact if word.isdigit()} if translated else exact
        return needed <= set(words(text)) and (key in alike or coverage(fact, text) >= _MOST_WORDS)

    return {key for key, episode in episodes.items() if matches(key, episode["text"])}


def _without_echoes(statements: set[str], episodes: Mapping[str, Record]) -> dict[str, Record]:
    """Copies of the episodes whose reply or lesson may repeat a statement, with that blanked.

    These are the assistant's words, so little is lost. In another language they cannot be checked.
    """
    blanked: dict[str, Record] = {}
    for key, episode in episodes.items():
        for field in ("reply", "lesson"):
            text = episode.get(field)
            if text and any(mentions(text, s) or language(text) != language(s) for s in statements):
                blanked[key] = blanked.get(key, episode) | {field: ""}
    return blanked


async def _unquote(shelf: Shelf, facts: set[str]) -> None:
    """One sentence can give two facts, and the other one's quote must not keep this one."""
    for mirror in map(shelf.mirror, REVISED):
        await mirror.write(
            {
                key: record | {"source": record["source"] | {"quote": ""}}
                for key, record in mirror.records.items()
                if any(
                    mentions(record["source"]["quote"], fact)
                    and coverage(fact, record["source"]["quote"]) > coverage(fact, record["text"])
                    for fact in facts
                )
            }
        )
