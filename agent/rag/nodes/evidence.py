"""Nodes that gather evidence: retrieve, rerank and grade."""

import asyncio
from itertools import count

from langgraph.runtime import Runtime

from agent.access import store_of, user_of
from agent.context import Context
from agent.rag.calls import Calls, shown
from agent.rag.collection import open_collection, require_reader, require_same_embedder
from agent.rag.confidence import STRONG, confidence
from agent.rag.prompts import Grades
from agent.rag.retrieval import candidates, ranked
from agent.rag.state import Options, Part, RagState, Stage, Update, advanced, at

MAX_PASSAGES = 10
_FOR_THE_MODEL = 6


async def retrieve(state: RagState, runtime: Runtime[Context]) -> Update:
    """Search for every waiting part at once."""
    name = state["options"]["collection"]
    # Checked again here, because a thread's owner can edit its state and jump to any node.
    require_reader(runtime, user_of(state, runtime), name)
    collection = await open_collection(runtime, name)
    require_same_embedder(collection)

    async def search(part: Part) -> Part:
        found = await candidates(store_of(runtime), collection, part["queries"][-1])
        return {**part, "candidates": found}

    return advanced(state, "search", await asyncio.gather(*map(search, at(state, "search"))))


async def rerank(state: RagState, runtime: Runtime[Context]) -> Update:
    """Order the candidates, and judge whether they are worth a model call."""

    async def judge(part: Part) -> Part:
        query = part["queries"][-1]
        ranking = await ranked(query, part["candidates"])
        sure = await confidence(query, ranking, asked=state["question"])
        found = [each.passage for each in ranking[:MAX_PASSAGES]]
        stage = _next_stage(sure, state["options"]) if found else "failed"
        if stage != "failed" or sure >= part["confidence"]:
            part = {**part, "passages": found, "confidence": sure}
        return {**part, "candidates": [], "evidence": found[:_FOR_THE_MODEL], "stage": stage}

    return advanced(state, "search", await asyncio.gather(*map(judge, at(state, "search"))))


def _next_stage(sure: float, options: Options) -> Stage:
    if sure < options["min_confidence"]:
        return "failed"
    if options["mode"] == "linear" or (options["mode"] == "adaptive" and sure >= STRONG):
        return "generate"
    return "grade"


async def grade(state: RagState, runtime: Runtime[Context]) -> Update:
    """Ask in one call which passages are relevant. One that is not named is not."""
    calls, parts, numbers = Calls(state, runtime), at(state, "grade"), count(1)
    numbered = [{next(numbers): passage for passage in part["evidence"]} for part in parts]
    items = [
        {"question": part["question"], "passages": [shown(p, n) for n, p in passages.items()]}
        for part, passages in zip(parts, numbered, strict=True)
    ]
    relevant = (await calls.fill(Grades, items=items)).relevant
    results: list[Part] = []
    for part, passages in zip(parts, numbered, strict=True):
        kept = [passage for n, passage in passages.items() if n in relevant]
        results.append({**part, "evidence": kept, "stage": "generate" if kept else "failed"})
    return calls.totals | advanced(state, "grade", results)
