"""Finding the memories that bear on a query: by meaning, keyword, time and neighbouring turns."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from langgraph.store.base import GetOp

from agent.access import refuse
from agent.memory import revisions
from agent.memory.ranking import rank_episodes
from agent.memory.storage import REVISED, Kind, UserMemory, is_recallable, source_turn
from agent.records import Record, parse_time
from store_config.embeddings import embedder_name

_CANDIDATES = 60
_KEYWORD_WEIGHT = 0.6
_NOISE = 0.15  # unrelated texts are about this similar
_CLOSE = {"meaning": 0.3, "keywords": 0.25}
_FACT_BOOST = 2


@dataclass(frozen=True)
class Hit:
    record: Record
    score: float
    close: bool
    """Whether it matches the query itself, rather than being the best of a poor lot."""


async def recall(
    memory: UserMemory, query: str, limit: int, *, every_fact: bool = False
) -> list[Hit]:
    """Current facts and past episodes, best first. `every_fact` adds the facts beyond the limit."""
    query, depth = query.strip()[:2000], max(_CANDIDATES, limit)
    if not query:
        return []
    (facts, fact_hits), (episodes, episode_hits) = await asyncio.gather(
        _match(memory, "semantic", query, depth), _match(memory, "episodic", query, depth)
    )
    hits, superseded = [], set()
    for fact in revisions.resolve(facts):
        # A match on what used to be true leads to what is true now.
        matches = [fact_hits[r["revision"]] for r in fact.revisions if r["revision"] in fact_hits]
        if best := max(matches, key=lambda hit: hit.score, default=None):
            hits.append(Hit(fact.current, best.score * _FACT_BOOST, best.close))
        past = [r for r in fact.revisions if r["id"] == fact.current["id"]]
        superseded |= {source_turn(r) for r in past if r["text"] != fact.current["text"]}
        superseded.discard(source_turn(fact.current))

    matched = {key: hit.score for key, hit in episode_hits.items()}
    for key, score in rank_episodes(query, episodes, matched).items():
        record = episodes[key] | ({"outdated": True} if key in superseded else {})
        hits.append(Hit(record, score, key in episode_hits and episode_hits[key].close))
    hits.sort(key=lambda hit: (hit.score, parse_time(hit.record["at"])), reverse=True)
    hits = [hit for hit in hits if is_recallable(hit.record)]
    further = [hit for hit in hits[limit:] if every_fact and hit.record["kind"] == "semantic"]
    hits = await _still_stored(memory, hits[:limit] + further)
    records = await _without_stale_replies(memory, [hit.record for hit in hits])
    return [replace(hit, record=record) for hit, record in zip(hits, records, strict=True)]


async def look_up(memory: UserMemory, ids: Sequence[str]) -> list[Record]:
    """The facts and episodes with these ids, as `recall` would give them now."""
    known = {fact.current["id"]: fact.current for fact in await revisions.load(memory, "semantic")}
    known |= (await memory.read("episodic")).records
    found = [known[key] for key in ids if key in known and is_recallable(known[key])]
    return await _without_stale_replies(memory, found)


async def _without_stale_replies(memory: UserMemory, records: list[Record]) -> list[Record]:
    """Blank the replies that may repeat a forgotten memory or, in episodes of 0.1.0, a document."""
    if not any(record.get("reply") or record.get("lesson") for record in records):
        return records
    episodes = memory.index("episodic").records
    revised = [r for kind in REVISED for r in (await memory.read(kind)).records.values()]
    live = {record["id"] for record in [*revised, *episodes.values()] if is_recallable(record)}

    def is_stale(record: Record) -> bool:
        if "saved" in record or not record.get("reply"):
            return not live.issuperset(record.get("recalled", ()))
        turns = (each for each in episodes.values() if each.get("thread") == record.get("thread"))
        tools = {step["tool"] for each in turns for step in each.get("steps", ())}
        return "search_documents" in tools or not live.issuperset(record.get("recalled", ()))

    return [r | {"reply": "", "lesson": ""} if is_stale(r) else r for r in records]


async def _match(
    memory: UserMemory, kind: Kind, query: str, depth: int
) -> tuple[Mapping[str, Record], dict[str, Hit]]:
    """A kind's records, and those that match, scored by how far they stand above the rest."""
    index = await memory.read(kind)
    records = index.records
    if index.outdated:
        refuse(
            "embedder_changed",
            f"These memories were embedded with another model than {embedder_name()}. "
            "Set HAFIZ_EMBEDDINGS back, or run: hafiz memory reembed",
        )
    if not records:
        return records, {}
    found = await memory.store.asearch(index.namespace, query=query, limit=depth)
    meaning = {item.key: item.score or 0.0 for item in found}
    keywords = index.keywords.search(query, depth)
    meaning_floor = max(_NOISE, min(meaning.values()) if len(meaning) == depth else 0)
    keyword_floor = min(keywords.values()) if len(keywords) == depth else 0
    hits = {}
    for key in (meaning.keys() | keywords.keys()) & records.keys():
        similar, shared = meaning.get(key, 0.0), keywords.get(key, 0.0)
        score = max(similar - meaning_floor, 0) + _KEYWORD_WEIGHT * max(shared - keyword_floor, 0)
        close = similar >= _CLOSE["meaning"] or shared >= _CLOSE["keywords"]
        hits[key] = Hit(records[key], score + 0.01 * max(similar, 0), close)
    return records, hits


async def _still_stored(memory: UserMemory, hits: list[Hit]) -> list[Hit]:
    """Drop episodes that were deleted behind the index's back, as in Studio's memory panel."""
    keys = [hit.record["id"] for hit in hits if hit.record["kind"] == "episodic"]
    stored = await memory.store.abatch([GetOp(memory.namespace("episodic"), key) for key in keys])
    gone = {key for key, record in zip(keys, stored, strict=True) if record is None}
    return [hit for hit in hits if hit.record["id"] not in gone]
