"""Choosing which recalled memories to quote."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from agent.offline.stopwords import content_words, is_question
from agent.search.keywords import grams
from store_config.embeddings import embeddings

_CLOSE, _SAME_TOPIC = 0.3, 0.35  # cosine similarities


class Line(NamedTuple):
    id: str
    at: str
    text: str

    def is_about(self, text: str) -> bool:
        return self.share_of(text) > 0.5

    def share_of(self, text: str) -> float:
        """How many of the text's content words this has, in any inflection."""
        known, wanted = set(grams(self.text)), set(content_words(text))
        shares = [np.mean([gram in known for gram in grams(word)]) for word in wanted]
        return float(np.mean([share >= 0.5 for share in shares])) if shares else 0


def statements(hits: Sequence[Any], gist_of: Callable[[str], str]) -> list[Line]:
    """The hits that state something, once each: a fact and the turn that gave it are one."""
    distinct: dict[frozenset[str], Line] = {}
    for record in (hit.record for hit in hits):
        text = " ".join(record["text"].split())[:500]
        if (gist := frozenset(content_words(gist_of(text)))) and not is_question(text):
            distinct.setdefault(
                gist, Line(record.get("revision", record["id"]), record["at"], text)
            )
    return list(distinct.values())


async def quoted(lines: Sequence[Line], question: str) -> list[str]:
    """The best close line with any later word on its topic, newest first; then other close ones."""
    if not lines:
        return []
    asked, *rows = await embeddings.aembed_documents([question, *(line.text for line in lines)])
    vectors = dict(zip(lines, np.array(rows), strict=True))
    close = [ln for ln in lines if vectors[ln] @ asked >= _CLOSE or ln.share_of(question) >= 0.3]
    if not close:
        return []
    best = close[0]
    topic = [
        line
        for line in [*close, *(each for each in lines if each not in close and each.at > best.at)]
        if vectors[line] @ vectors[best] >= _SAME_TOPIC
    ][:3]
    others = [line for line in close if line not in topic]
    chosen = [*sorted(topic, key=lambda line: line.at, reverse=True), *others][:3]
    return [f"- «{line.text}» ({line.at[:10]})" for line in chosen]
