"""The assistant's document tools. Each passage gets a number that is its own in the thread."""

from collections.abc import Sequence
from math import ceil
from typing import Annotated, Any

from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agent.access import refuse
from agent.context import Context
from agent.rag import migrations
from agent.rag.access import named_in, passages_in, readable
from agent.rag.collection import catalog, read_passages
from agent.rag.evidence import Citation, Passage, as_json, numbered, with_heading
from agent.rag.graph import graph
from agent.rag.retrieval import POOR, SHOWN, WEAK, Ranked, ranked, search
from agent.turn import turn_of
from store_config.settings import settings
from store_config.text import fold, language

Runtime = ToolRuntime[Context, Any]

_MOST_PASSAGES = {"search_documents": SHOWN, "read_document": 20}
_LISTED = 100
_ALWAYS_SHOWN = 3
_NOTHING = "No passage was found."
_POOR = "Even the best of these matches the question poorly: the documents may not cover it."


@tool
async def search_documents(
    question: Annotated[
        str,
        "The user's question in their own words, made to stand alone: add the names and codes that "
        "it depends on, from the conversation or the memories. Write Arabic or Persian that was "
        "typed in Latin letters in its own script.",
    ],
    runtime: Runtime,
) -> Command[Any]:
    """Search the team's documents. They say nothing about the user's own life."""
    if resumed := await migrations.search_of_format_1(graph, question, runtime):
        return resumed
    runtime.stream_writer({"progress": {"step": "searching", "query": question}})
    # A model that translates the question may lose its point, so then both are searched for.
    turn = turn_of(runtime.state, runtime)
    asked = turn.question
    texts = [question] if language(question) == language(asked) else [question, asked]
    ranking = await _search(texts, runtime)
    found = _worth_showing([each.passage for each in ranking], _ALWAYS_SHOWN * len(texts))
    threshold = turn.context.min_confidence
    threshold = settings().min_confidence if threshold is None else threshold
    passages = _numbered([each for each in found if each["score"] >= (threshold or 0)], runtime)
    runtime.stream_writer({"progress": {"step": "found", "passages": len(passages)}})
    if not passages:
        return _result(_NOTHING, [], runtime)
    is_poor = passages[0]["score"] < POOR
    text = f"{as_json(passages)}\n\n{_POOR}" if is_poor else as_json(passages)
    scores = [[each.similarity, each.keywords, each.logit] for each in ranking]
    return _result(text, passages, runtime, scores=scores, poor=is_poor)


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
    text = f"{as_json(passages)}\n\nPart {part} of {parts}."
    return _result(text, passages, runtime, has_more=part < parts)


@tool(response_format="content_and_artifact")
async def list_documents(
    runtime: Runtime, containing: Annotated[str, "Only the names that hold this."] = ""
) -> tuple[str, dict[str, Any]]:
    """List the names of the team's documents."""
    runtime.stream_writer({"progress": {"step": "listing"}})
    found = [each for each in await _documents(runtime) if fold(containing) in fold(each["name"])]
    lines = [f"- {each['name']} {each.get('date', '')}".strip() for each in found[:_LISTED]]
    more = f"\nand {len(found) - _LISTED} more: narrow it down." if len(found) > _LISTED else ""
    named = [{key: each[key] for key in ("collection", "source")} for each in found[:_LISTED]]
    artifact = {"citations": [], "documents": named}
    return "\n".join(lines) + more or "There are no such documents.", artifact


TOOLS = [search_documents, read_document, list_documents]


async def _search(texts: Sequence[str], runtime: Runtime) -> list[Ranked]:
    """Best first. Scores for two wordings do not compare well, so each gets its share."""
    names, found = await _collections(runtime), list[Ranked]()
    for text in texts:
        ranking = await ranked(text[:2000], await search(runtime, names, text[:2000]))
        if len(texts) == 1:
            return ranking
        found += ranking[:_ALWAYS_SHOWN]
    distinct: dict[tuple[str, str], Ranked] = {}
    for each in sorted(found, key=lambda each: -each.passage["score"]):
        distinct.setdefault((each.passage["source"], with_heading(each.passage)), each)
    return list(distinct.values())


def _worth_showing(found: list[Passage], first: int) -> list[Passage]:
    """The first few; then only good ones, and those from the same document as the best."""
    leading = found[0]["source"] if found and found[0]["score"] >= POOR else None
    rest = [each for each in found[first:] if each["score"] >= WEAK or each["source"] == leading]
    return found[:first] + rest


async def _collections(runtime: Runtime) -> list[str]:
    turn = turn_of(runtime.state, runtime)
    return await readable(runtime, turn.user, named_in(turn.context))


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
    calls = next(m for m in reversed(messages) if m.type == "ai").tool_calls
    room = [_MOST_PASSAGES.get(call["name"], 0) for call in calls]
    place = [call["id"] for call in calls].index(runtime.tool_call_id)
    return numbered(passages[: room[place]], first + sum(room[:place]))


def _result(text: str, passages: list[Citation], runtime: Runtime, **more: Any) -> Command[Any]:
    artifact = {"status": "answered" if passages else "abstained", "citations": passages} | more
    message = ToolMessage(text, artifact=artifact, tool_call_id=runtime.tool_call_id)
    last = max((passage["n"] for passage in passages), default=0)
    return Command(update={"messages": [message], "last_passage": last})
