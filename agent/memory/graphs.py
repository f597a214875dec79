"""The `memory` graph, with a node for each action, and the `reflect` graph."""

from typing import Annotated, Any, NotRequired

from langgraph.channels import EphemeralValue
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from agent.memory.middleware import Memory
from hafiz.memory_actions import ACTIONS, Call, Request, Server
from hafiz_memory.errors import refuse
from hafiz_memory.formats import Json

Graph = CompiledStateGraph[Any, Any, Any, Any]


class Output(TypedDict):
    user: str
    """Whose memory it was."""
    memories: list[Json]
    result: Json
    """What an action that returns no memories did."""
    linked: NotRequired[Annotated[list[Json], EphemeralValue]]
    """In a preview of `forget`: the facts and rules that may say the same, and stay."""
    ratings: NotRequired[Annotated[list[Json], EphemeralValue]]
    conversations: NotRequired[Annotated[list[Json], EphemeralValue]]
    """Only an export has `ratings` and `conversations`."""


# Arguments last one step, so that none leaks into a later run on the same thread.
_ARGUMENTS = dict.fromkeys(Request.model_fields, Annotated[object, EphemeralValue])
State = TypedDict("State", _ARGUMENTS | {"owner": str}, total=False)  # type: ignore[misc]


def memory_graph(
    setup: Memory, context_schema: type[Any] | None = None, server: Server | None = None
) -> Graph:
    """`server` lets export and erasure reach the user's threads too."""

    async def act(state: Any, runtime: Runtime[Any]) -> Json:
        request, caller = Request.model_validate(state), setup.caller(state, runtime)
        call = Call(request, caller, setup, server, runtime, state.get("owner"))
        output = await call.run()
        is_lesson = request.action == "rate" and (request.rating == "down" or request.comment)
        if is_lesson and setup.queue_reflection:
            await setup.queue_reflection(caller, runtime, {"thread_id": request.thread_id})
        return {
            "owner": caller.scope.identity,
            "user": call.user,
            "memories": [],
            "result": {},
        } | output

    builder = StateGraph(State, context_schema, input_schema=Request, output_schema=Output)
    for name in ACTIONS:
        builder.add_node(name, act)
    return builder.add_conditional_edges(START, _route, list(ACTIONS)).compile(name="memory")


def _route(state: Any) -> str:
    if (action := state.get("action")) not in list(ACTIONS):
        refuse("unknown_action", f"`action` must be one of {', '.join(ACTIONS)}.")
    return str(action)


class ReflectInput(TypedDict, total=False):
    thread_id: str
    """Without it, all of the caller's conversations of the last week."""
    quiet_seconds: float
    """A conversation that had a turn within so many seconds is left for a later run."""


class ReflectOutput(TypedDict):
    written: list[dict[str, str]]
    """The id and kind of each memory written. No text, as that would outlive a `forget`."""
    failed: int
    """How many calls of the model failed, or gave nothing of use."""


class ReflectState(ReflectInput, ReflectOutput):
    owner: NotRequired[str]


def reflect_graph(setup: Memory, context_schema: type[Any] | None = None) -> Graph:
    async def reflect(state: ReflectState, runtime: Runtime[Any]) -> Json:
        caller, quiet = setup.caller(state, runtime), state.get("quiet_seconds", 0)
        learned = await setup.client(caller, runtime).areflect(
            state.get("thread_id"), quiet_seconds=quiet, model_name=caller.model
        )
        if learned.is_waiting and setup.queue_reflection:
            await setup.queue_reflection(caller, runtime, {})
        written = [{"id": line.id, "kind": line.kind} for line in learned.written]
        return {"owner": caller.scope.identity, "written": written, "failed": learned.failed}

    builder = StateGraph(
        ReflectState, context_schema, input_schema=ReflectInput, output_schema=ReflectOutput
    )
    return builder.add_node(reflect).add_edge(START, "reflect").compile(name="reflect")
