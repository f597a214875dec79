"""Results as tables of plain text, which the terminal and the HTML report both draw."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

METRICS = {  # JSON key: (label, format)
    "r_at_1": ("R@1", ".3f"),
    "mrr_at_10": ("MRR@10", ".3f"),
    "answer_f1": ("Answer F1", ".3f"),
    "citation_precision": ("Citation precision", ".3f"),
    "abstention_f1": ("Abstention F1", ".3f"),
    "answer_rate": ("Answer rate", ".3f"),
    "rewritten": ("Share rewritten", ".3f"),
    "llm_calls": ("Model calls, mean", ".2f"),
    "llm_calls_max": ("Model calls, most", "d"),
    "tokens": ("Tokens, mean", ",.0f"),
    "seconds": ("Seconds, mean", ".2f"),
    "seconds_p95": ("Seconds, 95th percentile", ".2f"),
    "failed": ("Failed runs", "d"),
    "threshold": ("Fitted threshold", ".3f"),
}
_SUSPICIOUS_MRR = 0.4
_CHANGE = ("Difference", "95% interval", "Verdict")
_NAMED = 5  # The JSON has them all.
_MEMORY = {
    "questions": ("Questions", "d"),
    "recall_at_10": ("Recall@10", ".3f"),
    "answer_accuracy": ("Accuracy", ".3f"),
    "answer_f1": ("Answer F1", ".3f"),
    "failed": ("Failed", "d"),
}


@dataclass(frozen=True)
class Table:
    """A header and rows, whose first column holds the labels."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def document_tables(modes: Mapping[str, Any]) -> list[Table]:
    """The metrics of every mode, then each later mode against the first."""
    first = next(iter(modes.values()))
    rows = [
        [label, *(_cell(result[key], spec) for result in modes.values())]
        for key, (label, spec) in METRICS.items()
        if key != "threshold" or first["threshold"] is not None
    ]
    comparisons = [_comparison(mode, result) for mode, result in list(modes.items())[1:]]
    comparisons += [t for mode, result in modes.items() for t in against_saved(mode, result)]
    return [Table("Results", ["Metric", *modes], rows, _scope(first)), *comparisons]


def memory_tables(result: Mapping[str, Any]) -> list[Table]:
    """Recall, and the answers' quality if they were asked for, by category."""
    columns = {key: column for key, column in _MEMORY.items() if result[key] is not None}
    rows = [
        [name, *(_cell(totals[key], spec) for key, (_, spec) in columns.items())]
        for name, totals in {**result["categories"], "all": result}.items()
    ]
    note = (
        f"Conversations: {result['conversations']}. Turns: {result['turns']}."
        f" Questions not scored (category 5, or no such evidence turn): {result['unscored']}."
    )
    header = ["Category", *(label for label, _ in columns.values())]
    return [Table("Memory", header, rows, note), *against_saved("This run", result)]


def against_saved(name: str, result: Mapping[str, Any]) -> list[Table]:
    """The comparison with a saved run, if one was given."""
    if not (found := result.get("against")):
        return []
    labels, rows = METRICS | _MEMORY | {"accuracy": ("Accuracy", ".3f")}, []
    for row in found["comparisons"]:
        label, spec = labels[row["metric"]]
        rows.append(
            [label, _cell(row["saved"], spec), _cell(row["now"], spec), *_change(row, spec)]
        )
    notes = [f"Over the {found['paired']} cases that both runs have."]
    if found["only_saved"] or found["only_now"]:
        notes.append(f"Left aside: {found['only_saved']} saved, and {found['only_now']} new.")
    for title, cases in {"Now wrong": found["now_wrong"], "Now right": found["now_right"]}.items():
        more = f"; and {len(cases) - _NAMED} more" if len(cases) > _NAMED else ""
        notes += [f"{title}: {'; '.join(cases[:_NAMED])}{more}."] if cases else []
    notes.append('"Not shown" means that these cases cannot tell the two runs apart.')
    header = ["Metric", "Saved", "Now", *_CHANGE]
    return [Table(f"{name} against {found['run']}", header, rows, " ".join(notes))]


def _change(row: Mapping[str, Any], spec: str) -> list[str]:
    change, low, high = (format(row[key], f"+{spec}") for key in ("difference", "low", "high"))
    return [change, f"{low} to {high}", row["verdict"]]


def _comparison(mode: str, result: Mapping[str, Any]) -> Table:
    rows = []
    for row in result["comparisons"]:
        label, spec = METRICS[row["metric"]]
        rows.append([label, *_change(row, spec)])
    header = ["Metric", *_CHANGE]
    note = '"Not shown" means that these questions cannot tell the two modes apart.'
    return Table(f"{mode} against {result['baseline']}", header, rows, note)


def _scope(result: Mapping[str, Any]) -> str:
    setup = result["setup"]
    parts = [
        f"Questions: {result['questions']} ({result['unanswerable']} unanswerable).",
        f"Documents: {setup['documents']}.",
    ]
    if setup["left_out"]:
        parts.append(f"Left out: {len(setup['left_out'])} more.")
    if setup["skipped"]:
        parts.append(f"Unreadable: {len(setup['skipped'])} more.")
    if setup["fitted_on"]:
        parts.append(f"The threshold was fitted on {setup['fitted_on']} other questions.")
        parts.append("To use it, set HAFIZ_MIN_CONFIDENCE on the server.")
    if result["mrr_at_10"] is not None and result["mrr_at_10"] < _SUSPICIOUS_MRR:
        parts.append(
            "Few passages were relevant. If your answers are not quotations from the documents,"
            ' give "evidence", or --translation for questions in another language.'
        )
    return " ".join(parts)


def _cell(value: float | None, spec: str) -> str:
    return "n/a" if value is None else format(value, spec)
