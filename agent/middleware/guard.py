"""The first step of a turn: whose thread is it, is its state current, is the message usable?"""

from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile
from typing import Any, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    hook_config,
)
from langchain_core.messages import HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite

from agent.access import Refused, allowed_model, refuse, user_of
from agent.context import Context, context_of
from agent.conversation import user_messages
from agent.middleware.tool_calls import with_every_call_answered
from agent.migrations import ASSISTANT_STATE
from agent.state import State
from store_config.settings import settings

CLEAR = "/clear"


class Guard(AgentMiddleware[State, Context]):
    """Pins the thread to its user, upgrades old state, checks the input and obeys `/clear`.

    A resumed run skips `before_agent`, so the model and tool wrappers check and upgrade again.
    """

    state_schema = State

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: State, runtime: Runtime[Context]) -> dict[str, Any]:
        update = ASSISTANT_STATE.changes(state)
        state = cast(State, {**state, **update})
        asked, new = user_messages(state["messages"]), _input(state)
        try:
            update |= {"owner": user_of(state, runtime), "model": allowed_model(runtime)}
            _check(new or asked[-1:])
        except Refused as refusal:
            # The input is saved already, and a node that raises writes nothing. So take the
            # input out here, and fail the run before the model is called.
            removals = [RemoveMessage(str(message.id)) for message in new]
            return update | {"messages": removals, "refusal": str(refusal)}

        update |= {"refusal": None, "accepted": asked[-1].id, "learn": context_of(runtime).learn}
        everything = RemoveMessage(REMOVE_ALL_MESSAGES)
        if asked[-1].text.strip().lower() == CLEAR:
            merged = {"remembered": Overwrite([]), "sources": Overwrite([])}
            return update | merged | {"messages": [everything], "jump_to": "end"}
        if (repaired := with_every_call_answered(state["messages"])) != state["messages"]:
            update["messages"] = [everything, *repaired]
        return update

    async def awrap_model_call(
        self,
        request: ModelRequest[Context],
        handler: Callable[[ModelRequest[Context]], Awaitable[ModelResponse]],
    ) -> ModelResponse | ExtendedModelResponse:
        update = ASSISTANT_STATE.changes(request.state)
        state = cast(State, {**request.state, **update})
        if refusal := state.get("refusal"):
            raise Refused(refusal)
        user_of(state, request.runtime)
        response = await handler(request.override(state=state))
        return ExtendedModelResponse(response, Command(update=update)) if update else response

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]],
    ) -> ToolMessage | Command[Any]:
        # Tools run side by side, so they only see the upgrade; the next model call saves it.
        state = request.runtime.state = ASSISTANT_STATE.upgrade(request.state)
        user_of(state, cast(Any, request.runtime))
        return await handler(request.override(state=state))


def _input(state: State) -> list[HumanMessage]:
    """The user's messages that this run brought: those after the last reply or accepted one."""
    latest = takewhile(
        lambda message: message.type not in ("ai", "tool") and message.id != state.get("accepted"),
        reversed(state["messages"]),
    )
    return user_messages(list(latest)[::-1])


def _check(messages: Sequence[HumanMessage]) -> None:
    if not messages or _is_empty(messages[-1]):
        refuse("empty_message", "The message is empty.")
    limit = settings().max_message_chars
    if (longest := max(len(message.text) for message in messages)) > limit:
        refuse(
            "long_message",
            f"The message has {longest:,} characters and the limit is {limit:,}. "
            "Shorten it, or ingest it as a document.",
        )


def _is_empty(message: HumanMessage) -> bool:
    return not message.text.strip() and all(b["type"] == "text" for b in message.content_blocks)
