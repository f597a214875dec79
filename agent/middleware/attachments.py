"""The files and images that the model is sent. An image is shown in its own turn only."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain.agents.middleware.types import AgentState, PrivateStateAttr
from langchain_core.messages import AIMessage
from langgraph.types import Command

from agent.context import Context
from agent.state import recent
from agent.turn import turn_of
from hafiz.conversations.files import files_in, key_of, too_long, with_files
from hafiz.providers.failures import ModelFailure, PromptTooLong


class AttachmentsState(AgentState[Any]):
    set_aside: NotRequired[Annotated[list[str], PrivateStateAttr, recent(100)]]
    """Merges. The keys of the files that a model could not take."""


class Attachments(AgentMiddleware[AttachmentsState, Context]):
    """Files that make the model reject a request are set aside, those of earlier turns first."""

    state_schema = AttachmentsState

    async def awrap_model_call(
        self,
        request: ModelRequest[Context],
        handler: Callable[[ModelRequest[Context]], Awaitable[ModelResponse]],
    ) -> ModelResponse | ExtendedModelResponse:
        turn, state = turn_of(request.state, request.runtime), dict[str, Any](request.state)
        start = len(request.messages) - len(turn.messages)
        new = [file for message in turn.messages for file in files_in(message)]
        keys = {key_of(file, turn.model) for m in request.messages for file in files_in(m)}
        own, aside = {key_of(file, turn.model) for file in new}, set(state.get("set_aside", []))
        older = keys - own - aside

        for left_out in [set(), older] if older else [set()]:
            messages = with_files(request.messages, start, (aside - own) | left_out, turn.model)
            try:
                response = await handler(request.override(messages=messages))
                break
            except ModelFailure as failure:
                may_help = failure.rejected and older - left_out
                if not (may_help or (own and isinstance(failure, PromptTooLong))):
                    raise
        else:
            response, left_out = ModelResponse([AIMessage(too_long(new, turn.question))]), own
        if not left_out:
            return response
        return ExtendedModelResponse(response, Command(update={"set_aside": sorted(left_out)}))
