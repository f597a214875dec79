"""How likely it is that the best passage answers the question.

The cross-encoder's score alone is a poor guide: it is high for any passage on the subject, and low
for any colloquial question. So it is one of several signs in a logistic regression, fitted to tell
answerable questions from unanswerable ones and from those whose answer was taken out.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any

from agent.offline.colloquial import is_colloquial
from agent.offline.questions import subject_words
from agent.search.keywords import grams
from agent.search.rerank import rerank
from readers.splitting import sentences
from store_config.text import language, words

OFFLINE_GATE = 0.5
"""The offline model quotes whatever it is given, so this decides when it abstains."""

_WEIGHTS = {
    # sign: (with the cross-encoder, without it)
    "passage": (0.11, 0),  # the cross-encoder's logit for the best passage,
    "sentence": (0.36, 0),  # for its best sentence,
    "nothing": (-0.40, 0),  # and for no text at all, which is its bias towards this question
    "meaning_lead": (4.77, 4.87),  # how far it is ahead of its rivals in the vector search,
    "keyword_lead": (1.54, 3.49),  # and in BM25
    "coverage": (1.07, 4.79),  # the share of the question's words that it has
    "missing_term": (-2.49, -1.72),  # it lacks a year, a code or a foreign term that was asked for
    "colloquial": (1.79, 1.91),  # these three lower every other sign, whatever the passage
    "other_language": (0.84, 3.70),
    "arabic": (1.20, 0.85),
    "constant": (-3.86, -5.37),
}
_RIVALS = 7


async def confidence(query: str, ranking: Sequence[Mapping[str, Any]], *, asked: str) -> float:
    """From 0 to 1. `asked` is the question as the user put it, before any rewording."""
    if not ranking:
        return 0.0
    best, rivals = ranking[0], ranking[1 : 1 + _RIVALS]
    text = f"{best['passage'].get('heading', '')}\n{best['passage']['text']}"
    terms = set(subject_words(query) or words(query))
    foreign = language(query) != language(best["passage"]["text"])
    signs = {
        "meaning_lead": best["similarity"]
        - median([each["similarity"] for each in rivals] or [0.2]),
        "keyword_lead": best["keywords"] - median([each["keywords"] for each in rivals] or [0]),
        "coverage": 0 if foreign else _coverage(terms, text),
        "missing_term": any(_is_exact(term, query) for term in terms - set(words(text))),
        "colloquial": is_colloquial(asked),
        "other_language": foreign,
        "arabic": language(query) == "ar",
        "constant": 1,
    }
    if best["logit"] is not None:
        nothing, *each = await rerank(query, ["", *sentences(best["passage"]["text"])]) or []
        signs |= {"passage": best["logit"], "sentence": max(each), "nothing": nothing}
    column = int(best["logit"] is None)
    points = sum(_WEIGHTS[name][column] * value for name, value in signs.items())
    return (1 + math.tanh(points / 2)) / 2


def _coverage(terms: set[str], text: str) -> float:
    """A word counts in full from two thirds of its 4-grams, which allows for another affix."""
    known = set(grams(text))
    shares = [fmean(gram in known for gram in grams(term)) for term in terms]
    return fmean([min(1, 1.5 * share) for share in shares] or [0])


def _is_exact(term: str, query: str) -> bool:
    """Whether a passage that is about this term would have to spell it the same way."""
    return len(term) > 2 and (term.isdigit() or (term.isascii() and language(query) != "en"))
