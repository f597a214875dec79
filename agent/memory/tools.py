"""The assistant's memory tools. Their results go into state, so none quotes a stored memory."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agent.access import refuse, thread_of
from agent.context import Context
from agent.conversation import this_turn, user_messages
from agent.memory import forgetting, procedural, semantic
from agent.memory.recall import recall
from agent.memory.shelf import Shelf, Source, now, turn_id
from agent.memory.support import quotes, supports
from agent.records import Record
from store_config.text import printable

Runtime = ToolRuntime[Context, Any]
Quote = Annotated[str, "The words in the user's message that say so, copied exactly."]
Replaces = Annotated[str | None, "The id of the recalled one that this makes out of date, if any."]
_Writer = Callable[[Shelf, str, Source, str, str | None], Awaitable[Record]]


@tool
async def remember(
    text: Annotated[str, "One short first-person sentence, in the user's language and words."],
    quote: Quote,
    runtime: Runtime,
    replaces: Replaces = None,
) -> Command[Any]:
    """Save one lasting fact or preference that the user has stated about themselves."""
    return await _save(semantic.remember, text, quote, replaces, runtime)


@tool
async def set_rule(
    text: Annotated[str, "The instruction, in the user's language and words."],
    quote: Quote,
    runtime: Runtime,
    replaces: Replaces = None,
) -> Command[Any]:
    """Save the user's standing instruction on how you should behave in every conversation."""
    return await _save(procedural.set_rule, text, quote, replaces, runtime)


@tool(response_format="content_and_artifact")
async def search_memory(
    query: Annotated[str, "What to look for, with any names and dates."], runtime: Runtime
) -> tuple[str, list[str]]:
    """Search the user's facts and past conversations."""
    hits = await recall(_shelf(runtime), query, limit=10)
    # The Memory middleware swaps these ids for their text, in the model's request only.
    return f"Found {len(hits)} memories.", [hit.record["id"] for hit in hits]


@tool
async def forget(
    id: Annotated[str, "The id of a recalled memory or rule."], runtime: Runtime
) -> str:
    """Delete a memory or rule for good. Use it only when the user asks you to forget something."""
    shelf = _shelf(runtime, writing=True)
    used = {m.name for m in this_turn(runtime.state["messages"]) if isinstance(m, ToolMessage)}
    if used - {None, *(each.name for each in TOOLS)}:  # the idea may have come from a document
        refuse("forget_after_tool", "Ask the user to confirm this in a new message first.")
    deleted = (await forgetting.forget(shelf, id))["forgotten"]
    runtime.stream_writer({"forgot": deleted})
    return f"Forgotten, in {len(deleted)} places."


WRITERS = [remember, set_rule, forget]
TOOLS = [*WRITERS, search_memory]


def _shelf(runtime: Runtime, *, writing: bool = False) -> Shelf:
    if writing and not runtime.state.get("learn", True):
        refuse("private_turn", "This turn is private, so memory cannot be changed.")
    return Shelf.of(runtime.state, runtime)


async def _source(shelf: Shelf, text: str, quote: str, runtime: Runtime) -> tuple[Source, str]:
    """The user's latest message that supports the text, and when they sent it."""
    messages, thread = runtime.state["messages"], thread_of(runtime)
    for message in reversed(user_messages(messages)):
        if quotes(quote, message.text) and supports(message.text, text):
            episode = await shelf.get("episodic", turn_id(thread, message.id))
            source = Source(thread=thread, message=message.id, quote=printable(quote))
            return source, episode["at"] if episode else now()
    refuse(
        "unsupported_memory",
        "Not saved: no message of the user's says this. If one does, copy `quote` from it "
        "exactly, and keep `text` to its language and words.",
    )


def _claimed(replaces: str | None, runtime: Runtime) -> str | None:
    """`replaces`, unless an earlier call of this step replaces the same: both are meant to hold."""
    calls = next(m for m in reversed(runtime.state["messages"]) if m.type == "ai").tool_calls
    first = next((call for call in calls if call["args"].get("replaces") == replaces), None)
    return replaces if first and first["id"] == runtime.tool_call_id else None


async def _save(
    write: _Writer, text: str, quote: str, replaces: str | None, runtime: Runtime
) -> Command[Any]:
    shelf = _shelf(runtime, writing=True)
    source, at = await _source(shelf, text, quote, runtime)
    record = await write(shelf, text, source, at, _claimed(replaces, runtime))
    if record["source"] == source:
        runtime.stream_writer({"remembered": {key: record[key] for key in ("id", "kind", "text")}})
        result = f"Saved as {record['revision']}."
    else:
        result = f"Nothing new: memory {record['revision']} says this already, or is more recent."
    message = ToolMessage(result, tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [message], "remembered": [record["id"]]})
