"""Requests that a model of a few billion parameters can follow. See HAFIZ_REMINDERS."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agent.context import Context
from agent.conversation import since_last_question
from agent.models import OFFLINE
from agent.prompts import clock
from agent.state import State
from agent.turn import turn_of
from hafiz.providers import notes, small_models


class Reminders(AgentMiddleware[State, Context]):
    """Asks first for a tool call, then for the reply. A capable model needs none of this."""

    async def awrap_model_call(
        self,
        request: ModelRequest[Context],
        handler: Callable[[ModelRequest[Context]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        turn, now = turn_of(request.state, request.runtime), since_last_question(request.messages)
        if turn.model == OFFLINE or not now:
            return await handler(request)
        step = small_models.next_step(request, now, clock(turn.started_at), turn.language)
        with notes.also_hiding(step.notes):
            return await handler(request.override(messages=step.messages, tools=step.tools))

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]],
    ) -> ToolMessage | Command[Any]:
        return await handler(request.override(tool_call=small_models.completed(request.tool_call)))
