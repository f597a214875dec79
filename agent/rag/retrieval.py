"""Finding passages: the store's vector search and BM25 propose, and the cross-encoder orders."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable

from langgraph.store.base import BaseStore

from agent.rag.collection import is_live, manifest_key
from agent.rag.state import Passage
from agent.search.mirror import Mirror
from agent.search.rerank import rerank
from store_config.text import language

_EACH = 8
"""How many passages each of the two searches proposes. Reranking time grows with it."""


async def candidates(store: BaseStore, collection: Mirror, query: str) -> list[Passage]:
    """The best of both searches, ordered as well as can be without the cross-encoder."""
    records = collection.records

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
            if len(scores) >= _EACH or len(found) < limit:
                return scores
            limit *= 16

    meaning, keyword = await asyncio.gather(live(by_meaning), live(by_keyword))

    passages = []
    for key in dict.fromkeys([*list(meaning)[:_EACH], *list(keyword)[:_EACH]]):
        record = records[key]
        similar = meaning.get(key, min(meaning.values(), default=0))
        # Across languages shared letters are chance, and would only bury the right passage.
        alike = keyword.get(key, 0) if language(record["text"]) == language(query) else similar / 2
        passage: Passage = {
            "source": record["source"],
            "text": record["text"].removeprefix(f"{record['heading']}\n"),
            "score": min(max(0.4 * similar + 0.6 * alike, 0), 1),
        }
        if record["heading"]:
            passage["heading"] = record["heading"]
        if page := records[manifest_key(record["source"])]["passages"][key]:
            passage["page"] = page
        passages.append(passage)
    return _best_first(passages)


async def reranked(query: str, passages: list[Passage]) -> list[Passage]:
    logits = await rerank(query, [searched(passage) for passage in passages])
    if logits is None:
        return passages
    return _best_first(
        {**passage, "score": 1 / (1 + math.exp(-logit))}
        for passage, logit in zip(passages, logits, strict=True)
    )


def searched(passage: Passage) -> str:
    """A passage with its heading, which often names what it is about."""
    return f"{passage.get('heading', '')}\n{passage['text']}".strip()


def _best_first(passages: Iterable[Passage]) -> list[Passage]:
    return sorted(passages, key=lambda passage: (-passage["score"], passage["source"]))
