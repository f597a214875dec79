"""Where to go next. Routers only read the state: each part says which step it waits for."""

from typing import Literal

from agent.rag.questions import is_vague, may_follow_up, parts_of
from agent.rag.settings import rag_settings
from agent.rag.state import RagState, at

Ending = Literal["finish", "human_review", "refuse"]
Retry = Literal["analyze", "rewrite", Ending]


def after_start(state: RagState) -> Literal["analyze", "retrieve", "refuse"]:
    question, mode = state["question"], state["options"]["mode"]
    if state["route"] == "no_documents":
        return "refuse"
    if mode != "adaptive":
        return "analyze" if mode == "agentic" else "retrieve"
    unclear = is_vague(question) or may_follow_up(question, state["history"])
    return "analyze" if unclear or len(parts_of(question)) > 1 else "retrieve"


def after_analyze(state: RagState) -> Literal["retrieve", "clarify", "rewrite", Ending]:
    if state["route"] != "documents":
        return "clarify" if state["route"] == "ambiguous" else "refuse"
    return "retrieve" if at(state, "search") else _rewrite_or_end(state)


def after_rerank(state: RagState) -> Literal["grade", "generate", Retry]:
    return "grade" if at(state, "grade") else after_grade(state)


def after_grade(state: RagState) -> Literal["generate", Retry]:
    return "generate" if at(state, "generate") else after_check(state)


def after_generate(state: RagState) -> Literal["check", Retry]:
    return "check" if at(state, "check") else after_check(state)


def after_check(state: RagState) -> Retry:
    """When its short way fails, adaptive mode goes back to the analysis that it skipped."""
    if state["options"]["mode"] == "linear" or not at(state, "failed"):
        return _end(state)
    return _rewrite_or_end(state) if "analyze" in state["trace"] else "analyze"


def after_rewrite(state: RagState) -> Literal["retrieve", Ending]:
    return "retrieve" if at(state, "search") else _end(state)


def after_review(state: RagState) -> Literal["finish", "refuse"]:
    return "finish" if state["status"] else "refuse"


def _rewrite_or_end(state: RagState) -> Literal["rewrite", Ending]:
    return "rewrite" if state["rewrites"] < state["options"]["max_retries"] else _end(state)


def _end(state: RagState) -> Ending:
    required = rag_settings().require_review
    wanted = required == "failed" or state["options"]["human_review"]
    if required == "all" or (wanted and at(state, "failed")):
        return "human_review"
    return "finish" if at(state, "answered") else "refuse"
