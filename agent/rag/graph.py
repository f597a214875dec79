"""The `rag` graph: a question in; a cited answer, a question back or "I don't know" out.

The routers below are its whole control flow, so what Studio draws is what can happen.
"""

from typing import Any, Literal, cast

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime, get_runtime

from agent.access import store_of, user_of
from agent.context import AnswerContext
from agent.rag import nodes, review
from agent.rag.evidence import cited_in, is_quoted, listed, numbered, renumbered
from agent.rag.migrations import RAG_STATE
from agent.rag.nodes import Node
from agent.rag.state import RagInput, RagOutput, RagState, Update
from store_config.settings import settings

Retry = Literal["analyze", "rewrite", "human_review", "refuse"]

_WORKING = ("parts", "passages", "confidence", "trace", "llm_calls", "tokens", "rewrites")
"""The fields of the state that are stored with a draft, and restored after its review."""


def after_start(state: RagState) -> Literal["analyze", "retrieve", "refuse", "human_review"]:
    mode = state["options"]["mode"]
    if state["route"] == "no_documents":
        return "refuse"
    # There is no runtime when `update_state` calls this router. That is safe, because each node
    # that calls a model makes the same check.
    if (runtime := get_runtime(AnswerContext)) and review.must_write_privately(runtime):
        return "human_review"
    may_follow_up = mode == "adaptive" and state["history"]
    return "analyze" if mode == "agentic" or may_follow_up else "retrieve"


def after_analyze(state: RagState) -> Literal["retrieve", "clarify", "refuse"]:
    if state["route"] == "documents":
        return "retrieve"
    return "clarify" if state["route"] == "ambiguous" else "refuse"


def after_rerank(state: RagState) -> Literal["grade", "generate", Retry]:
    is_thorough = state["options"]["mode"] == "agentic"
    return "grade" if is_thorough and state["evidence"] else after_grade(state)


def after_grade(state: RagState) -> Literal["generate", Retry]:
    return "generate" if state["evidence"] else _retry(state)


def after_generate(state: RagState) -> Literal["check", "finish", Retry]:
    mode, draft = state["options"]["mode"], state["draft"]
    if not draft or state["problem"]:
        return _retry(state)
    sources = cited_in(draft, numbered(state["evidence"]))
    is_quotation = is_quoted(draft, [source["text"] for source in sources])
    can_skip = mode == "adaptive" and is_quotation and settings().require_review != "all"
    return "finish" if mode == "linear" or can_skip else "check"


def after_check(state: RagState) -> Literal["finish", Retry]:
    if state["problem"]:
        return _retry(state)
    return "human_review" if settings().require_review == "all" else "finish"


def after_rewrite(state: RagState) -> Literal["retrieve", "generate", "human_review", "refuse"]:
    if not all(part["ranking"] for part in state["parts"]):
        return "retrieve"
    return "generate" if state["problem"] and state["evidence"] else _give_up(state)


def after_review(state: RagState) -> Literal["finish", "refuse", "__end__"]:
    if state["status"]:
        return "__end__"
    return "finish" if state["draft"] else "refuse"


def _retry(state: RagState) -> Retry:
    options = state["options"]
    if options["mode"] == "linear":
        return _give_up(state)
    if state["unclear"] and "analyze" not in state["trace"]:
        return "analyze"
    return "rewrite" if state["rewrites"] < options["max_retries"] else _give_up(state)


def _give_up(state: RagState) -> Literal["human_review", "refuse"]:
    return "human_review" if review.is_on(state["options"]["human_review"]) else "refuse"


async def human_review(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
    """Wait for a person to decide on the draft.

    The asker can read their thread's state. So when the operator requires a review, `start` comes
    straight here, and the draft is written in a private run.
    """
    user = user_of(state, runtime)

    async def write() -> review.Draft | Update:
        if state["trace"]:  # the other nodes have done their work
            return _for_review(state)
        result = await _run_privately(state, runtime)
        return {**result} if result["status"] else _for_review(result)

    outcome = await review.reviewed(
        runtime, user, {**state["options"]}, state["question_id"], write
    )
    if not isinstance(outcome, review.Outcome):
        return outcome
    kept = cast(RagState, {**state, **outcome.draft.working})
    return outcome.draft.working | {
        "trace": [*kept["trace"], "human_review"],
        "draft": outcome.text,
        "evidence": outcome.draft.sources,
        "problem": outcome.reason,
        "route": outcome.why_not or "documents",
    }


async def _run_privately(state: RagState, runtime: Runtime[AnswerContext]) -> RagState:
    """Run this same graph with no checkpoints or streams, as far as the review that may be due."""
    server = runtime.server_info
    running = graph.copy({"store": store_of(runtime), "checkpointer": None}).ainvoke(
        {"question": state["question"], "history": state["history"]},
        {"configurable": {"langgraph_auth_user": server and server.user, "assistant_id": "rag"}},
        context=AnswerContext.model_validate({**state["options"], "user_id": state["owner"]}),
        interrupt_before=["human_review"],
        output_keys=list(RagState.__annotations__),
    )
    return cast(RagState, await review.privately(running) | {"question_id": state["question_id"]})


def _for_review(state: RagState) -> review.Draft:
    """The reviewer may cite what the draft does, and the five best passages."""
    text, sources = renumbered(state["draft"], numbered(state["evidence"]))
    for passage in state["passages"][:5]:
        listed(passage, sources)
    working = {key: value for key, value in state.items() if key in _WORKING}
    return review.Draft(
        state["question_id"], state["question"], text, state["faithfulness"], sources, working
    )


def _step(node: Node) -> Any:
    """Upgrade old state, as a run can resume at any node; and add the node to the trace."""

    async def run(state: RagState, runtime: Runtime[AnswerContext]) -> Update:
        upgrade = RAG_STATE.changes(state)
        state = cast(RagState, {**state, **upgrade})
        if node is nodes.start:
            return upgrade | await node(state, runtime) | {"trace": []}
        return upgrade | {"trace": [*state["trace"], node.__name__]} | await node(state, runtime)

    return run


_NEXT: dict[Node, Any] = {
    nodes.start: after_start,
    nodes.analyze: after_analyze,
    nodes.retrieve: "rerank",
    nodes.rerank: after_rerank,
    nodes.grade: after_grade,
    nodes.generate: after_generate,
    nodes.check: after_check,
    nodes.rewrite: after_rewrite,
    human_review: after_review,
    nodes.finish: END,
    nodes.clarify: END,
    nodes.refuse: END,
}

builder = StateGraph(RagState, AnswerContext, input_schema=RagInput, output_schema=RagOutput)
builder.add_edge(START, "start")
for _node, _next in _NEXT.items():
    builder.add_node(_node.__name__, _step(_node))
    if isinstance(_next, str):
        builder.add_edge(_node.__name__, _next)
    else:
        builder.add_conditional_edges(_node.__name__, _next)

graph = builder.compile(name="rag")
