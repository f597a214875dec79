"""The `memory` graph: one node for each thing that a user can do with their memory."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from langgraph.channels import EphemeralValue
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from agent.access import is_admin, refuse, store_of, user_of
from agent.context import Context
from agent.memory import actions, erasure
from agent.memory.actions import Request, Result
from agent.memory.shelf import Shelf
from agent.records import Record

Action = Callable[[Shelf, Request], Awaitable[Result]]
ACTIONS: dict[str, Action] = {
    "list": actions.list_,
    "search": actions.search,
    "history": actions.history,
    "import": actions.import_,
    "export": actions.export,
    "edit": actions.edit,
    "rollback": actions.rollback,
    "approve": actions.approve,
    "reject": actions.reject,
    "forget": actions.forget,
    "reembed": actions.reembed,
}


class Output(TypedDict):
    user: str
    """Whose memory it was."""
    memories: list[Record]
    result: dict[str, Any]
    """What an action that returns no memories did."""


class State(Output, total=False):
    """Every field is overwritten. Arguments last one step, so none leaks into a later run."""

    owner: str
    action: Annotated[str, EphemeralValue]
    query: Annotated[str, EphemeralValue]
    limit: Annotated[int, EphemeralValue]
    kind: Annotated[str, EphemeralValue]
    id: Annotated[str, EphemeralValue]
    revision: Annotated[str, EphemeralValue]
    text: Annotated[str, EphemeralValue]
    items: Annotated[list[Any], EphemeralValue]
    everyone: Annotated[bool, EphemeralValue]


def route(state: State) -> str:
    if (action := state.get("action")) not in (*ACTIONS, "erase"):
        refuse("unknown_action", f"`action` must be one of {', '.join(ACTIONS)} or erase.")
    return str(action)


def _node(action: Action) -> Any:
    async def run(state: State, runtime: Runtime[Context]) -> Result:
        request, user = Request.model_validate(state), user_of(state, runtime)
        if request.everyone and not is_admin(runtime):
            refuse("not_admin", "Acting on every user's memory needs the admin scope.")
        return _output(user) | await action(Shelf(store_of(runtime), user), request)

    return run


async def erase(state: State, runtime: Runtime[Context]) -> Result:
    shelf = Shelf.of(state, runtime)
    erased = await erasure.erase(shelf, runtime, used_thread="owner" in state)
    return _output(shelf.user) | {"result": {"erased": erased}}


def _output(user: str) -> Result:
    return {"owner": user, "user": user, "memories": [], "result": {}}


builder = StateGraph(State, context_schema=Context, input_schema=Request, output_schema=Output)
for name, action in ACTIONS.items():
    builder.add_node(name, _node(action))
builder.add_node(erase)
builder.add_conditional_edges(START, route, [*ACTIONS, "erase"])
graph = builder.compile(name="memory")
