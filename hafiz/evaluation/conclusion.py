"""What a report says first, and what its metrics mean to someone who has not met them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from hafiz.evaluation.tables import METRICS

OUTCOMES = ("Right", "Wrong answers", "Wrongly declined", "Failed runs")

MEANINGS = {
    "R@1": "How often the first passage found was a relevant one. 1 is always.",
    "MRR@10": "How high the first relevant passage ranked: 1 for first, 0.5 for second, 0 for "
    "none among ten.",
    "Answer F1": "How many words an answer shares with the reference, from 0 to 1. A correct whole "
    "sentence scores low against a short reference, so use it only to compare.",
    "Citation precision": "The share of cited passages that were relevant.",
    "Abstention F1": 'How well "I don\'t know" matched the questions that the documents do not '
    "answer. 1 is all of those and no others.",
    "Answer rate": "The share of answerable questions that got an answer, right or wrong.",
    "Share rewritten": "The share of questions that were reworded and searched again.",
    "Model calls, mean": "Calls to the chat model for one question. With tokens, this is the cost.",
    "Seconds, 95th percentile": "19 questions in 20 took at most this long, queueing included.",
    "Recall@10": "The share of the turns holding the answer that were among the ten recalled.",
    "Accuracy": "The share of replies that hold every word of the reference.",
    "Fitted threshold": "The confidence below which Hafiz declined, chosen on other questions.",
    "95% interval": "Where the true difference probably lies, given the number of questions.",
}
_QUALITY = ("answer_f1", "abstention_f1", "citation_precision", "r_at_1", "answer_rate")


def outcomes(result: Mapping[str, Any]) -> Counter[str]:
    """How many of one mode's questions ended in each of `OUTCOMES`."""
    return Counter(_outcome(row) for row in result["results"])


def _outcome(row: Mapping[str, Any]) -> str:
    right, wrong, declined, failed = OUTCOMES
    if row["status"] == "failed":
        return failed
    return right if not row["fault"] else wrong if row["status"] == "answered" else declined


def about_documents(modes: Mapping[str, Any]) -> list[str]:
    """One sentence about the mode that got most right, then one for each comparison."""
    best = max(modes, key=lambda mode: outcomes(modes[mode])["Right"])
    right, wrong, declined, failed = (outcomes(modes[best])[name] for name in OUTCOMES)
    if failed == (asked := modes[best]["questions"]):
        return ["Every run failed with an error, so nothing was measured."]
    parts = {
        f"got {right} of {asked} questions right": True,
        f"answered {wrong} wrongly": wrong,
        f"declined {declined} that the documents answer": declined,
        f"failed to run on {failed}": failed,
    }
    headline = _listed([words for words, count in parts.items() if count])
    compared = [_against(mode, result) for mode, result in modes.items() if result.get("baseline")]
    return [f"In {best} mode, Hafiz {headline}.", *compared]


def _against(mode: str, result: Mapping[str, Any]) -> str:
    verdicts = {each["metric"]: each["verdict"] for each in result["comparisons"]}
    shown = [
        f"{verdicts[key]} {METRICS[key][0]}"
        for key in _QUALITY
        if verdicts.get(key, "not shown") != "not shown"
    ]
    cost = {"higher": ", with more model calls", "lower": ", with fewer model calls"}
    quality = _listed(shown) if shown else "no difference in quality that these questions can show"
    calls = cost.get(verdicts.get("llm_calls", ""), "")
    return f"Against {result['baseline']}, {mode} has {quality}{calls}."


def about_memory(result: Mapping[str, Any]) -> list[str]:
    if result["failed"] == result["questions"]:
        return ["Every run failed with an error, so nothing was measured."]
    recall, asked = result["recall_at_10"], result["questions"]
    parts = [f"recalled {recall:.0%} of the evidence for {asked} questions"]
    if result["answer_accuracy"] is not None:
        parts.append(f"answered {result['answer_accuracy']:.0%} of them correctly")
    if result["failed"]:
        parts.append(f"failed to run on {result['failed']}")
    return [f"Hafiz {_listed(parts)}."]


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
