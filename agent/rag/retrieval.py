"""Finding passages: the store's vector search and BM25 propose, and the cross-encoder orders."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from operator import itemgetter
from typing import NamedTuple

from langgraph.store.base import BaseStore

from agent.access import AnyRuntime, store_of
from agent.rag.collection import (
    DOCUMENT,
    Contents,
    contents_of,
    listed,
    passage_at,
    require_same_embedder,
)
from agent.rag.evidence import Passage, with_heading, with_name
from agent.rag.keywords import grams
from agent.rag.state import Candidate
from hafiz_memory.formats import Json
from hafiz_memory.store import nearest
from store_config.encoders import encoder
from store_config.settings import settings
from store_config.text import language, words

SHOWN = 6
"""How many passages of a search the model may be shown."""
POOR, WEAK, CLEAR = 0.01, 0.05, 0.9
"""Passage scores. Under POOR is probably no match, WEAK is worth showing, and CLEAR answers."""

_EACH = 8
"""How many passages each of the two searches proposes. Reranking time grows with it."""
_PAGES = [(0, 32), *((start, 248) for start in range(32, 1024, 248))]
"""The offset and size of each page of a vector search. A hosted store caps a reply's size."""
_AT_A_TIME = 4
"""How many passages the cross-encoder reads before it may stop."""
_RELATED = 0.3
"""The cosine similarity from which a passage in another language is worth reranking."""
_MOST_COPIES = 10


async def search(runtime: AnyRuntime, collections: Sequence[str], query: str) -> list[Candidate]:
    """The best candidates of these collections together. The caller checks who may read them."""
    found: list[Candidate] = []
    for name in collections:
        collection = await contents_of(runtime, name)
        require_same_embedder(collection)
        for candidate in await _matches(store_of(runtime), collection, query):
            candidate["passage"]["collection"] = name
            found.append(candidate)
    return await asyncio.to_thread(shortlist, query, found)


async def _matches(store: BaseStore, collection: Contents, query: str) -> list[Candidate]:
    """The candidates of the vector search and the keyword search.

    The first results may be copies of one paragraph, or passages of an unfinished ingest. So each
    search reads more pages until it has enough distinct passages that are in use.
    """
    records = collection.records
    stored: dict[str, Json] = {}
    meaning: dict[str, float] = {}

    def live(keys: Sequence[str]) -> list[str]:
        return [
            key for key in keys if key in stored and key in listed(records, stored[key]["source"])
        ]

    def is_enough(keys: Sequence[str]) -> bool:
        return len({_gist(passage_at(records, k, stored[k])) for k in live(keys)}) > _EACH

    async def by_meaning() -> None:
        for offset, limit in _PAGES:
            items = await nearest(store, collection.namespace, query, limit, offset)
            for item in items:
                if item.score is not None:
                    meaning[item.key], stored[item.key] = item.score, DOCUMENT.upgrade(item.value)
            if len(items) < limit or is_enough(list(meaning)):
                break

    _, keyword = await asyncio.gather(
        by_meaning(), asyncio.to_thread(collection.keywords.search, query, sum(_PAGES[-1]))
    )
    for count in (_EACH + 1, *map(sum, _PAGES)):
        best = list(keyword)[:count]
        stored |= await collection.read(key for key in best if key not in stored)
        if len(best) < count or is_enough(best):
            break
    require_same_embedder(collection, stored)

    # An ingest may have replaced a document during the search, and deleted part of its old version.
    # Then search again.
    keys = list(dict.fromkeys([*meaning, *best]))
    if len(live(keys)) < len(keys) and (await collection.refresh()).records != records:
        return await _matches(store, collection, query)

    unranked = min(meaning.values(), default=0.0)
    return [
        {
            "passage": passage_at(records, key, stored[key]),
            "similarity": float(meaning.get(key, unranked)),
            "keywords": keyword.get(key, 0.0),
        }
        for key in live(keys)
    ]


def shortlist(query: str, found: Sequence[Candidate]) -> list[Candidate]:
    """The best of each search, and the closest in each language. Copies count as one."""
    copies = defaultdict(list)
    for candidate in found:
        copies[_gist(candidate["passage"])].append(candidate)
    distinct = [_as_one(query, each) for each in copies.values()]
    by_meaning = sorted(distinct, key=itemgetter("similarity"), reverse=True)
    best = by_meaning[:_EACH] + nlargest(_EACH, distinct, itemgetter("keywords"))
    best += {language(each["passage"]["text"]): each for each in reversed(by_meaning)}.values()
    return [each for each in distinct if each in best]


def _gist(passage: Passage) -> str:
    """A key that copies of a paragraph share. For a short paragraph it includes the heading."""
    text = " ".join(passage["text"].split())
    return text if len(text) > 100 else f"{passage.get('heading', '').split(' › ')[-1]}\n{text}"


def _as_one(query: str, copies: list[Candidate]) -> Candidate:
    """One candidate for several copies of a paragraph, with the other sources in `also_in`.

    It is the copy whose file or heading the query names, or else the newest.
    """
    asked = set(words(query))

    def preference(each: Candidate) -> tuple[int, str, float]:
        passage = each["passage"]
        named = asked.intersection(words(f"{passage['source']} {passage.get('heading', '')}"))
        return len(named), passage.get("date", ""), each["keywords"]

    chosen = max(sorted(copies, key=lambda each: each["passage"]["source"]), key=preference)
    passage = chosen["passage"].copy()
    if others := {each["passage"]["source"] for each in copies} - {passage["source"]}:
        passage["also_in"] = sorted(others)[:_MOST_COPIES]
    similarity = max(each["similarity"] for each in copies)
    return {**chosen, "passage": passage, "similarity": similarity}


class Ranked(NamedTuple):
    passage: Passage
    similarity: float
    keywords: float
    logit: float | None
    """The cross-encoder's score, unless it is turned off or did not need to read this one."""


async def ranked(query: str, found: list[Candidate]) -> list[Ranked]:
    """The candidates with their scores, best first.

    The cross-encoder takes most of a search's time. So it reads the likeliest few, and goes on
    only while none of them is a clear answer. A document in another language may contradict that
    answer, so the closest passage in each language is read too, and shown if it is a fair match.
    """
    unread = sorted((_guessed(query, candidate) for candidate in found), key=_best_first)
    related = sorted((r for r in unread if r.similarity >= _RELATED), key=lambda r: r.similarity)
    closest = {language(each.passage["text"]): each for each in related}
    batch = [each for n, each in enumerate(unread) if n < _AT_A_TIME or each in closest.values()]
    read: list[Ranked] = []
    while batch and not (read and read[0].passage["score"] >= CLEAR):
        logits = await rerank(query, [_as_read(query, each.passage) for each in batch])
        if logits is None:
            break
        for each, logit in zip(batch, logits, strict=True):
            # The cross-encoder alone misorders colloquial questions and translations.
            points = logit + 4 * each.keywords + 8 * (each.similarity - 0.5)
            read.append(_scored(each._replace(logit=logit), logistic(points)))
            unread.remove(each)
        read.sort(key=_best_first)
        batch = unread[:_AT_A_TIME]
    ceiling = read[-1].passage["score"] if read else 1
    ranking = read + [_scored(each, min(each.passage["score"], ceiling)) for each in unread]
    return _with_each_language_shown(ranking)


def _as_read(query: str, passage: Passage) -> str:
    """A passage as the cross-encoder reads it. Its file's name is added if the query has it."""
    text = with_heading(passage)
    named = with_name(passage["source"], text)
    return named if set(grams(query)) & set(grams(named.removesuffix(text))) else text


def _with_each_language_shown(ranking: list[Ranked]) -> list[Ranked]:
    """Move the best fair match in each language up, if need be, so that the model is shown it."""
    fair = [each for each in reversed(ranking) if each.passage["score"] >= WEAK]
    leaders = list({language(each.passage["text"]): each for each in fair}.values())
    first = leaders + [each for each in ranking if each not in leaders][: SHOWN - len(leaders)]
    return sorted(ranking, key=lambda each: each not in first)


async def rerank(query: str, texts: Sequence[str]) -> list[float] | None:
    """The cross-encoder's logit for each text, or None when `HAFIZ_RERANKER` is `off`."""
    name = settings().reranker
    if name == "off":
        return None
    return await asyncio.to_thread(lambda: encoder(name).score(query, texts))


def _guessed(query: str, candidate: Candidate) -> Ranked:
    """A candidate with a first score, from the two searches alone."""
    passage, similarity, shared = (
        candidate["passage"],
        candidate["similarity"],
        candidate["keywords"],
    )
    points = 3 * similarity + 9 * shared - 5
    if language(passage["text"]) != language(query):
        # A translation shares no words with the query, so its meaning alone may carry it.
        points = max(points, 7 * similarity - 5)
    return Ranked({**passage, "score": logistic(points)}, similarity, shared, None)


def _scored(each: Ranked, score: float) -> Ranked:
    return each._replace(passage={**each.passage, "score": score})


def _best_first(each: Ranked) -> tuple[float, str]:
    return -each.passage["score"], each.passage["source"]


def logistic(points: float) -> float:
    return (1 + math.tanh(points / 2)) / 2
