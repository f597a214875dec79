"""What the abstention threshold trades, worked out from the confidence of finished runs."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, TypedDict

from hafiz.evaluation.metrics import abstention
from hafiz.evaluation.questions import Question
from hafiz.evaluation.statistics import total

_MOST_POINTS = 200


class Point(TypedDict):
    """The outcome had every answer under `threshold` been withheld."""

    threshold: float
    answer_rate: float
    abstention_f1: float


def sweep(questions: Sequence[Question], replies: Sequence[Mapping[str, Any]]) -> list[Point]:
    """One point for each gap between confidences; none without both kinds of question."""
    if len({bool(question.answers) for question in questions}) < 2:
        return []
    seen = sorted({reply["confidence"] for reply in replies if reply["status"] == "answered"})
    gaps = [round((low + high) / 2, 3) for low, high in pairwise(seen)]
    thresholds = [0.0, *gaps[:: len(gaps) // _MOST_POINTS + 1]]
    return [_point(questions, replies, threshold) for threshold in thresholds]


def fit(questions: Sequence[Question], replies: Sequence[Mapping[str, Any]]) -> float:
    """The threshold with the best abstention F1; of equals, the one that answers most."""
    return max(sweep(questions, replies), key=lambda point: point["abstention_f1"])["threshold"]


def _point(
    questions: Sequence[Question], replies: Sequence[Mapping[str, Any]], threshold: float
) -> Point:
    scores = []
    for question, reply in zip(questions, replies, strict=True):
        withheld = reply["status"] == "answered" and reply["confidence"] < threshold
        status, answerable = "abstained" if withheld else reply["status"], bool(question.answers)
        rate = (float(answerable and status == "answered"), float(answerable))
        scores.append({"answer_rate": rate, "abstention_f1": abstention(answerable, status)})
    return {
        "threshold": threshold,
        "answer_rate": total(scores, "answer_rate") or 0,
        "abstention_f1": total(scores, "abstention_f1") or 0,
    }
