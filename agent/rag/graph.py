"""The `rag` graph: a question in; a cited answer, a question back or "I don't know" out."""

from collections.abc import Awaitable, Callable
from typing import Any, cast

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from agent.context import Context
from agent.rag import routers
from agent.rag.nodes.answer import check, generate
from agent.rag.nodes.endings import clarify, finish, refuse
from agent.rag.nodes.evidence import grade, rerank, retrieve
from agent.rag.nodes.question import analyze, rewrite, start
from agent.rag.nodes.review import human_review
from agent.rag.state import RAG_STATE, RagInput, RagOutput, RagState, Update

Node = Callable[[RagState, Runtime[Context]], Awaitable[Update]]


def _step(node: Node) -> Any:
    """Add the node to the trace, and upgrade old state first: a run can resume at any node."""

    async def run(state: RagState, runtime: Runtime[Context]) -> Update:
        upgrade = RAG_STATE.changes(state)
        state = cast(RagState, {**state, **upgrade})
        trace = [] if node is start else [*state["trace"], node.__name__]
        return upgrade | await node(state, runtime) | {"trace": trace}

    return run


builder = StateGraph(RagState, Context, input_schema=RagInput, output_schema=RagOutput)
for _node in (start, analyze, retrieve, rerank, grade, generate, check, rewrite, human_review):
    builder.add_node(_node.__name__, _step(_node))
for _node in (finish, clarify, refuse):
    builder.add_node(_node.__name__, _step(_node)).add_edge(_node.__name__, END)

builder.add_edge(START, "start")
builder.add_conditional_edges("start", routers.after_start)
builder.add_conditional_edges("analyze", routers.after_analyze)
builder.add_edge("retrieve", "rerank")
builder.add_conditional_edges("rerank", routers.after_rerank)
builder.add_conditional_edges("grade", routers.after_grade)
builder.add_conditional_edges("generate", routers.after_generate)
builder.add_conditional_edges("check", routers.after_check)
builder.add_conditional_edges("rewrite", routers.after_rewrite)
builder.add_conditional_edges("human_review", routers.after_review)

graph = builder.compile(name="rag")
