"""What a memory question scores, and the result that --json prints."""

from collections.abc import Sequence
from dataclasses import asdict

from hafiz.evaluation.experiment import Json
from hafiz.evaluation.locomo import CATEGORIES, Conversation
from hafiz.evaluation.metrics import answer_f1, tokens
from hafiz.evaluation.statistics import Scores, total

_FILLER = {"a", "an", "the", "and"}


def score_recall(probe: Json, outcome: Json) -> Scores:
    """The share of the evidence recalled. A reply is accurate if it has the reference's words."""
    recalled = {memory["ref"] for memory in outcome["recalled"][:10]}
    share = len(recalled.intersection(probe["evidence"])) / len(probe["evidence"])
    scores: Scores = {"recall_at_10": (share, 1)}
    if outcome["answer"] is not None:
        said, wanted = set(tokens(outcome["answer"])), set(tokens(probe["answer"])) - _FILLER
        scores["answer_accuracy"] = (float(bool(wanted) and wanted <= said), 1)
        scores["answer_f1"] = (answer_f1(outcome["answer"], [probe["answer"]]), 1)
    return scores


def summarise_memory(conversations: Sequence[Conversation], rows: Sequence[Json]) -> Json:
    """Totals over all the rows and by category, followed by the rows."""
    groups = {name: [r for r in rows if r["category"] == name] for name in CATEGORIES.values()}
    return _totals(rows) | {
        "conversations": len(conversations),
        "turns": sum(len(conversation.turns) for conversation in conversations),
        "unscored": sum(conversation.unscored for conversation in conversations),
        "categories": {name: _totals(group) for name, group in groups.items() if group},
        "results": rows,
    }


def memory_rows(conversation: Conversation, outcomes: Sequence[Json]) -> list[Json]:
    """A row for each question, with the evidence that was missed."""
    turns, rows = {turn["ref"]: turn for turn in conversation.turns}, []
    for probe, outcome in zip(conversation.probes, outcomes, strict=True):
        scores = score_recall(asdict(probe), outcome)
        recalled = {memory["ref"] for memory in outcome["recalled"]}
        missed = [turns[ref] for ref in probe.evidence if ref not in recalled]
        faults = {
            "The run failed": "error" in outcome,
            "Evidence not recalled": bool(missed),
            "Recalled, but the reply lacks the answer": scores.get("answer_accuracy") == (0, 1),
        }
        rows.append(
            {
                "conversation": conversation.name,
                "category": probe.category,
                "question": probe.text,
                "reference": probe.answer,
                "evidence": probe.evidence,
                "fault": next((fault for fault, found in faults.items() if found), None),
                "error": None,
                **outcome,
                "missed": missed,
                "scores": scores,
            }
        )
    return rows


def _totals(rows: Sequence[Json]) -> Json:
    scores = [row["scores"] for row in rows]
    totals = {key: total(scores, key) for key in ("recall_at_10", "answer_accuracy", "answer_f1")}
    return totals | {"questions": len(rows), "failed": sum(bool(row["error"]) for row in rows)}
