"""Totals and paired comparisons.

Every metric is a ratio of two sums over the questions, F1 included (2TP over 2TP + FP + FN).
So a question's score is a pair, and one function totals or resamples any metric.
"""

from collections.abc import Sequence
from typing import Literal, TypedDict

import numpy as np

Scores = dict[str, tuple[float, float]]
"""One question's (numerator, denominator) for each metric that it counts towards."""

_RESAMPLES = 5000
_FEWEST_QUESTIONS = 10  # Below this a bootstrap interval is far narrower than the truth


class Difference(TypedDict):
    """How a metric differs from the baseline, with its 95% interval."""

    metric: str
    difference: float
    low: float
    high: float
    verdict: Literal["higher", "lower", "not shown"]


def total(scores: Sequence[Scores], metric: str) -> float | None:
    """The metric over all questions; None when no question counts towards it."""
    numerator, denominator = _pairs(scores, metric).sum(axis=0)
    return float(numerator / denominator) if denominator else None


def compare(
    baseline: Sequence[Scores], other: Sequence[Scores], metric: str, seed: int
) -> Difference | None:
    """Paired bootstrap: each resample draws the same questions for both sides."""
    before, after = total(baseline, metric), total(other, metric)
    if before is None or after is None:
        return None
    pairs = np.hstack([_pairs(baseline, metric), _pairs(other, metric)])
    size, rng = len(pairs), np.random.default_rng(seed)
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(_RESAMPLES))
    sums = np.array([counts @ pairs for counts in draws])
    sums = sums[(sums[:, 1] > 0) & (sums[:, 3] > 0)]
    differences = sums[:, 2] / sums[:, 3] - sums[:, 0] / sums[:, 1]
    low, high = (round(float(end), 9) for end in np.percentile(differences, [2.5, 97.5]))
    shown = size >= _FEWEST_QUESTIONS and not low <= 0 <= high
    return {
        "metric": metric,
        "difference": after - before,
        "low": low,
        "high": high,
        "verdict": ("higher" if low > 0 else "lower") if shown else "not shown",
    }


def _pairs(scores: Sequence[Scores], metric: str) -> np.ndarray:
    return np.array([each.get(metric, (0, 0)) for each in scores], dtype=float).reshape(-1, 2)
