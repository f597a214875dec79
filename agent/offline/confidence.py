"""How likely it is that the best passage answers the question.

The cross-encoder's score alone is a poor guide: it is high for any passage on the subject, and low
for any colloquial question. So it is one of several signs in a logistic regression, whose weights
benchmarks/confidence.py fits and writes to weights.json.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from agent.offline.colloquial import formal, is_colloquial, is_personal
from agent.offline.questions import subject_words
from agent.rag.evidence import with_heading, with_name
from agent.rag.keywords import grams
from agent.rag.retrieval import logistic, rerank
from hafiz.splitting import sentences
from store_config.text import language, words

Ranking = Sequence[Mapping[str, Any]]
"""A search's passages, best first, each with its `similarity`, `keywords` and `logit`."""

OFFLINE_GATE = 0.5
"""The offline model quotes whatever it is given, so this decides when it abstains."""

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_text())
_RIVALS = 7
_BEHIND = 0.1  # a difference of cosine similarities


async def confidence(query: str, ranking: Ranking, asked: str) -> tuple[float, list[float]]:
    """The confidence in the best passage, from 0 to 1, and the logits from `read_closely`."""
    best, closest = ranking[0], max(each["similarity"] for each in ranking)
    # A translation shares no words with the question, so only its meaning can vouch for it.
    is_foreign = language(best["passage"]["text"]) != language(query)
    if is_foreign and best["similarity"] < closest - _BEHIND:
        return 0, []
    logits = await read_closely(query, ranking)
    found = signs(query, ranking, logits, asked)
    weights = _WEIGHTS["with_reranker" if logits else "without_reranker"]
    return logistic(sum(weights[name] * value for name, value in found.items())), logits


async def read_closely(query: str, ranking: Ranking) -> list[float]:
    """The cross-encoder's logits for no text at all, then for each sentence of the best passage."""
    if ranking[0]["logit"] is None:
        return []
    return await rerank(formal(query), ["", *sentences(ranking[0]["passage"]["text"])]) or []


def signs(query: str, ranking: Ranking, logits: Sequence[float], asked: str) -> dict[str, float]:
    """The regression's inputs. `asked` is the question as it was before any rewording."""
    best, rivals = ranking[0], ranking[1 : 1 + _RIVALS]
    source, text = best["passage"]["source"], with_heading(best["passage"])
    name = set(words(with_name(source, text))) - set(words(text))
    # If the question names the file, similar passages of other files are no reason for doubt.
    if name and name <= set(words(query)):
        rivals = [each for each in rivals if each["passage"].get("source") == source]
        text = with_name(source, text)
    terms = set(subject_words(formal(query)) or words(query))
    foreign = language(query) != language(best["passage"]["text"])
    found = {
        # An answer stands out from the other passages, in the vector search and in BM25.
        "meaning_lead": best["similarity"] - median([r["similarity"] for r in rivals] or [0.2]),
        "keyword_lead": best["keywords"] - median([r["keywords"] for r in rivals] or [0]),
        # It has the question's words, and above all its years, codes and terms.
        "coverage": 0 if foreign else coverage(terms, text),
        "missing_term": any(_is_exact(term, query) for term in terms - set(words(text))),
        # These questions score lower on every other sign, whatever the passage.
        "colloquial": is_colloquial(asked),
        "personal": is_personal(asked),
        "arabic": language(query) == "ar",
        "other_language": foreign,
        "constant": 1,
    }
    if logits:  # The cross-encoder scores some questions high with any text, hence `no_text`.
        found |= {"passage": best["logit"], "sentence": max(logits[1:]), "no_text": logits[0]}
    return found


def coverage(terms: set[str], text: str) -> float:
    """The share of the terms that the text holds.

    A term counts in full if two thirds of its 4-grams occur, which allows for another affix.
    """
    known = set(grams(text))
    shares = [fmean(gram in known for gram in grams(term)) for term in terms]
    return fmean([min(1, 1.5 * share) for share in shares] or [0])


def _is_exact(term: str, query: str) -> bool:
    """Whether a passage that is about this term would have to spell it the same way."""
    return len(term) > 2 and (term.isdigit() or (term.isascii() and language(query) != "en"))
