"""Fit the weights by which the offline model decides between quoting and "I don't know".

It fits them for the configured embedder and reranker. Run it again with HAFIZ_RERANKER=off for the
other set of weights.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer
from langgraph.store.base import BaseStore

from agent.context import Context
from agent.offline.confidence import WEIGHTS_FILE, read_closely, signs
from agent.rag import graph, ingest
from agent.rag.retrieval import ranked
from benchmarks.common import sqlite_store
from hafiz.evaluation.metrics import is_relevant
from hafiz.evaluation.questions import Question, leave_out, read_questions, sample, translated
from store_config.settings import settings

Data = Annotated[Path, typer.Argument(help="Holds pquad, xquad-ar and xquad-en.", exists=True)]

HANDBOOKS = Path(__file__).parent / "handbooks"
"""Model-written documents, with model-labelled questions: plain, colloquial and cross-language."""

_PUBLIC = [  # the documents, the questions, and how many of them
    ("xquad-ar", "xquad-ar", 360),
    ("pquad", "pquad", 240),
    ("xquad-ar", "xquad-en", 80),
    ("xquad-en", "xquad-en", 60),
]
# What a case counts for. Where the search chose the wrong passage, neither decision is right.
_COUNTS = {"found": 1, "missed": 0, "unanswerable": 1, "answer removed": 0.5}


class Case(NamedTuple):
    group: str
    kind: str
    signs: dict[str, float]


def main(data: Data, write: bool = False) -> None:
    """Print the weights, and how each set fares with weights that were fitted on the others."""
    cases = asyncio.run(collect(data))
    for group in dict.fromkeys(case.group for case in cases):
        others = fit([case for case in cases if case.group != group])
        print(f"{group}: {summary([case for case in cases if case.group == group], others)}")
    print(weights := fit(cases))
    if write:
        name = "without_reranker" if settings().reranker == "off" else "with_reranker"
        both = json.loads(WEIGHTS_FILE.read_text()) | {name: weights}
        WEIGHTS_FILE.write_text(json.dumps(both, indent=2) + "\n")


def sets(data: Path) -> Iterator[tuple[str, dict[str, str], list[Question]]]:
    """A quarter of each public set's articles is left out, which makes questions unanswerable."""

    def read(folder: Path, file: str) -> tuple[dict[str, str], list[Question]]:
        texts = {path.name: path.read_text("utf-8") for path in sorted(folder.glob("corpus/*.md"))}
        return texts, read_questions(folder / file, texts)

    for folder in sorted(HANDBOOKS.iterdir()):
        yield f"handbook-{folder.name}", *read(folder, "questions.csv")
    for corpus, asked_in, size in _PUBLIC:
        texts, questions = read(data / corpus, "questions.jsonl")
        questions, left_out = leave_out(questions, 0.25, seed=0)
        questions = sample(questions, size, seed=0)
        if asked_in != corpus:
            questions = translated(questions, data / asked_in / "questions.jsonl")
        kept = {source: text for source, text in texts.items() if source not in left_out}
        yield corpus if asked_in == corpus else f"{asked_in}-on-{corpus}", kept, questions


async def collect(data: Path) -> list[Case]:
    cases = []
    async with sqlite_store() as store:
        for name, texts, questions in sets(data):
            context = Context(user_id="user", collection=name, mode="linear")
            documents: Any = [{"source": source, "text": text} for source, text in texts.items()]
            adding = ingest.graph.copy({"store": store})
            await adding.ainvoke({"documents": documents}, context=context)
            for number, question in enumerate(questions):
                cases += await cases_of(question, store, context, also_removed=number % 3 == 0)
    return cases


async def cases_of(
    question: Question, store: BaseStore, context: Context, *, also_removed: bool
) -> list[Case]:
    """`also_removed` asks again without the passages that answer: a question near the topic."""
    text, rag = question.text, graph.graph.copy({"store": store})
    state = await rag.ainvoke(
        {"question": text}, context=context, interrupt_before=["rerank"], output_keys=["parts"]
    )

    async def case(candidates: list[Any], otherwise: str) -> Case:
        ranking = [each._asdict() for each in await ranked(text, candidates)]
        kind = "found" if is_relevant(ranking[0]["passage"], question) else otherwise
        logits = await read_closely(text, ranking)
        return Case(context.collection, kind, signs(text, ranking, logits, text))

    candidates = state["parts"][0]["candidates"]
    first = await case(candidates, "missed" if question.answers else "unanswerable")
    rest = [each for each in candidates if not is_relevant(each["passage"], question)]
    if also_removed and first.kind == "found" and rest:
        return [first, await case(rest, "answer removed")]
    return [first]


def fit(cases: Sequence[Case]) -> dict[str, float]:
    """Logistic regression by Newton's method, with a ridge penalty in standard units."""
    x = np.array([list(case.signs.values()) for case in cases], dtype=float)
    y = np.array([case.kind == "found" for case in cases])
    # Each set counts the same. The public ones are larger, but their questions copy the passage.
    sizes = Counter(case.group for case in cases)
    counts = np.array([_COUNTS[c.kind] / sizes[c.group] for c in cases]) * len(cases) / len(sizes)
    weights, ridge = np.zeros(x.shape[1]), np.diag(x.var(axis=0) + 1e-6)
    for _ in range(20):
        p = 1 / (1 + np.exp(-x @ weights))
        slope = x.T @ (counts * (y - p)) - ridge @ weights
        weights += np.linalg.solve((x.T * counts * p * (1 - p)) @ x + ridge, slope)
    return dict(zip(cases[0].signs, weights.round(2).tolist(), strict=True))


def summary(cases: Sequence[Case], weights: dict[str, float]) -> str:
    """For the first search alone: the graph also tries a colloquial question in other words."""
    real = [case for case in cases if case.kind != "answer removed"]
    declined = np.array([sum(weights[k] * v for k, v in case.signs.items()) < 0 for case in real])
    unanswerable = np.array([case.kind == "unanswerable" for case in real])
    f1 = 2 * (declined & unanswerable).sum() / (declined.sum() + unanswerable.sum())
    return f"answer rate {1 - declined[~unanswerable].mean():.3f}, abstention F1 {f1:.3f}"


if __name__ == "__main__":
    typer.run(main)
