"""Similarity on one scale for every embedder: 0 for unrelated texts, and 1 for the same text.

Cosines have no such scale. Unrelated sentences score 0.01 with one embedder and 0.71 with another.
So each embedder is shown some unrelated sentences, once in a process.
"""

import threading
from typing import Any

import numpy as np
from cachetools import LRUCache
from langgraph.store.base import SearchItem

from .blocking import is_blocking
from .errors import log
from .holdings import Holdings
from .scope import Namespace
from .store import nearest, pages

_UNRELATED = [
    "My landlord raised the rent again.",
    "The match ended in a draw.",
    "Add two cups of flour and stir.",
    "The function returns a sorted list.",
    "Whales sing in the deep ocean.",
    "She plays the violin on Sundays.",
    "The train to the coast was late.",
    "Parliament passed the new law.",
    "His knee still hurts after the operation.",
    "Can you explain how volcanoes form?",
]
_lock = threading.Lock()
_measured: LRUCache[object, tuple[float, object]] = LRUCache(16)
"""Each figure is kept with its embedder, so that no other object takes over its `id`."""


async def by_meaning(memory: Holdings, at: Namespace, query: str, depth: int) -> list[SearchItem]:
    """The nearest records, with scores on that scale. A store with no index gives none."""
    try:
        found = await nearest(memory.store, at, query[:2000], depth)
    except Exception:  # Vectors of another size cannot be compared at all.
        memory.require_same_embedder(await anext(pages(memory.store, at)))
        raise
    memory.require_same_embedder(found)
    if not (found := [item for item in found if item.namespace == at and item.score is not None]):
        return []
    zero = await _cosine_of_unrelated(memory)
    for item in found:  # The 0.01 is for a stand-in that gives every text the same vector.
        item.score = ((item.score or 0) - zero) / max(1 - zero, 0.01)
    return found


async def _cosine_of_unrelated(memory: Holdings) -> float:
    """0 if the embedder is out of reach, as a remote store's is unless memory is given it."""
    named = memory.data_format.embedder
    embedder: Any = named or getattr(memory.store, "embeddings", None)
    key = named.name() if named else id(embedder)
    with _lock:
        known = _measured.get(key)
    if known or embedder is None:
        return known[0] if known else 0
    try:
        if is_blocking():
            vectors = np.array(embedder.embed_documents(_UNRELATED))
        else:
            vectors = np.array(await embedder.aembed_documents(_UNRELATED))
    except Exception as error:  # The search itself worked, so the turn goes on.
        log.warning("embedder_not_measured", error=type(error).__name__)
        return 0
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    cosine = float(np.mean((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]))
    with _lock:
        _measured[key] = cosine, embedder
    return cosine
