"""What the model is sent of a thread. The thread itself keeps every message as it was."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated, Any, NotRequired, cast

import structlog
from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain.agents.middleware.types import AgentState, PrivateStateAttr
from langchain_core.messages import AnyMessage, HumanMessage
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command

from agent import prompts
from agent.context import Context
from agent.conversation import count_tokens
from agent.models import chat_model
from agent.turn import Turn, turn_of
from hafiz.conversations.calls import with_every_call_answered
from hafiz.conversations.summaries import Past, Summary
from hafiz.providers.endings import attempted, why_incomplete
from hafiz.providers.structured import form_tag

View = Callable[[list[AnyMessage], Any, Any], Awaitable[list[AnyMessage]]]
"""Given messages, state and runtime, the messages as they may be shown now, with the same ids."""

log = structlog.get_logger(__name__)


class HistoryState(AgentState[Any]):
    summary: NotRequired[Annotated[Summary | None, PrivateStateAttr]]
    """Overwritten. It stands in for the start of `messages`, in the model's request only."""


class History(AgentMiddleware[HistoryState, Context]):
    """Sends a summary and the latest turns, both as the `views` show them.

    The summary is written again when a turn that it covers is edited, or a view of one changes.
    """

    state_schema = HistoryState

    def __init__(self, *, views: Sequence[View] = ()) -> None:
        self.views = views

    async def awrap_model_call(
        self,
        request: ModelRequest[Context],
        handler: Callable[[ModelRequest[Context]], Awaitable[ModelResponse]],
    ) -> ModelResponse | ExtendedModelResponse:
        turn, messages = turn_of(request.state, request.runtime), request.messages
        for view in self.views:
            messages = await view(messages, request.state, request.runtime)
        start = len(messages) - len(turn.messages)
        saved = cast(HistoryState, request.state).get("summary")
        past = Past(messages[:start], saved, turn.started_at, count_tokens)
        # Summarise only before a turn's first model call, unless the saved summary is outdated.
        if len(turn.messages) == 1 or past.summary != saved:
            try:
                await past.shorten(turn.messages[:1], partial(_summarise, turn))
            except Exception as error:  # The turn goes on, with as much history as fits.
                log.warning("summary_failed", error=type(error).__name__)
        sent = [*past.as_sent(), *messages[start:]]
        response = await handler(request.override(messages=with_every_call_answered(sent)))
        if past.summary == saved:
            return response
        return ExtendedModelResponse(response, Command(update={"summary": past.summary}))


async def _summarise(turn: Turn, conversation: str) -> str:
    model = (await chat_model(turn.model)).with_config(tags=[TAG_NOSTREAM, form_tag("Summary")])
    prompt = [HumanMessage(prompts.SUMMARY.format(messages=conversation))]
    reply = await attempted(turn.model, lambda: model.ainvoke(prompt))
    if why := why_incomplete(reply):
        raise ValueError(f"The summary is not whole: {why}.")
    return reply.text.strip()
