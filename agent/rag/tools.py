"""The assistant's document tools. Each passage gets a number that is its own in the thread."""

import json
from collections.abc import Sequence
from math import ceil
from textwrap import shorten
from typing import Annotated, Any

from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agent.access import refuse, user_of
from agent.context import Context, context_of
from agent.conversation import this_turn
from agent.rag.citations import disarmed
from agent.rag.collection import catalog, read_passages
from agent.rag.permissions import named_in, readable
from agent.rag.retrieval import Ranked, ranked, search, searched
from agent.rag.settings import rag_settings
from agent.rag.state import Citation, Passage
from store_config.text import fold, language

Runtime = ToolRuntime[Context, Any]

_MOST_PASSAGES = {"search_documents": 6, "read_document": 20}
_LISTED = 100
# A passage that scores less is shown only if it is among the first, or in the best one's document.
_WEAK, _WEAK_SHOWN = 0.05, 3
_POOR = "These match poorly. If the memories answer the user, use those. "
_CLOSING = """\
Now reply to the user in your own words, and cite each passage that you use, as in [{n}]. If \
nothing states what they ask, say only that you don't know. Use the language of their message:
{asked}"""
_NOTHING = "No passage was found. If the user asked about the team, say that you don't know."


@tool
async def search_documents(
    question: Annotated[
        str,
        "The user's question in their own words, made to stand alone: add the names and codes that "
        "it depends on, from the conversation or the memories.",
    ],
    runtime: Runtime,
) -> Command[Any]:
    """Search the team's documents: its policies, procedures, amounts, tables and other facts."""
    if "run_context" not in runtime.state:
        from compat.retired.rag import resume_search

        return await resume_search(question, runtime)  # release 0.1.0 paused this call
    runtime.stream_writer({"progress": {"step": "searching", "query": question}})
    ranking = await _search(question[:2000], runtime)
    found = [each.passage for each in ranking]
    found = [
        each
        for n, each in enumerate(found)
        if n < _WEAK_SHOWN or each["score"] >= _WEAK or each["source"] == found[0]["source"]
    ]
    passages = _numbered(found, runtime)
    runtime.stream_writer({"progress": {"step": "found", "passages": len(passages)}})

    threshold = context_of(runtime, runtime.state).min_confidence
    threshold = rag_settings().min_confidence if threshold is None else threshold
    shown = [passage for passage in passages if passage["score"] >= (threshold or 0)]
    remark = _POOR if shown and shown[0]["score"] < _WEAK else ""
    text = _as_text(shown, remark, runtime) if shown else _NOTHING
    scores = [[each.similarity, each.keywords, each.logit] for each in ranking]
    return _result(text, passages, runtime, scores=scores, min_confidence=threshold)


@tool
async def read_document(
    source: Annotated[str, "Its name, as a search or the list gave it."],
    runtime: Runtime,
    part: Annotated[int, "Which part of a long document, from 1."] = 1,
) -> Command[Any]:
    """Read a whole document, to summarise or compare it."""
    runtime.stream_writer({"progress": {"step": "reading", "source": source, "part": part}})
    documents, size = await _documents(runtime), _MOST_PASSAGES["read_document"]
    named = [each for each in documents if source in (each["name"], each["source"])]
    named = named or [each for each in documents if fold(source) in fold(each["name"])]
    if len(named) != 1:
        names = ", ".join(each["name"] for each in (named or documents)[:_LISTED])
        refuse("unknown_document", f"{source!r} is not one document's name. There are: {names}")
    [document] = named
    if not 1 <= part <= (parts := ceil(document["passages"] / size)):
        refuse("unknown_part", f"This document has parts 1 to {parts}.")
    span = slice((part - 1) * size, part * size)
    found = await read_passages(runtime, document["collection"], document["source"], span)
    passages = _numbered(found, runtime)
    return _result(_as_text(passages, f"Part {part} of {parts}. ", runtime), passages, runtime)


@tool(response_format="content_and_artifact")
async def list_documents(
    runtime: Runtime, containing: Annotated[str, "Only the names that hold this."] = ""
) -> tuple[str, dict[str, Any]]:
    """List the names of the team's documents."""
    runtime.stream_writer({"progress": {"step": "listing"}})
    found = [each for each in await _documents(runtime) if fold(containing) in fold(each["name"])]
    lines = [f"- {each['name']} {each.get('date', '')}".strip() for each in found[:_LISTED]]
    more = f"\nand {len(found) - _LISTED} more: narrow it down." if len(found) > _LISTED else ""
    return "\n".join(lines) + more or "There are no such documents.", {"citations": []}


TOOLS = [search_documents, read_document, list_documents]


def passages_in(message: Any) -> list[Citation]:
    """The numbered passages of a document tool's result. Any other message has none."""
    is_ours = isinstance(message, ToolMessage) and message.name in _MOST_PASSAGES
    return list(message.artifact["citations"]) if is_ours and message.artifact else []


async def _search(query: str, runtime: Runtime) -> list[Ranked]:
    """A model that translates the question may lose its point, so then both are searched for."""
    names, asked = await _collections(runtime), _asked(runtime)[:2000]
    best: dict[tuple[str, str], Ranked] = {}
    for text in [query] if language(query) == language(asked) else [query, asked]:
        for each in await ranked(text, await search(runtime, names, text)):
            key = each.passage["source"], searched(each.passage)
            if key not in best or each.passage["score"] > best[key].passage["score"]:
                best[key] = each
    return sorted(best.values(), key=lambda each: -each.passage["score"])


async def _collections(runtime: Runtime) -> list[str]:
    names = named_in(context_of(runtime, runtime.state))
    return await readable(runtime, user_of(runtime.state, runtime), names)


async def _documents(runtime: Runtime) -> list[dict[str, Any]]:
    """With several collections, a document's `name` starts with its collection's."""
    names = await _collections(runtime)
    return [
        each | {"collection": name, "name": f"{name}/" * (len(names) > 1) + each["source"]}
        for name in names
        for each in await catalog(runtime, name)
    ]


def _numbered(passages: Sequence[Passage], runtime: Runtime) -> list[Citation]:
    """Calls of one step run side by side, so each leaves room for those that stand before it."""
    messages = runtime.state["messages"]
    given = [passage["n"] for message in messages for passage in passages_in(message)]
    first = max([runtime.state.get("last_passage", 0), *given]) + 1
    for call in next(m for m in reversed(messages) if m.type == "ai").tool_calls:
        room = _MOST_PASSAGES.get(call["name"], 0)
        if call["id"] == runtime.tool_call_id:
            break
        first += room
    return [{**passage, "n": n} for n, passage in enumerate(passages[:room], start=first)]


def _as_text(passages: Sequence[Citation], remark: str, runtime: Runtime) -> str:
    """As JSON, which no passage can break out of, and which small models do not copy as prose.

    The question is repeated, as they also lose it and its language over long passages.
    """
    lines = [
        json.dumps(
            {"cite": f"[{each['n']}]"}
            | {key: each.get(key) for key in ("source", "heading", "page", "date") if key in each}
            | {"text": disarmed(each["text"])},
            ensure_ascii=False,
        )
        for each in passages
    ]
    closing = _CLOSING.format(asked=shorten(_asked(runtime), 300), n=passages[0]["n"])
    return '{"passages": [\n' + ",\n".join(lines) + f"\n]}}\n\n{remark}{closing}"


def _asked(runtime: Runtime) -> str:
    return "".join(message.text for message in this_turn(runtime.state["messages"])[:1])


def _result(text: str, passages: list[Citation], runtime: Runtime, **more: Any) -> Command[Any]:
    artifact = {"status": "answered" if passages else "abstained", "citations": passages} | more
    message = ToolMessage(text, artifact=artifact, tool_call_id=runtime.tool_call_id)
    last = max((passage["n"] for passage in passages), default=0)
    return Command(update={"messages": [message], "last_passage": last})
