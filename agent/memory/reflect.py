"""The `reflect` graph: one model call learns what the assistant missed in a thread.

It reads the thread's episodes from the caller's own namespace, not the thread itself. So it cannot
be aimed at another user, and what has been forgotten is not there to be learned again.
"""

from collections.abc import Awaitable, Mapping
from typing import NotRequired

import structlog
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from agent.access import Refused, allowed_model, store_of, user_of
from agent.context import Context
from agent.memory import episodic, procedural, prompts, revisions, semantic
from agent.memory.shelf import REVISED, Shelf, Source, moment, stored_key
from agent.memory.support import quotes, supports
from agent.models import OFFLINE, chat_model
from agent.models.structured import Form, ask
from agent.records import RECORD, Record, stamped

_MAX_TURNS, _MAX_FACTS = 40, 150

log = structlog.get_logger(__name__)


class Lesson(Form):
    turn: str
    text: str


class Rule(Lesson):
    quote: str


class Fact(Rule):
    replaces: str | None = None


class Reflection(Form):
    """What a conversation adds to the memory of its user."""

    facts: list[Fact] = []  # noqa: RUF012
    duplicates: list[list[str]] = []  # noqa: RUF012
    lessons: list[Lesson] = []  # noqa: RUF012
    rules: list[Rule] = []  # noqa: RUF012


class Input(TypedDict):
    thread_id: str


class Output(TypedDict):
    written: list[dict[str, str]]
    """The id and kind of each memory written. No text, as that would outlive a `forget`."""


class State(Input, Output):
    owner: NotRequired[str]


async def reflect(state: State, runtime: Runtime[Context]) -> dict[str, object]:
    shelf = Shelf(store_of(runtime), user_of(state, runtime))
    thread, name = state["thread_id"], allowed_model(runtime)
    progress = await shelf.store.aget(shelf.namespace("reflected"), thread)
    done = RECORD.upgrade(progress.value)["order"] if progress else 0
    turns = [e for e in await episodic.of_thread(shelf, thread) if e["order"] > done][:_MAX_TURNS]
    written: list[Record] = []
    if turns:
        model = await chat_model(name, offline=_learns_nothing)
        reflection = await ask(model, Reflection, await _prompt(shelf, turns))
        # Turns that no model has made sense of stay waiting for one that does.
        if reflection and name != OFFLINE:
            written = await _apply(shelf, reflection, {turn["id"]: turn for turn in turns})
            mark = stamped({"order": turns[-1]["order"]}, RECORD)
            await shelf.store.aput(shelf.namespace("reflected"), thread, mark, index=False)
    return {"owner": shelf.user, "written": [{"id": r["id"], "kind": r["kind"]} for r in written]}


async def _prompt(shelf: Shelf, turns: list[Record]) -> list[BaseMessage]:
    facts = [fact.current for fact in await revisions.load(shelf, "semantic")]
    facts = sorted(facts, key=lambda fact: moment(fact["at"]))[-_MAX_FACTS:]
    rules = [rule.current for rule in await revisions.load(shelf, "procedural")]
    held = prompts.block(prompts.line(record) for record in [*facts, *rules])
    said = prompts.block(prompts.line(turn, chars=1500) for turn in turns)
    return [SystemMessage(prompts.REFLECT), HumanMessage(f"Held:\n{held}\n\nTurns:\n{said}")]


async def _apply(shelf: Shelf, found: Reflection, turns: Mapping[str, Record]) -> list[Record]:
    """Write each finding that the user's words bear out. Each is dated by its turn, not by now."""
    known = {key for kind in REVISED for key in shelf.mirror(kind).records}
    written = [await semantic.merge(shelf, group) for group in found.duplicates]
    for finding in [*found.facts, *found.rules, *found.lessons]:
        turn = turns.get(finding.turn)
        if turn and await shelf.get("episodic", turn["id"]):
            written.append(await _unless_forgotten(shelf, turn, _learn(shelf, finding, turn)))
    return [record for record in written if record and record.get("revision") not in known]


async def _learn(shelf: Shelf, finding: Lesson, turn: Record) -> Record | None:
    if not isinstance(finding, Rule):
        return await episodic.add_lesson(shelf, turn["id"], finding.text)
    source = Source(thread=turn["thread"], message=turn["message"], quote=finding.quote)
    if quotes(finding.quote, turn["text"]):
        if not isinstance(finding, Fact):
            return await procedural.propose(shelf, finding.text, source, turn["at"])
        if supports(turn["text"], finding.text):
            return await semantic.remember(
                shelf, finding.text, source, turn["at"], finding.replaces
            )
    log.warning("refused", reason="unsupported_memory")
    return None


async def _unless_forgotten(
    shelf: Shelf, turn: Record, write: Awaitable[Record | None]
) -> Record | None:
    """Make a write, and take it back if its turn was forgotten while it was under way."""
    try:
        record = await write
    except (Refused, revisions.Conflict):  # both are logged where they are raised
        return None
    if record and await shelf.is_forgotten(turn["id"]):
        if record.get("source", record)["message"] == turn["message"]:
            await shelf.mirror(record["kind"]).write({stored_key(record): None})
        return None
    return record


async def _learns_nothing(messages: list[BaseMessage], tools: list[str]) -> str:
    return Reflection().model_dump_json()


builder = StateGraph(State, context_schema=Context, input_schema=Input, output_schema=Output)
builder.add_node(reflect)
builder.add_edge(START, "reflect")
graph = builder.compile(name="reflect")
