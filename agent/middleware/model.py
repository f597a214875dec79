"""Calling the model that this run has chosen."""

from collections.abc import Awaitable, Callable
from typing import cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage

from agent.access import allowed_model
from agent.context import Context
from agent.middleware.tool_calls import with_broken_calls_answered
from agent.models import chat_model
from agent.models.failures import explained
from agent.models.offline import Rules
from agent.state import State


class ChooseModel(AgentMiddleware[State, Context]):
    """Swaps in the run's model. A failed call fails the run and names its cause."""

    def __init__(self, *, offline: Rules) -> None:
        self.offline = offline

    async def awrap_model_call(
        self,
        request: ModelRequest[Context],
        handler: Callable[[ModelRequest[Context]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        name = allowed_model(request.runtime, cast(State, request.state).get("model"))
        model = await chat_model(name, offline=self.offline)
        with explained(name):
            response = await handler(request.override(model=model))
        reply, *rest = response.result
        response.result = [*with_broken_calls_answered(cast(AIMessage, reply)), *rest]
        return response
