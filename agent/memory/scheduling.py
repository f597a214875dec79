"""Queueing a thread's reflection as a delayed run on the platform."""

import uuid
from typing import Any

import structlog
from langgraph.runtime import Runtime

from agent.access import on_server, thread_of
from agent.context import Context
from agent.state import State
from store_config import loopback
from store_config.identity import OWNER
from store_config.namespaces import thread_id
from store_config.settings import settings

log = structlog.get_logger(__name__)


async def schedule_reflection(state: State, runtime: Runtime[Context]) -> dict[str, Any] | None:
    """Each turn replaces the run that the last one queued, so one runs when the thread is quiet.

    It has a thread of its own, where it can never hold up the user's next message.
    """
    delay = settings().reflect_after_seconds
    if not delay or not on_server(runtime):
        return None
    user, key = state["owner"], state.get("reflection_key") or uuid.uuid4().hex
    try:
        await loopback.client().runs.create(
            thread_id(user, f"reflection {key}"),
            "reflect",
            input={"thread_id": thread_of(runtime)},
            context={"user_id": user, "model": state["model"]},
            metadata={OWNER: user},
            after_seconds=delay,
            multitask_strategy="rollback",
            if_not_exists="create",
        )
    except Exception as error:
        # The reply stands, and the next reflection on this thread takes in this turn too.
        log.warning("reflection_not_scheduled", error=type(error).__name__)
    return None if state.get("reflection_key") else {"reflection_key": key}
