"""Calling the model that this run has chosen, and telling it of its mistakes with tools."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from agent import prompts
from agent.access import refuse
from agent.context import Context
from agent.conversation import count_tokens
from agent.models import OfflineModel, Rules, chat_model
from agent.state import State
from agent.turn import turn_of
from hafiz.providers.calls import NOT_AN_OBJECT, ModelCall
from hafiz.providers.failures import explained
from store_config.settings import settings

Handler = Callable[[ModelRequest[Context]], Awaitable[ModelResponse]]

_TOO_MANY_CALLS = (
    "I reached my limit of {} steps for one message before I had an answer. "
    "Ask me to go on, or ask for less at once."
)

log = structlog.get_logger(__name__)


class ChooseModel(AgentMiddleware[State, Context]):
    """Swaps in the run's model, and tells it the time. A failed call fails the run with its cause.

    `offline` replaces the rules of the offline model.
    """

    def __init__(self, *, offline: Rules | None = None) -> None:
        self.offline = offline

    async def awrap_model_call(
        self, request: ModelRequest[Context], handler: Handler
    ) -> ModelResponse:
        turn, limit = turn_of(request.state, request.runtime), settings().max_steps
        # Counted here because langchain's middleware for it adds two checkpoints to every call.
        if sum(message.type == "ai" for message in turn.messages) >= limit:
            return ModelResponse([AIMessage(_TOO_MANY_CALLS.format(limit))])
        name = turn.model
        model = await chat_model(name, offline=self.offline)
        has_image = any(b["type"] == "image" for m in turn.messages[:1] for b in m.content_blocks)
        if has_image and not (model.profile or {}).get("image_inputs", True):
            refuse("image", f"The model {name} cannot see images. Describe it in words instead.")

        request = prompts.with_note(request.override(model=model), prompts.clock(turn.started_at))
        if isinstance(model, OfflineModel):
            return await handler(request)
        call = ModelCall(handler, name, turn.user, turn.language, count_tokens)
        again = f"Your last tool call failed. {NOT_AN_OBJECT}"
        response = await call.send(request) or await call.send(prompts.with_note(request, again))
        if not response:
            raise explained(name, ValueError("A tool call's arguments were not one JSON object"))
        return response

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]],
    ) -> ToolMessage | Command[Any]:
        result = await handler(request)
        if isinstance(result, ToolMessage) and result.status == "error":
            # Errors quote arguments with repr, which spells out Persian's half-space, and a model
            # then copies the escape into its next call.
            result.content = re.sub(r"\\u(200[c-f])", lambda m: chr(int(m[1], 16)), result.text)
        return result


def describe_error(error: Exception, request: ToolCallRequest) -> str:
    """What the model is told of a tool's failure. As on the server, most errors' text is hidden."""
    log.warning("tool_failed", tool=request.tool_call["name"], error=type(error).__name__)
    if isinstance(error, ValueError | RuntimeError):
        return str(error)
    return f"The tool failed with {type(error).__name__}."
