"""The `rag` graph's routers of release 0.1.0, for a graph that someone wired from them.

They name only the nodes of that release. Its state, in which each part says what it waits for, is
routed as it was then. What the nodes write now, with one `draft`, goes to the current routers.
"""

from typing import Any, Literal

from agent.rag import graph
from agent.rag.settings import rag_settings
from compat.retired.rag import at

Ending = Literal["finish", "human_review", "refuse"]
Retry = Literal["analyze", "rewrite", Ending]


def after_start(state: Any) -> Literal["analyze", "retrieve", "refuse"]:
    from agent.offline.questions import is_vague, parts_of
    from compat.retired.offline import may_follow_up

    question, mode = state["question"], state["options"]["mode"]
    if state["route"] == "no_documents":
        return "refuse"
    if mode != "adaptive":
        return "analyze" if mode == "agentic" else "retrieve"
    unclear = is_vague(question) or may_follow_up(question, state["history"])
    return "analyze" if unclear or len(parts_of(question)) > 1 else "retrieve"


def after_analyze(state: Any) -> Literal["retrieve", "clarify", "rewrite", Ending]:
    if "draft" in state or state["route"] != "documents":
        return graph.after_analyze(state)
    return "retrieve" if at(state, "search") else _rewrite_or_end(state)


def after_rerank(state: Any) -> Literal["grade", "generate", Retry]:
    if "draft" in state:
        return graph.after_rerank(state)
    return "grade" if at(state, "grade") else after_grade(state)


def after_grade(state: Any) -> Literal["generate", Retry]:
    if "draft" in state:
        return graph.after_grade(state)
    return "generate" if at(state, "generate") else after_check(state)


def after_generate(state: Any) -> Literal["check", Retry]:
    if "draft" in state:
        return graph.after_generate(state)
    return "check" if at(state, "check") else after_check(state)


def after_check(state: Any) -> Retry:
    if "draft" in state:
        return graph.after_check(state)
    if state["options"]["mode"] == "linear" or not at(state, "failed"):
        return _end(state)
    return _rewrite_or_end(state) if "analyze" in state["trace"] else "analyze"


def after_rewrite(state: Any) -> Literal["retrieve", "generate", Ending]:
    if "draft" in state:
        return graph.after_rewrite(state)
    return "retrieve" if at(state, "search") else _end(state)


def after_review(state: Any) -> Literal["finish", "refuse"]:
    return "finish" if state.get("draft", state["status"]) else "refuse"


def _rewrite_or_end(state: Any) -> Literal["rewrite", Ending]:
    return "rewrite" if state["rewrites"] < state["options"]["max_retries"] else _end(state)


def _end(state: Any) -> Ending:
    required = rag_settings().require_review
    wanted = required == "failed" or state["options"]["human_review"]
    if required == "all" or (wanted and at(state, "failed")):
        return "human_review"
    return "finish" if at(state, "answered") else "refuse"
