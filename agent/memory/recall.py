"""Finding the memories that bear on a query: by meaning, keyword, time and neighbouring turns."""

import asyncio
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import itemgetter

from langgraph.store.base import GetOp

from agent.access import refuse
from agent.memory import revisions
from agent.memory.periods import period
from agent.memory.storage import REVISED, Kind, UserMemory, is_recallable, source_turn
from agent.records import Record, parse_time
from store_config.embeddings import embedder_name
from store_config.text import words

_CANDIDATES = 60
_KEYWORD_WEIGHT = 0.8
_NOISE = 0.15  # unrelated texts are about this similar
_CLOSE = {"meaning": 0.3, "keywords": 0.25}
# An answer seldom repeats its question, so a match shares its score with the turns around it.
_NEIGHBOURS = {-2: 0.25, -1: 0.3, 1: 0.5, 2: 0.25}
_SHARING = 20
_ORDER = itemgetter("order")
_SITTING = timedelta(hours=1)
_FACT_BOOST, _PERIOD_BOOST, _SPEAKER_BOOST, _QUESTION_PENALTY = 1.5, 2.5, 1.6, 0.3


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

    for key, score in _in_context(query, episodes, episode_hits).items():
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


def _in_context(
    query: str, episodes: Mapping[str, Record], hits: Mapping[str, Hit]
) -> dict[str, float]:
    """Share each match's score with its neighbours, then weigh when and by whom each was said."""
    scores = _from_neighbours(episodes, hits)
    for key, hit in hits.items():
        scores[key] = scores.get(key, 0) + hit.score

    if within := period(query, datetime.now(UTC).date()):
        for key, episode in episodes.items():
            if within(parse_time(episode["at"]).date()):
                scores[key] = (scores.get(key, 0) + 0.03) * _PERIOD_BOOST
    named = set(words(query))
    for key in scores:
        episode = episodes[key]
        speaker, colon, _ = episode["text"][:40].partition(": ")  # transcripts: "Sara: …"
        if colon and _first_name(speaker) in named:
            scores[key] *= _SPEAKER_BOOST
        # Asking the same thing again must not crowd out the turn that holds the answer.
        asks = "message" in episode and episode["text"].endswith(("?", "؟"))
        if asks and not episode.get("lesson"):
            scores[key] *= _QUESTION_PENALTY
    return scores


def _from_neighbours(episodes: Mapping[str, Record], hits: Mapping[str, Hit]) -> dict[str, float]:
    """The best share that each episode gets from a good match in the same sitting."""
    best = sorted(hits.values(), key=lambda hit: hit.score)[-_SHARING:]
    threads: dict[str | None, list[Record]] = {hit.record.get("thread"): [] for hit in best}
    for episode in episodes.values():
        if (turns := threads.get(episode.get("thread"))) is not None:
            turns.append(episode)
    for turns in threads.values():
        turns.sort(key=_ORDER)

    shares: dict[str, float] = {}
    for hit in best:
        turns, at = threads[hit.record.get("thread")], parse_time(hit.record["at"])
        position = bisect_left(turns, hit.record["order"], key=_ORDER)
        for step, share in _NEIGHBOURS.items():
            if 0 <= position + step < len(turns):
                other = turns[position + step]
                if abs(parse_time(other["at"]) - at) <= _SITTING:
                    shares[other["id"]] = max(shares.get(other["id"], 0), share * hit.score)
    return shares


@lru_cache(maxsize=1024)
def _first_name(speaker: str) -> str | None:
    return next(iter(words(speaker)), None)


async def _still_stored(memory: UserMemory, hits: list[Hit]) -> list[Hit]:
    """Drop episodes that were deleted behind the index's back, as in Studio's memory panel."""
    keys = [hit.record["id"] for hit in hits if hit.record["kind"] == "episodic"]
    stored = await memory.store.abatch([GetOp(memory.namespace("episodic"), key) for key in keys])
    gone = {key for key, record in zip(keys, stored, strict=True) if record is None}
    return [hit for hit in hits if hit.record["id"] not in gone]
