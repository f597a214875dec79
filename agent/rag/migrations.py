"""The steps that bring a question's stored state up to date, and that finish an old search."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from agent.context import AnswerContext
from agent.migrations import Format
from agent.rag.evidence import cited_in, listed, numbered, place
from agent.turn import turn_of
from hafiz.marks import escaped, respelled, without_marks
from store_config.text import language

_UNANSWERED_PART = {
    "en": "I found no answer in the documents to: {}",
    "ar": "لم أجد في المستندات إجابة عن: {}",
    "fa": "پاسخ این بخش را در اسناد پیدا نکردم: {}",
}
_FOREIGN_PART = {
    "en": "The documents say: {}",
    "ar": "ورد في المستندات: {}",
    "fa": "در اسناد آمده است: {}",
}


def _with_one_draft(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has a draft for each part of a question. Join them as the reviewer saw them."""
    if not (parts := state.get("parts")):
        return state
    named = {"collection": state["options"]["collection"]}
    asked_in = language(state["question"])
    paragraphs, evidence = [], list[Any]()
    for part in parts:
        if part["draft"]:
            cites = cited_in(part["draft"], numbered(part["cites"]))
            marks = {each["n"]: f"[{listed(each, evidence)}]" for each in cites}
            text = respelled(part["draft"], marks.__getitem__)
            is_foreign = language(without_marks(text)) != asked_in
            paragraphs.append(_FOREIGN_PART[asked_in].format(text) if is_foreign else text)
        else:
            paragraphs.append(_UNANSWERED_PART[asked_in].format(escaped(part["question"])))
    passages: dict[tuple[str, str], Any] = {}
    for rank in zip_longest(*(part["passages"] for part in parts)):
        for passage in filter(None, rank):
            passages.setdefault((passage["source"], passage["text"]), named | passage)
    return state | {
        "options": state["options"] | {"collections": [state["options"]["collection"]]},
        "parts": [part | {"ranking": []} for part in parts],
        "passages": sorted(list(passages.values())[:10], key=lambda passage: -passage["score"]),
        "confidence": max(part["confidence"] for part in parts),
        "draft": state["answer"] or ("\n\n".join(dict.fromkeys(paragraphs)) if evidence else ""),
        "evidence": [named | each for each in state["citations"] or evidence],
        "faithfulness": min((p["faithfulness"] for p in parts if p["draft"]), default=0.0),
        "problem": "",
        "unclear": False,
    }


def _without_hide_draft(state: dict[str, Any]) -> dict[str, Any]:
    """In version 3 the `human_review` node itself writes a draft that the asker may not see."""
    return {key: value for key, value in state.items() if key != "hide_draft"}


RAG_STATE = Format("question", migrations=[_with_one_draft, _without_hide_draft])


async def search_of_format_1(graph: Any, question: str, runtime: Any) -> Command[Any] | None:
    """In thread format 1 a search ran the `rag` graph, so a paused one goes on in that graph."""
    if not _began_in_format_1(runtime.state):
        return None
    turn = turn_of(runtime.state, runtime)
    context = turn.context.model_dump() | {"user_id": turn.user, "model": turn.model}
    result = await graph.ainvoke(
        {"question": question}, context=AnswerContext.model_validate(context)
    )
    citations = result["citations"]
    message = ToolMessage(
        "\n".join([result["answer"], "", *map(place, citations)]).strip(),
        artifact={"status": result["status"], "citations": citations},
        tool_call_id=runtime.tool_call_id,
    )
    return Command(update={"messages": [message], "sources": [c["source"] for c in citations]})


def reviewed_in_format_1(state: Mapping[str, Any]) -> AIMessage | None:
    """In thread format 1 a person reviewed the search's result, so that result is the reply."""
    last = state["messages"][-1]
    is_reviewed = last.name == "search_documents" and _began_in_format_1(state)
    return AIMessage(last.text) if is_reviewed else None


def _began_in_format_1(state: Mapping[str, Any]) -> bool:
    return bool(state.get("turn", {}).get("format") == 1)
