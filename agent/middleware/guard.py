"""The first step of a turn: may this user send this input to this thread?"""

from collections.abc import Awaitable, Callable, Sequence
from itertools import dropwhile, takewhile
from typing import Any, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    hook_config,
)
from langchain_core.messages import AnyMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite

from agent.access import Refused, allowed_model, refuse, thread_of, user_of
from agent.context import Context, context_of
from agent.conversation import since_last_question, user_messages, with_extras
from agent.migrations import ASSISTANT_STATE, defaults
from agent.prompts import GROUND_RULES, with_section
from agent.state import State, TurnRecord
from agent.turn import turn_of
from hafiz.conversations import recovery
from hafiz.conversations.files import BadFile, with_files_read
from hafiz_memory.records import now
from store_config import sizes
from store_config.settings import settings

CLEAR = "/clear"
CLEARED = ("messages", "remembered", "sources", "set_aside")
"""The lists in state that `/clear` empties."""


class Guard(AgentMiddleware[State, Context]):
    """Admits the input, writes the turn's record, obeys `/clear`, and opens the system prompt.

    A run that resumes after a pause skips `before_agent`. So the wrappers of model and tool calls
    check the user again, and upgrade state that an earlier release wrote.
    """

    state_schema = State

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: State, runtime: Runtime[Context]) -> dict[str, Any]:
        is_new = get_config()["metadata"]["langgraph_step"] == 1
        upgrade = ASSISTANT_STATE.changes(state)
        update = defaults(state) | upgrade
        state = cast(State, {**state, **upgrade})
        new, context = state["messages"] if is_new else _input(state), context_of(runtime)
        try:
            update["owner"], model = user_of(state, runtime), allowed_model(runtime)
            _check(new, state["messages"])
            read = await _read(state["messages"], update["owner"])
        except Refused as refusal:
            # The input is saved already, and a node that raises writes nothing. So take the
            # input out here, and fail the run before the model is called.
            # Answered messages that `update_state` added stay, unless they exceed the limit.
            is_long = sum(len(message.text) for message in new) > settings().max_input_chars
            refused = new if is_long or is_new else _unanswered(new)
            removals = [RemoveMessage(str(message.id)) for message in refused]
            turn = state.get("turn", {}) | {"refusal": str(refusal)}
            return update | {"messages": removals, "turn": turn}
        question = since_last_question(state["messages"])[0]
        update["turn"] = turn = TurnRecord(
            message=question.id,
            context=context.model_dump(exclude={"user_id"}, exclude_defaults=True),
            model=model,
            started_at=now(),
        )
        if question.text.strip().lower() == CLEAR:
            emptied = {name: Overwrite([]) for name in CLEARED if name in state}
            return update | emptied | {"summary": None, "jump_to": "end"}
        read[question.id] = with_extras(read.get(question.id, question), at=turn["started_at"])
        if "format" in (last := state.get("turn", {})):  # an earlier release had the last turn
            messages = [read.get(message.id, message) for message in state["messages"]]
            whole = await recovery.in_run(thread_of(runtime), messages, last)
            return update | {"messages": Overwrite(whole)}
        return update | {"messages": list(read.values())}

    async def awrap_model_call(
        self,
        request: ModelRequest[Context],
        handler: Callable[[ModelRequest[Context]], Awaitable[ModelResponse]],
    ) -> ModelResponse | ExtendedModelResponse:
        update = ASSISTANT_STATE.changes(request.state)
        state = cast(State, {**request.state, **update})
        if refusal := state.get("turn", {}).get("refusal"):
            raise Refused(refusal)
        if persona := turn_of(state, request.runtime).context.system_prompt:
            request = request.override(system_message=SystemMessage(persona))
        response = await handler(with_section(request.override(state=state), GROUND_RULES))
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


async def _read(messages: list[AnyMessage], user: str) -> dict[str | None, AnyMessage]:
    """By id, the messages that change as their files are read."""
    try:
        read = await with_files_read(messages, since_last_question(messages)[0], user)
    except BadFile as fault:
        refuse("attachment", str(fault))
    return {message.id: message for message in read}


def _input(state: State) -> list[AnyMessage]:
    """The messages that this run brought: those after the last admitted one and its reply."""
    messages, admitted = state["messages"], state.get("turn", {}).get("message")
    ids = [message.id for message in messages]
    if ids[-1:] == [admitted]:  # it was sent again, perhaps edited, under its id
        return messages[-1:]
    if admitted not in ids:  # the thread was edited
        return [m for m in _unanswered(messages) if "lc_source" not in m.additional_kwargs]
    later = messages[ids.index(admitted) + 1 :]
    return list(dropwhile(lambda message: message.type in ("ai", "tool"), later))


def _unanswered(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    return list(takewhile(lambda m: m.type not in ("ai", "tool"), messages[::-1]))[::-1]


def _check(new: Sequence[AnyMessage], messages: Sequence[AnyMessage]) -> None:
    asked = user_messages(new) or since_last_question(messages)[:1]
    last = asked[-1].content_blocks if asked else []
    has_files = asked and asked[-1].additional_kwargs.get("attachments")  # read in an earlier run
    if not has_files and all(b["type"] == "text" and not b["text"].strip() for b in last):
        refuse("empty_message", "The message is empty.")
    if why := sizes.fault(list(new or asked)):
        refuse("long_input", f"{why}.")
