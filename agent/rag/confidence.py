"""How likely it is that the best passage answers the question."""

import math

from agent.rag.retrieval import searched
from agent.rag.state import Passage
from agent.search.keywords import KeywordIndex, grams
from agent.search.stopwords import content_words
from store_config.text import language

STRONG = 0.6
OFFLINE_GATE = 0.4
MODEL_GATE = 0.03


async def confidence(query: str, passages: list[Passage], keywords: KeywordIndex) -> float:
    if not passages:
        return 0.0
    best = passages[0]
    if language(query) != language(best["text"]):
        return math.sqrt(best["score"])
    weights = keywords.weights(" ".join(content_words(query)))
    found = set(grams(searched(best)))
    coverage = sum(w for gram, w in weights.items() if gram in found) / (sum(weights.values()) or 1)
    return math.sqrt(best["score"] ** 0.5 * coverage)
