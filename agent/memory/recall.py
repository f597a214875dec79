"""Finding the memories that bear on a query: by meaning, keyword, time and neighbouring turns."""

import asyncio
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import itemgetter

from langgraph.store.base import GetOp

from agent.access import refuse
from agent.memory import revisions
from agent.memory.periods import period
from agent.memory.shelf import Kind, Shelf, moment, source_turn
from agent.records import Record
from agent.search.stopwords import content_words, is_question
from store_config.embeddings import embedder_name
from store_config.text import words

_CANDIDATES = 60
_KEYWORD_WEIGHT = 0.8
_NOISE = 0.15  # unrelated texts are about this similar
_CLOSE = {"meaning": 0.3, "keywords": 0.25}
_NEIGHBOURS = {
    -2: 0.25,
    -1: 0.3,
    1: 0.5,
    2: 0.25,
}  # an answer follows the turn that names its topic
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


async def recall(shelf: Shelf, query: str, limit: int, *, every_fact: bool = False) -> list[Hit]:
    """Current facts and past episodes, best first. `every_fact` adds the facts beyond the limit."""
    query, depth = query.strip()[:2000], max(_CANDIDATES, limit)
    if not query:
        return []
    (facts, fact_hits), (episodes, episode_hits) = await asyncio.gather(
        _match(shelf, "semantic", query, depth), _match(shelf, "episodic", query, depth)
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
    hits.sort(key=lambda hit: (hit.score, moment(hit.record["at"])), reverse=True)
    hits = [hit for hit in hits if not hit.record.get("withheld")]
    further = [hit for hit in hits[limit:] if every_fact and hit.record["kind"] == "semantic"]
    return await _still_stored(shelf, hits[:limit] + further)


async def _match(
    shelf: Shelf, kind: Kind, query: str, depth: int
) -> tuple[Mapping[str, Record], dict[str, Hit]]:
    """A kind's records, and those that match, scored by how far they stand above the rest."""
    mirror = await shelf.read(kind)
    records = mirror.records
    if mirror.outdated:
        refuse(
            "embedder_changed",
            f"These memories were embedded with another model than {embedder_name()}. "
            "Set HAFIZ_EMBEDDINGS back, or run: hafiz memory reembed",
        )
    if not records:
        return records, {}
    found = await shelf.store.asearch(mirror.namespace, query=query, limit=depth)
    meaning = {item.key: item.score or 0.0 for item in found}
    keywords = mirror.keywords.search(" ".join(content_words(query)), depth)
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
            if within(moment(episode["at"]).date()):
                scores[key] = (scores.get(key, 0) + 0.03) * _PERIOD_BOOST
    named = set(words(query))
    for key in scores:
        episode = episodes[key]
        speaker, colon, _ = episode["text"][:40].partition(": ")  # transcripts: "Sara: …"
        if colon and _first_name(speaker) in named:
            scores[key] *= _SPEAKER_BOOST
        # Asking the same thing again must not crowd out the turn that holds the answer.
        if "message" in episode and is_question(episode["text"]) and not episode.get("lesson"):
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
        turns, at = threads[hit.record.get("thread")], moment(hit.record["at"])
        position = bisect_left(turns, hit.record["order"], key=_ORDER)
        for step, share in _NEIGHBOURS.items():
            if 0 <= position + step < len(turns):
                other = turns[position + step]
                if abs(moment(other["at"]) - at) <= _SITTING:
                    shares[other["id"]] = max(shares.get(other["id"], 0), share * hit.score)
    return shares


@lru_cache(maxsize=1024)
def _first_name(speaker: str) -> str | None:
    return next(iter(words(speaker)), None)


async def _still_stored(shelf: Shelf, hits: list[Hit]) -> list[Hit]:
    """Drop episodes that were deleted behind the mirror's back, as in Studio's memory panel."""
    keys = [hit.record["id"] for hit in hits if hit.record["kind"] == "episodic"]
    stored = await shelf.store.abatch([GetOp(shelf.namespace("episodic"), key) for key in keys])
    gone = {key for key, record in zip(keys, stored, strict=True) if record is None}
    return [hit for hit in hits if hit.record["id"] not in gone]
