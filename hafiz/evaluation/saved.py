"""Comparing a run with a saved one, case by case."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from hafiz.client import Failure
from hafiz.evaluation.rows import parse_json, read_text
from hafiz.evaluation.statistics import Scores, compare, total

Json = dict[str, Any]
Cases = dict[tuple[str, int], Json]
"""Rows by what was asked, and by a count that tells repeats of one question apart."""

_MAX_MEGABYTES = 1000  # A run's JSON has ten passages for each question.
_SCORES = TypeAdapter[Scores](Scores)


@dataclass(frozen=True)
class Kind:
    """A kind of evaluation."""

    name: str
    key: tuple[str, ...]
    """The fields that make two rows the same case. The first names it."""
    scores: Callable[[Json], Scores]
    is_right: Callable[[Json], bool]

    def cases(self, rows: Iterable[Json]) -> Cases:
        found, seen = Cases(), Counter[str]()
        for row in rows:
            seen[name := json.dumps([row[field] for field in self.key])] += 1
            found[name, seen[name]] = row
        return found


def _own_scores(row: Json) -> Scores:
    return _SCORES.validate_python(row["scores"])


def _conversations_scores(row: Json) -> Scores:
    """One conversation's scores. It is resampled whole, as its turns depend on each other."""
    turns, costs = row["turns"], ("llm_calls", "tokens")
    sums = {name: (float(sum(turn[name] for turn in turns)), float(len(turns))) for name in costs}
    return {"accuracy": (float(row["right"]), 1.0)} | sums


def _has_no_fault(row: Json) -> bool:
    return not row["fault"]


# A question whose reference has changed, as by --leave-out, is another question.
QUESTIONS = Kind("questions on documents", ("question", "answers"), _own_scores, _has_no_fault)
MEMORY = Kind("questions on memory", ("question", "conversation"), _own_scores, _has_no_fault)
CONVERSATIONS = Kind("conversations", ("id",), _conversations_scores, lambda row: row["right"])


@dataclass(frozen=True)
class Saved:
    name: str
    kind: Kind
    cases: Cases

    def against(self, rows: Sequence[Json], seed: int) -> Json:
        """How these rows differ from the saved ones, over the cases that both have."""
        now, kind = self.kind.cases(rows), self.kind
        pairs = [(self.cases[key], row) for key, row in now.items() if key in self.cases]
        before, after = ([kind.scores(pair[side]) for pair in pairs] for side in (0, 1))
        comparisons = [
            difference | {"saved": total(before, metric), "now": total(after, metric)}
            for metric in dict.fromkeys(name for scores in after for name in scores)
            if (difference := compare(before, after, metric, seed))
        ]
        changed = [new for old, new in pairs if kind.is_right(old) != kind.is_right(new)]
        return {
            "run": self.name,
            "paired": len(pairs),
            "only_saved": len(self.cases) - len(pairs),
            "only_now": len(now) - len(pairs),
            "comparisons": comparisons,
            "now_right": [row[kind.key[0]] for row in changed if kind.is_right(row)],
            "now_wrong": [row[kind.key[0]] for row in changed if not kind.is_right(row)],
        }


def read_saved(path: Path, kind: Kind, planned: Iterable[Json], mode: str | None = None) -> Saved:
    """Read a saved run. This comes before the new run, so that a wrong file does not waste it."""
    result, name = parse_json(read_text(path, _MAX_MEGABYTES), path), path.name
    try:
        if mode:
            chosen = _mode_in(result, mode, path)
            result, name = result[chosen], f"{name} ({chosen})"
        cases = kind.cases(result["results"])
        for row in cases.values():
            kind.scores(row), kind.is_right(row)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise Failure(f"{path} is not a saved run of {kind.name}. Make one with --save.") from None
    if cases.keys().isdisjoint(kind.cases(planned)):
        raise Failure(f"{path} has none of these {kind.name}, so there is nothing to compare.")
    return Saved(name, kind, cases)


def _mode_in(result: Json, wanted: str, path: Path) -> str:
    """The same mode or, if the saved run has only one, that."""
    modes = [name for name, each in result.items() if each["results"]]
    if wanted not in modes and len(modes) > 1:
        raise Failure(f"{path} has the modes {', '.join(modes)}, and not {wanted}.")
    return wanted if wanted in modes else modes[0]
