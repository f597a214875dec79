"""Nodes that end a question: finish, clarify and refuse."""

from itertools import zip_longest

from langgraph.runtime import Runtime

from agent.context import Context
from agent.rag.citations import disarmed, renumbered, same, unmarked
from agent.rag.nodes.evidence import MAX_PASSAGES
from agent.rag.replies import reply
from agent.rag.state import Citation, Passage, RagState, Update
from store_config.text import language


async def finish(state: RagState, runtime: Runtime[Context]) -> Update:
    if state["status"]:  # A reviewer has released the answer.
        return _ending(state, "answered", state["answer"], state["citations"])
    return _ending(state, "answered", *compose(state))


async def clarify(state: RagState, runtime: Runtime[Context]) -> Update:
    asked = state["clarification"]
    # No check has seen this text, so it passes only as a question.
    usable = asked.endswith(("?", "؟")) and language(asked) == language(state["question"])
    return _ending(state, "clarify", asked if usable else reply("ambiguous", state["question"]), [])


async def refuse(state: RagState, runtime: Runtime[Context]) -> Update:
    return _ending(state, "abstained", reply(state["route"], state["question"]), [])


def compose(state: RagState, *, with_failed: bool = False) -> tuple[str, list[Citation]]:
    """One text for all parts, each answered or declined, with its citations counted from 1."""
    question, paragraphs = state["question"], []
    citations: list[Citation] = []
    for part in state["parts"]:
        if part["stage"] == "answered" or (with_failed and part["draft"]):
            text = renumbered(part["draft"], part["cites"], citations)
            foreign = language(unmarked(text)) != language(question)
            paragraphs.append(reply("quote", question, text) if foreign else text)
        else:
            paragraphs.append(reply("part", question, disarmed(part["question"])))
    return "\n\n".join(dict.fromkeys(paragraphs)) if citations else "", citations


def best_passages(state: RagState) -> list[Passage]:
    """The best few of every part, best first."""
    found: list[Passage] = []
    for rank in zip_longest(*(part["passages"] for part in state["parts"])):
        for passage in filter(None, rank):
            if not any(same(passage, other) for other in found):
                found.append(passage)
    return sorted(found[:MAX_PASSAGES], key=lambda passage: -passage["score"])


def _ending(state: RagState, status: str, answer: str, citations: list[Citation]) -> Update:
    return {
        "status": status,
        "answer": answer,
        "citations": citations,
        "passages": best_passages(state),
        "query": " ".join(part["queries"][-1] for part in state["parts"]),
        "confidence": max(part["confidence"] for part in state["parts"]),
        "history": [*state["history"], {"question": _standalone(state), "answer": answer}],
        "parts": [],
    }


def _standalone(state: RagState) -> str:
    return " ".join(part["question"] for part in state["parts"])
