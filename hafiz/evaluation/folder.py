"""An evaluation folder: which of its files are documents, and which questions are asked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hafiz.client import Failure
from hafiz.evaluation.corpus import find
from hafiz.evaluation.questions import (
    Question,
    leave_out,
    read_questions,
    sample,
    split,
    translated,
)
from hafiz.evaluation.rows import SUFFIXES


@dataclass(frozen=True)
class Plan:
    """Everything that is decided, and checked, before the server is asked for anything."""

    corpus: Path
    not_documents: list[str]
    left_out: list[str]
    to_fit: list[Question]
    to_report: list[Question]
    seed: int


def read_plan(
    folder: Path,
    *,
    questions: Path | None = None,
    translation: Path | None = None,
    results: Sequence[Path | None] = (),
    limit: int | None = None,
    share_left_out: float = 0,
    share_fitted: float = 0,
    seed: int = 0,
) -> Plan:
    """Documents are in `corpus/` if there is one, and otherwise beside the questions."""
    if not folder.is_dir():
        raise Failure(f"{folder} is not a folder. For a LoCoMo file, use hafiz eval-memory.")
    beside = [path for path in sorted(folder.iterdir()) if _is_named_questions(path)]
    questions = questions or _only([path for path in beside if path != translation], folder)
    corpus = next((p for p in folder.iterdir() if p.name.lower() == "corpus"), folder)
    # Indexing the questions, or a report that quotes them, would hand over the answers.
    reports = [*results, *folder.glob("hafiz-eval*.html"), *folder.glob("hafiz-eval*.json")]
    ours = {path.resolve() for path in (questions, translation, *beside, *reports) if path}
    files = find([corpus])
    not_documents = [source for source, paths in files.items() if paths[0].resolve() in ours]
    if len(not_documents) == len(files):
        raise Failure(f"{corpus} holds no documents.")
    asked, left_out = read_questions(questions, files.keys() - not_documents), list[str]()
    if translation:
        asked = translated(asked, translation)
    if share_left_out:
        asked, left_out = leave_out(asked, share_left_out, seed)
    asked = sample(asked, limit, seed)
    to_fit, to_report = split(asked, share_fitted, seed) if share_fitted else ([], asked)
    return Plan(corpus, not_documents, left_out, to_fit, to_report, seed)


def _is_named_questions(path: Path) -> bool:
    return bool(re.match(r"questions?(\b|_)", path.stem, re.I)) and path.suffix.lower() in SUFFIXES


def _only(candidates: list[Path], folder: Path) -> Path:
    if not candidates:
        raise Failure(
            f"{folder} has no questions.jsonl or questions.csv. Name a file with --questions"
            " (for a LoCoMo file, use hafiz eval-memory)."
        )
    if len(candidates) > 1:
        names = " and ".join(path.name for path in candidates)
        raise Failure(f"{folder} has {names}. Choose one with --questions.")
    return candidates[0]
