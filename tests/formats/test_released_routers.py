"""A `rag` graph that a program wired for itself, from the nodes and routers of release 0.1.0."""

from importlib import import_module

import pytest
from langgraph.graph import START, StateGraph

from agent.context import Context
from agent.rag.settings import rag_settings
from agent.rag.state import RagInput, RagOutput, RagState
from tests.rag.support import APPROVE, ASK_LEAVE, HANDBOOK, UNKNOWN, Library
from tests.support.graphs import attach, on

routers = import_module("agent.rag.routers")
NODES = {
    "answer": "generate check",
    "endings": "clarify finish refuse",
    "evidence": "grade rerank retrieve",
    "question": "analyze rewrite start",
    "review": "human_review",
}


def traced(node):
    async def run(state, runtime):
        trace = [] if node.__name__ == "start" else [*state["trace"], node.__name__]
        return await node(state, runtime) | {"trace": trace}

    return run


@pytest.fixture
async def library(store):
    builder = StateGraph(RagState, Context, input_schema=RagInput, output_schema=RagOutput)
    for module, names in NODES.items():
        for name in names.split():
            node = getattr(import_module(f"agent.rag.nodes.{module}"), name)
            builder.add_node(name, traced(node))
            if router := getattr(routers, f"after_{name.removeprefix('human_')}", None):
                builder.add_conditional_edges(name, router)
    builder.add_edge(START, "start").add_edge("retrieve", "rerank")
    library = Library(store)
    library.rag = attach(builder.compile(), store)
    await library.add(HANDBOOK)
    yield library
    rag_settings.cache_clear()


@pytest.mark.parametrize("mode", ["linear", "adaptive", "agentic"])
async def test_it_answers_and_abstains(library, mode):
    answered = await library.ask(ASK_LEAVE, mode=mode)
    assert "26 days" in answered["answer"]
    assert answered["llm_calls"] > 0
    assert (await library.ask(UNKNOWN, mode=mode))["status"] == "abstained"


async def test_it_pauses_for_a_review(library):
    paused = await library.ask(UNKNOWN, on("a"), mode="linear", human_review=True)
    assert paused["__interrupt__"]
    assert (await library.resume(APPROVE, on("a")))["status"] == "abstained"


@pytest.mark.parametrize(
    ("router", "stage", "node"),
    [
        ("after_analyze", "search", "retrieve"),
        ("after_rerank", "grade", "grade"),
        ("after_grade", "generate", "generate"),
        ("after_generate", "check", "check"),
        ("after_check", "answered", "finish"),
        ("after_check", "failed", "analyze"),
        ("after_rewrite", "failed", "refuse"),
    ],
)
def test_a_state_of_that_release_is_routed_by_its_stages(router, stage, node):
    options = {"mode": "adaptive", "max_retries": 2, "human_review": False}
    state = {"route": "documents", "parts": [{"stage": stage}], "options": options, "trace": []}
    assert getattr(routers, router)(state) == node
