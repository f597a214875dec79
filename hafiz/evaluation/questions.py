"""Questions with their reference answers, and the seeded ways to divide them."""

import ast
import random
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from hafiz.client import Failure
from hafiz.evaluation.rows import read_rows
from store_config.text import printable

_T = TypeVar("_T")
_NO_VALUE = {"", "-", "–", "—", "n/a", "#n/a", "null", "nan"}


@dataclass(frozen=True)
class Question:
    """A question; it is unanswerable when it has no reference answers."""

    id: str
    text: str
    answers: tuple[str, ...] = ()
    doc: str = ""
    evidence: tuple[str, ...] = ()


def read_questions(path: Path, sources: Collection[str]) -> list[Question]:
    """Read a question file, and tie each answerable question's `doc` to one of `sources`."""
    rows = read_rows(path)
    if not rows:
        raise Failure(f"{path} holds no questions.")
    if not any("answers" in row for _, row in rows):
        raise Failure(f'{path}: no question has "answers". Give [] to the unanswerable ones.')
    names = _index(sources)
    questions = []
    for number, (where, row) in enumerate(rows, 1):
        text, doc = _text(row.get("question"), where), _text(row.get("doc"), where)
        if not text:
            raise Failure(f"{where}: the question is empty.")
        answers, evidence = _texts(row.get("answers"), where), _texts(row.get("evidence"), where)
        source = _source(doc, names, where) if doc and answers else ""
        question_id = _text(row.get("id"), where) or str(number)
        questions.append(Question(question_id, text, answers, source, evidence))
    return questions


def translated(questions: Sequence[Question], path: Path) -> list[Question]:
    """Ask in another file's words. Relevance is still judged in the documents' own language."""
    by_id = {_text(row.get("id"), where): (where, row) for where, row in read_rows(path)}
    if len({question.id for question in questions}) < len(questions):
        raise Failure("--translation needs a different id for every question.")
    result = []
    for question in questions:
        where, row = by_id.get(question.id, ("", {}))
        if not (text := _text(row.get("question"), where)):
            raise Failure(f"{path} has no question with the id {question.id!r}.")
        answers = question.answers and question.answers + _texts(row.get("answers"), where)
        evidence = question.evidence or question.answers
        result.append(replace(question, text=text, answers=answers, evidence=evidence))
    return result


def sample(items: Sequence[_T], size: int | None, seed: int) -> list[_T]:
    """Up to `size` items drawn at random, in their original order."""
    if size is None or size >= len(items):
        return list(items)
    return [items[i] for i in sorted(random.Random(seed).sample(range(len(items)), size))]


def leave_out(
    questions: Sequence[Question], share: float, seed: int
) -> tuple[list[Question], list[str]]:
    """Pick a share of the documents asked about, and make their questions unanswerable."""
    if any(question.answers and not question.doc for question in questions):
        raise Failure('--leave-out needs a "doc" for every answerable question.')
    sources = sorted({question.doc for question in questions if question.doc})
    left_out = sample(sources, round(share * len(sources)), seed)
    if not 0 < len(left_out) < len(sources):
        raise Failure(f"--leave-out {share} takes {len(left_out)} of {len(sources)} documents.")
    return [replace(q, answers=()) if q.doc in left_out else q for q in questions], left_out


def split(
    questions: Sequence[Question], share: float, seed: int
) -> tuple[list[Question], list[Question]]:
    """A part to fit on and a part to report on, each with both kinds of question."""
    chosen: set[int] = set()
    for answerable in (True, False):
        kind = [i for i, q in enumerate(questions) if bool(q.answers) == answerable]
        if len(kind) < 2:
            raise Failure(
                "--fit needs two answerable and two unanswerable questions at least."
                " --leave-out 0.25 makes some unanswerable."
            )
        chosen.update(sample(kind, min(max(round(share * len(kind)), 1), len(kind) - 1), seed))
    fitted = [q for i, q in enumerate(questions) if i in chosen]
    return fitted, [q for i, q in enumerate(questions) if i not in chosen]


def _text(value: Any, where: str) -> str:
    if isinstance(value, list | dict):
        found = "a list in [ ]" if isinstance(value, list) else "an object in { }"
        raise Failure(f"{where}: expected text, found {found}.")
    text = "" if value is None else unicodedata.normalize("NFC", str(value))
    text = printable(text).replace("\xa0", " ").strip()
    if re.fullmatch(r"\d+\.0", text):  # pandas writes 12 so in a column that has empty cells
        return text.removesuffix(".0")
    return "" if text.casefold() in _NO_VALUE else text


def _texts(value: Any, where: str) -> tuple[str, ...]:
    """A list, or a cell that spells one: `a | b`, or `["a", "b"]` as JSON and pandas write it."""
    if isinstance(value, dict) and "text" in value:  # SQuAD's {"text": ..., "answer_start": ...}
        return _texts(value["text"], where)
    if isinstance(value, str):
        try:
            value = ast.literal_eval(value) if value.startswith("[") else value.split("|")
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = value.split("|")  # Prose that merely starts with a bracket
    items = value if isinstance(value, list | tuple) else [value]
    items = [item.get("text", item) if isinstance(item, dict) else item for item in items]
    return tuple(text for item in items if (text := _text(item, where)))


def _name(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\\", "/").casefold()


def _index(sources: Collection[str]) -> dict[str, set[str]]:
    """The sources by each name that people use: with or without folder and extension."""
    names: dict[str, set[str]] = {}
    for source in sources:
        path = PurePosixPath(_name(source))
        for name in (str(path.with_suffix("")), path.name, path.stem):
            names.setdefault(name, set()).add(source)
    return names | {_name(source): {source} for source in sources}


def _source(doc: str, names: dict[str, set[str]], where: str) -> str:
    matches = sorted(names.get(_name(doc).removeprefix("./").removeprefix("corpus/"), ()))
    if not matches:
        raise Failure(f"{where}: there is no document {doc!r}. Fix the name or empty the answer.")
    if len(matches) > 1:
        raise Failure(f"{where}: {doc!r} could be {' or '.join(matches)}. Give the full name.")
    return matches[0]
