"""Choosing the sentence that the offline model quotes."""

from typing import Any

from agent.rag.splitting import sentences
from agent.search.rerank import rerank


async def best_quote(question: str, passages: list[dict[str, Any]]) -> tuple[int, str]:
    passage = passages[0]
    options = sentences(passage["text"])
    scores = await rerank(question, options) or [0.0] * len(options)
    return passage["n"], " ".join(options[scores.index(max(scores))].split())
