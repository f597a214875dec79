"""What the Memory middleware needs to know of this project: its users, settings and server."""

from collections.abc import Mapping, Sequence
from typing import Any

import structlog
from cachetools import TLRUCache
from langchain_core.messages import BaseMessage

from agent.access import may, on_server
from agent.models import OFFLINE, chat_model
from agent.turn import turn_of
from hafiz.providers import structured
from hafiz_memory import Caller, Limits, Scope
from store_config import loopback
from store_config.identity import ADMIN, OWNER
from store_config.settings import settings

log = structlog.get_logger(__name__)

# The reflections that this process has queued. Each entry expires when its run is due.
_queued: TLRUCache[tuple[object, ...], int] = TLRUCache(
    maxsize=100_000, ttu=lambda _, delay, now: now + delay
)


def caller(state: Mapping[str, Any], runtime: Any) -> Caller:
    turn = turn_of(state, runtime)

    async def ask(form: type[Any], messages: Sequence[BaseMessage]) -> Any:
        return await structured.ask(await chat_model(turn.model), form, messages)

    return Caller(
        Scope.of(turn.user, turn.context.project),
        learn=turn.context.learn,
        zone=turn.context.zone,
        is_admin=may(runtime, ADMIN),
        ask=ask,
        model=turn.model,
        brings_text=bool(turn.context.system_prompt),
    )


def limits() -> Limits:
    given = settings()
    return Limits(
        fact_chars=4 * given.fact_tokens,
        recall_chars=4 * given.recall_tokens,
        stored_chars=given.max_memory_chars,
        cache_bytes=1_000_000 * given.memory_cache_mb,
    )


def unqueue(user: str) -> None:
    """Note that the user's queued reflections were deleted, so that a new one can be queued."""
    for key in [key for key in _queued if key[0] == user]:
        _queued.pop(key, None)


async def queue_reflection(caller: Caller, runtime: Any, request: dict[str, Any]) -> None:
    """Start the `reflect` graph after a delay, unless this process has queued the same run.

    The run has no thread, so it never holds up the user's next message.
    """
    delay = settings().reflect_after_seconds
    key = (caller.scope.identity, caller.model, *request.values())
    if not delay or key in _queued or caller.model == OFFLINE or not on_server(runtime):
        return
    _queued[key] = delay
    try:
        await loopback.client().runs.create(
            None,
            "reflect",
            input=request | {"quiet_seconds": delay},
            context={
                "user_id": caller.scope.identity,
                "model": caller.model,
                "timezone": str(caller.zone),
            },
            metadata={OWNER: caller.scope.identity},
            after_seconds=delay,
        )
    except Exception as error:  # The reply stands, and the next reflection takes in this turn too.
        _queued.pop(key, None)
        log.warning("reflection_not_scheduled", error=type(error).__name__)
