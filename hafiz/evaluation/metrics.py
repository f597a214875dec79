"""What one reply scores. docs/evaluation.md defines each metric."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from hafiz.evaluation.questions import Question
from hafiz.evaluation.statistics import Scores
from store_config.text import fold, words

_MARKS = re.compile(r"\[\d+(?:\s*[,،]\s*\d+)*\]")
# Fixed, and Persian only, so that answer F1 compares with Persian-RAG-Academy's figures.
_STOP_WORDS = words("و را به از در که است این آن با برای یا هم می ای ها های ی هست شود میشود بر")


def tokens(text: str) -> list[str]:
    """The words that answers are compared by: folded, without `[n]` marks or stop words."""
    return [word for word in words(_MARKS.sub(" ", text)) if word not in _STOP_WORDS]


def answer_f1(answer: str, references: Sequence[str]) -> float:
    """Multiset token F1 with the closest reference."""
    said = Counter(tokens(answer))
    wanted = [Counter(tokens(reference)) for reference in references]
    return max(2 * (said & want).total() / (said.total() + want.total() or 1) for want in wanted)


def is_relevant(passage: Mapping[str, Any], question: Question) -> bool:
    """Whether a passage is from the right document and holds the evidence, or else an answer."""
    if not question.answers or (question.doc and passage["source"] != question.doc):
        return False
    text = _squeeze(passage["text"])
    spans = (_squeeze(span) for span in question.evidence or question.answers)
    return any(span and span in text for span in spans)


def score_reply(question: Question, reply: Mapping[str, Any]) -> Scores:
    """Score the `rag` graph's output. A failed run is wrong on every count of quality."""
    answered, failed = reply["status"] == "answered", reply["status"] == "failed"
    scores = {"abstention_f1": abstention(bool(question.answers), reply["status"])}
    if question.answers:
        found = [is_relevant(passage, question) for passage in reply["passages"][:10]]
        rank = found.index(True) + 1 if any(found) else 0
        scores["r_at_1"] = (float(rank == 1), 1)
        scores["mrr_at_10"] = (1 / rank if rank else 0, 1)
        scores["answer_f1"] = (answer_f1(reply["answer"], question.answers) if answered else 0, 1)
        scores["answer_rate"] = (float(answered), 1)
        if cited := [is_relevant(passage, question) for passage in reply["citations"]]:
            scores["citation_precision"] = (sum(cited) / len(cited), 1)
    if not failed:  # What a failed run cost is unknown, and zero would flatter it.
        scores["rewritten"] = (float(reply["rewrites"] > 0), 1)
        scores |= {cost: (reply[cost], 1) for cost in ("llm_calls", "tokens", "seconds")}
    return scores


def abstention(answerable: bool, status: str) -> tuple[float, float]:
    """One question's share of 2TP / (2TP + FP + FN), "unanswerable" being the positive class."""
    if answerable:
        return (0, 0) if status == "answered" else (0, 1)
    return (0, 1) if status in ("answered", "failed") else (2, 2)


def fault(question: Question, reply: Mapping[str, Any], scores: Scores) -> str | None:
    """The first thing that went wrong with a question, if anything did."""
    if reply["status"] == "failed":
        return "The run failed"
    if not question.answers:
        return "Answered the unanswerable" if reply["status"] == "answered" else None
    if not scores["mrr_at_10"][0]:
        return "No relevant passage found"
    if reply["status"] != "answered":
        return "Declined, though the passage was found"
    if not scores.get("citation_precision", (0, 1))[0]:
        return "Cited no relevant passage"
    return None if scores["answer_f1"][0] else "No word in common with the reference"


def _squeeze(text: str) -> str:
    return "".join(fold(text).split())
