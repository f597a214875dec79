"""Replies as the result that --json prints, and from which the tables and report are drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hafiz.evaluation.metrics import fault, is_relevant, score_reply
from hafiz.evaluation.questions import Question
from hafiz.evaluation.statistics import compare, total
from hafiz.evaluation.threshold import sweep

_QUALITY = ("r_at_1", "mrr_at_10", "answer_f1", "citation_precision", "abstention_f1")
_TOTALLED = (*_QUALITY, "answer_rate", "rewritten", "llm_calls", "tokens", "seconds")


def summarise(
    questions: Sequence[Question], replies: Sequence[Mapping[str, Any]], **facts: Any
) -> dict[str, Any]:
    """One mode's metrics and `facts`, followed by a row for each question."""
    rows = [_row(question, reply) for question, reply in zip(questions, replies, strict=True)]
    finished = [reply for reply in replies if reply["status"] != "failed"]
    seconds = [reply["seconds"] for reply in finished]
    lengths = [len(passage["text"]) for reply in finished for passage in reply["passages"]]
    unanswerable = sum(not question.answers for question in questions)
    totals = {metric: total([row["scores"] for row in rows], metric) for metric in _TOTALLED}
    return {
        **totals,
        "abstention_f1": totals["abstention_f1"] if unanswerable else None,
        "llm_calls_max": max((reply["llm_calls"] for reply in finished), default=None),
        "seconds_p95": float(np.percentile(seconds, 95)) if seconds else None,
        "passage_characters": float(np.mean(lengths)) if lengths else None,
        "questions": len(rows),
        "unanswerable": unanswerable,
        "failed": len(rows) - len(finished),
        **facts,
        "curve": sweep(questions, replies),
        "results": rows,
    }


def compare_modes(modes: Mapping[str, dict[str, Any]], seed: int) -> dict[str, dict[str, Any]]:
    """Add to every mode but the first how it differs from the first."""
    (baseline, first), *others = modes.items()
    compared: dict[str, dict[str, Any]]
    compared = {baseline: first | {"baseline": None, "comparisons": []}}
    for mode, result in others:
        before, after = ([row["scores"] for row in each["results"]] for each in (first, result))
        metrics = [metric for metric in _TOTALLED if result[metric] is not None]
        differences = [d for metric in metrics if (d := compare(before, after, metric, seed))]
        compared[mode] = result | {"baseline": baseline, "comparisons": differences}
    return compared


def _row(question: Question, reply: Mapping[str, Any]) -> dict[str, Any]:
    scores = score_reply(question, reply)
    cited = {(citation["source"], citation["text"]) for citation in reply["citations"]}
    passages = [
        passage
        | {
            "relevant": is_relevant(passage, question),
            "cited": (passage["source"], passage["text"]) in cited,
        }
        for passage in reply["passages"]
    ]
    return {
        "id": question.id,
        "question": question.text,
        "answers": question.answers,
        "doc": question.doc,
        "evidence": question.evidence,
        "fault": fault(question, reply, scores),
        "error": None,
        **reply,
        "passages": passages,
        "scores": scores,
    }
