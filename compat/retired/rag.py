"""The `rag` graph's names from release 0.1.0, and the way on for the runs that it left paused."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal, TypeVar

from langchain_core.messages import ToolMessage
from langgraph.runtime import Runtime
from langgraph.types import Command

from agent.access import allowed_model, user_of
from agent.context import Context, context_of
from agent.models import chat_model
from agent.models.structured import JsonReply
from agent.rag import judging, replies
from agent.rag.citations import disarmed, place, renumbered, same, unmarked
from agent.rag.nodes import MAX_PASSAGES
from agent.rag.state import Citation, Passage, Update
from store_config.text import Language, language

RagState = dict[str, Any]
Part = dict[str, Any]
F = TypeVar("F", bound=JsonReply)


def with_one_draft(state: RagState) -> RagState:
    """A question's state in format 2. The draft comes out as its reviewer was shown it."""
    if not state.get("parts"):
        return state
    draft, sources = compose(state, with_failed=True)
    scores = [part["faithfulness"] for part in state["parts"] if part["draft"]]
    return state | {
        "options": state["options"] | {"collections": [state["options"]["collection"]]},
        "parts": [part | {"ranking": []} for part in state["parts"]],
        "passages": best_passages(state),
        "confidence": max(part["confidence"] for part in state["parts"]),
        "draft": state["answer"] or draft,
        "evidence": state["citations"] or sources,
        "faithfulness": min(scores, default=0.0),
        "problem": "",
        "unclear": False,
    }


async def resume_search(question: str, runtime: Any) -> Command[Any]:
    """`search_documents` was the `rag` graph, so a paused call goes on in that graph."""
    from agent.rag.graph import graph

    state = runtime.state
    pinned = {"user_id": user_of(state, runtime), "model": allowed_model(runtime, state["model"])}
    context = context_of(runtime).model_copy(update=pinned)
    result = await graph.ainvoke({"question": question}, context=context)
    citations = result["citations"]
    message = ToolMessage(
        "\n".join([result["answer"], "", *map(place, citations)]).strip(),
        artifact={"status": result["status"], "citations": citations},
        tool_call_id=runtime.tool_call_id,
    )
    return Command(update={"messages": [message], "sources": [c["source"] for c in citations]})


@dataclass
class Calls:
    """One node's calls to the model."""

    state: RagState
    runtime: Runtime[Context]
    _cost: judging.Cost = field(default_factory=judging.Cost)

    async def fill(self, form: type[F], **data: Any) -> F:
        model = await chat_model(allowed_model(self.runtime, self.state["options"]["model"]))
        before = judging.cost.set(self._cost)
        try:
            return await judging.consult(model, form, **data)
        finally:
            judging.cost.reset(before)

    @property
    def totals(self) -> Update:
        return {
            "llm_calls": self.state["llm_calls"] + self._cost.calls,
            "tokens": self.state["tokens"] + self._cost.tokens,
        }


Stage = Literal["search", "grade", "generate", "check", "answered", "failed"]


def at(state: RagState, stage: Stage) -> list[Part]:
    return [part for part in state["parts"] if part["stage"] == stage]


def advanced(state: RagState, stage: Stage, results: list[Part]) -> Update:
    """The update that replaces the parts at `stage` with `results`, in order."""
    new = iter(results)
    return {"parts": [next(new) if part["stage"] == stage else part for part in state["parts"]]}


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


LANGUAGE_NAMES: dict[Language, str] = {"en": "English", "ar": "Arabic", "fa": "Persian"}


_PHRASES = {
    "part": {
        "en": "I found no answer in the documents to: {}",
        "ar": "لم أجد في المستندات إجابة عن: {}",
        "fa": "پاسخ این بخش را در اسناد پیدا نکردم: {}",
    },
    "quote": {
        "en": "The documents say: {}",
        "ar": "ورد في المستندات: {}",
        "fa": "در اسناد آمده است: {}",
    },
}


def reply(kind: str, question: str, detail: str = "") -> str:
    if kind not in _PHRASES:
        return replies.fixed_reply(kind, question)
    return _PHRASES[kind][language(question)].format(detail)
