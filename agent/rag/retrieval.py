"""Finding passages: the store's vector search and BM25 propose, and the cross-encoder orders."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from heapq import nlargest
from itertools import zip_longest
from operator import itemgetter
from typing import NamedTuple

from langgraph.store.base import BaseStore

from agent.access import AnyRuntime, store_of
from agent.rag.collection import is_live, open_collection, passage_at, require_same_embedder
from agent.rag.state import Candidate, Passage
from agent.search.index import Index
from agent.search.rerank import rerank
from store_config.text import language

_EACH = 8
"""How many passages each of the two searches proposes. Reranking time grows with it."""


async def search(runtime: AnyRuntime, collections: Sequence[str], query: str) -> list[Candidate]:
    """The best candidates of these collections together. The caller checks who may read them."""
    found: list[Candidate] = []
    for name in collections:
        collection = await open_collection(runtime, name)
        require_same_embedder(collection)
        for candidate in await candidates(store_of(runtime), collection, query):
            candidate["passage"]["collection"] = name
            found.append(candidate)
    if len(collections) == 1:
        return found
    best = [
        each for by in ("similarity", "keywords") for each in nlargest(_EACH, found, itemgetter(by))
    ]
    return [each for each in found if each in best]


async def candidates(store: BaseStore, collection: Index, query: str) -> list[Candidate]:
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
            "passage": passage_at(records, key),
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
        points = 3 * similarity + 9 * shared - 5 if logit is None else logit + 4 * shared
        if logit is None and language(passage["text"]) != language(query):
            # A translation shares no words with the query, so its meaning alone may carry it.
            points = max(points, 7 * similarity - 5)
        results.append(Ranked({**passage, "score": logistic(points)}, similarity, shared, logit))
    return sorted(results, key=lambda each: (-each.passage["score"], each.passage["source"]))


def logistic(points: float) -> float:
    return (1 + math.tanh(points / 2)) / 2


def searched(passage: Passage) -> str:
    """A passage with its heading, which often names what it is about."""
    return f"{passage.get('heading', '')}\n{passage['text']}".strip()
