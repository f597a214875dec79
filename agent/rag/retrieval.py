"""Finding passages: the store's vector search and BM25 propose, and the cross-encoder orders."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from itertools import zip_longest
from typing import NamedTuple

from langgraph.store.base import BaseStore

from agent.rag.collection import Records, is_live, manifest_key
from agent.rag.state import Candidate, Passage
from agent.search.mirror import Mirror
from agent.search.rerank import rerank
from store_config.text import language

_EACH = 8
"""How many passages each of the two searches proposes. Reranking time grows with it."""


async def candidates(store: BaseStore, collection: Mirror, query: str) -> list[Candidate]:
    """The best of both searches."""
    records = collection.records
    unseen: set[str] = set()

    async def by_meaning(limit: int) -> dict[str, float]:
        items = await store.asearch(collection.namespace, query=query, limit=limit)
        return {item.key: item.score for item in items if item.score is not None}

    async def by_keyword(limit: int) -> dict[str, float]:
        return await asyncio.to_thread(collection.keywords.search, query, limit)

    async def live(search: Callable[[int], Awaitable[dict[str, float]]]) -> dict[str, float]:
        """Looks further while passages of a half-written document take up the first places."""
        limit = 4 * _EACH
        while True:
            found = await search(limit)
            scores = {key: score for key, score in found.items() if is_live(records, key)}
            unseen.update(found.keys() - scores.keys())
            if len(scores) >= _EACH or len(found) < limit:
                return scores
            limit *= 16

    meaning, keyword = await asyncio.gather(live(by_meaning), live(by_keyword))

    if unseen:  # A new version that went live meanwhile may have swept the old one half away.
        latest = (await collection.refresh()).records
        if any(is_live(latest, key) for key in unseen):
            return await candidates(store, collection, query)

    unranked = min(meaning.values(), default=0.0)
    return [
        {
            "passage": _passage(records, key),
            "similarity": float(meaning.get(key, unranked)),
            "keywords": keyword.get(key, 0.0),
        }
        for key in dict.fromkeys([*list(meaning)[:_EACH], *list(keyword)[:_EACH]])
    ]


class Ranked(NamedTuple):
    passage: Passage
    similarity: float
    keywords: float
    logit: float | None
    """The cross-encoder's score, unless it is turned off."""


async def ranked(query: str, found: list[Candidate]) -> list[Ranked]:
    """The candidates with their scores, best first."""
    logits = await rerank(query, [searched(candidate["passage"]) for candidate in found])
    results = []
    for candidate, logit in zip_longest(found, logits or []):
        passage, similarity = candidate["passage"], candidate["similarity"]
        shared = candidate["keywords"]
        if logit is not None:
            points = logit + 4 * shared
        elif language(passage["text"]) == language(query):
            points = 3 * similarity + 9 * shared - 5
        else:  # Across languages shared letters are chance, and would bury the right passage.
            points = 7 * similarity - 5
        results.append(Ranked({**passage, "score": logistic(points)}, similarity, shared, logit))
    return sorted(results, key=lambda each: (-each.passage["score"], each.passage["source"]))


def logistic(points: float) -> float:
    return (1 + math.tanh(points / 2)) / 2


def searched(passage: Passage) -> str:
    """A passage with its heading, which often names what it is about."""
    return f"{passage.get('heading', '')}\n{passage['text']}".strip()


def _passage(records: Records, key: str) -> Passage:
    source, heading, text = (records[key][field] for field in ("source", "heading", "text"))
    passage: Passage = {"source": source, "text": text.removeprefix(f"{heading}\n"), "score": 0}
    if heading:
        passage["heading"] = heading
    if page := records[manifest_key(source)]["passages"][key]:
        passage["page"] = page
    return passage
