"""Where memory meets a turn: recall before each model call, and an episode at the end."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage, ToolMessage
from langgraph.runtime import Runtime

from agent.access import thread_of
from agent.context import Context
from agent.conversation import this_turn
from agent.memory import episodic, procedural, prompts, revisions, tools
from agent.memory.recall import recall
from agent.memory.scheduling import schedule_reflection
from agent.memory.shelf import Shelf, now, turn_id
from agent.models.failures import ModelFailure
from agent.prompts import with_section
from agent.state import State
from store_config.settings import settings


class Memory(AgentMiddleware[State, Context]):
    """What is recalled goes into the model's request and never into state, which is public."""

    tools = tools.TOOLS

    async def awrap_model_call(
        self,
        request: ModelRequest[Context],
        handler: Callable[[ModelRequest[Context]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        state, runtime = cast(State, request.state), request.runtime
        shelf = Shelf.of(state, runtime)
        turn, learn = this_turn(request.messages), state.get("learn", True)
        hits, rules = await asyncio.gather(
            recall(shelf, turn[0].text if turn else "", limit=20, every_fact=True),
            procedural.rules(shelf),
        )

        # What changes least comes first, so that providers can cache the start of the prompt.
        if learn:
            request = with_section(request, prompts.GUIDANCE)
        else:  # a later turn of this thread still sees the message, and must not learn from it
            await shelf.mark_forgotten({turn_id(thread_of(runtime), m.id) for m in turn[:1]})
            request = request.override(tools=[t for t in request.tools if t not in tools.WRITERS])
        if rules:
            request = with_section(request, prompts.rules(rules))
        recalled = prompts.recalled(hits, settings().recall_tokens)
        request = with_section(request, f"{prompts.RECALLED.format(today=now()[:10])}\n{recalled}")
        request = request.override(messages=await _with_search_results(shelf, request.messages))
        try:
            return await handler(request)
        except ModelFailure:
            if turn and learn:
                await episodic.record_turn(shelf, thread_of(runtime), turn, failed=True)
            raise

    async def aafter_agent(self, state: State, runtime: Runtime[Context]) -> dict[str, Any] | None:
        turn = this_turn(state["messages"])
        shelf = Shelf.of(state, runtime)
        if not turn or not state.get("learn", True):
            return None
        await episodic.record_turn(shelf, thread_of(runtime), turn)
        return await schedule_reflection(state, runtime)


async def _with_search_results(shelf: Shelf, messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Fill in what this turn's `search_memory` calls found, and is still remembered."""
    searches = {
        message.id: message.artifact
        for message in this_turn(messages)
        if isinstance(message, ToolMessage) and message.name == tools.search_memory.name
    }
    if not any(searches.values()):
        return list(messages)
    known = {fact.current["id"]: fact.current for fact in await revisions.load(shelf, "semantic")}
    known |= {
        k: e for k, e in (await shelf.read("episodic")).records.items() if not e.get("withheld")
    }

    def filled(message: AnyMessage) -> AnyMessage:
        lines = [prompts.line(known[key]) for key in searches[message.id] if key in known]
        return message.model_copy(update={"content": prompts.block(lines)})

    return [filled(message) if searches.get(message.id) else message for message in messages]
