"""The `reflect` graph: one model call learns what the assistant missed in a thread.

It reads the thread's episodes from the caller's own namespace, not the thread itself. So it cannot
be aimed at another user, and what has been forgotten is not there to be learned again.
"""

from typing import NotRequired

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from agent.access import allowed_model
from agent.context import Context
from agent.memory import episodic, prompts, revisions
from agent.memory.findings import Reflection, apply
from agent.memory.shelf import Shelf, moment
from agent.models import OFFLINE, chat_model
from agent.models.structured import ask
from agent.records import RECORD, Record, stamped

_MAX_TURNS, _MAX_FACTS = 40, 150


class Input(TypedDict):
    thread_id: str


class Output(TypedDict):
    written: list[dict[str, str]]
    """The id and kind of each memory written. No text, as that would outlive a `forget`."""


class State(Input, Output):
    owner: NotRequired[str]


async def reflect(state: State, runtime: Runtime[Context]) -> dict[str, object]:
    shelf = Shelf.of(state, runtime)
    thread, name = state["thread_id"], allowed_model(runtime)
    progress = await shelf.store.aget(shelf.namespace("reflected"), thread)
    done = RECORD.upgrade(progress.value)["order"] if progress else 0
    waiting = [e for e in await episodic.of_thread(shelf, thread) if e["order"] > done]
    written: list[Record] = []
    for start in range(0, len(waiting), _MAX_TURNS):
        turns = waiting[start : start + _MAX_TURNS]
        model = await chat_model(name, offline=_learns_nothing)
        reflection = await ask(model, Reflection, await _prompt(shelf, turns))
        if not reflection or name == OFFLINE:
            break  # these turns stay waiting for a model that makes sense of them
        written += await apply(shelf, reflection, {turn["id"]: turn for turn in turns})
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


async def _learns_nothing(messages: list[BaseMessage], tools: list[str]) -> str:
    return Reflection().model_dump_json()


builder = StateGraph(State, context_schema=Context, input_schema=Input, output_schema=Output)
builder.add_node(reflect)
builder.add_edge(START, "reflect")
graph = builder.compile(name="reflect")
