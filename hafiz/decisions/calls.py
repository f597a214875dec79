"""Making a call that staff have decided on, at most once, and telling the model what happened."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langgraph.store.base import BaseStore
from langgraph.types import Command

from hafiz.decisions import ledger
from hafiz.decisions.forms import Decision

Result = ToolMessage | Command[Any]
Handler = Callable[[ToolCallRequest], Awaitable[Result]]

_REJECTED = "Staff did not approve this call, so it was not made."
_REPEATED = "This call was already made once, and is not made again."
_KEPT_CHARS = 2_000


def not_made(call: ToolCall, why: str) -> ToolMessage:
    return ToolMessage(why, name=call["name"], tool_call_id=call["id"], status="error")


async def carry_out(
    store: BaseStore,
    key: str,
    decision: Decision,
    made: ledger.Outcome,
    request: ToolCallRequest,
    handler: Handler,
) -> Result:
    """Act on a decision about the call that `made` describes.

    The asker can replay their thread, so a call is made only if the ledger has no record of it.
    """
    call = request.tool_call
    shown: dict[str, str] = {"decision": decision.type}
    result: Result
    if decision.type == "reject":
        reason = decision.reason and f" Their reason: {decision.reason}"
        result = not_made(call, _REJECTED + reason)
        shown["reason"] = decision.reason
    elif earlier := await ledger.begin(store, key, made):
        result = not_made(call, f"{_REPEATED} Its result: {earlier.result or 'not known.'}")
        result.status = "success" if earlier.state == "done" else "error"
    else:
        edited = request.override(tool_call={**call, "args": made.args})
        result = await _recorded(store, key, made, handler(edited))
    if isinstance(result, ToolMessage):
        result.additional_kwargs["lc_data"] = shown  # for clients
        if decision.type == "edit":
            args = json.dumps(made.args, ensure_ascii=False)
            result.content = f"Staff changed the arguments to {args}.\n{result.text}"
    return result


async def _recorded(
    store: BaseStore, key: str, made: ledger.Outcome, calling: Awaitable[Result]
) -> Result:
    """Await the call and record how it ended. After a cancel or a crash, it stays `unknown`."""
    try:
        result = await calling
    except Exception:
        await ledger.note(store, key, made.model_copy(update={"state": "failed"}))
        raise
    ended = {"state": "done"}
    if isinstance(result, ToolMessage):
        state = "failed" if result.status == "error" else "done"
        ended = {"state": state, "result": result.text[:_KEPT_CHARS]}
    await ledger.note(store, key, made.model_copy(update=ended))
    return result
