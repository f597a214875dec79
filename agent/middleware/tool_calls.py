"""Keeping tool calls and their results paired. Providers reject a history where they are not."""

from collections.abc import Sequence

import structlog
from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage

log = structlog.get_logger(__name__)


def with_every_call_answered(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Put a result after each call, as a cancelled run or an abandoned review leaves none."""
    repaired: list[AnyMessage] = []
    waiting: list[str] = []
    for message in [*messages, None]:
        if isinstance(message, ToolMessage):
            if message.tool_call_id in waiting:
                waiting.remove(message.tool_call_id)
                repaired.append(message)
            continue
        repaired += [
            _failed(call, "This call was interrupted, and has no result.") for call in waiting
        ]
        waiting = []
        if isinstance(message, AIMessage):
            waiting = [str(c["id"]) for c in (*message.tool_calls, *message.invalid_tool_calls)]
        if message is not None:
            repaired.append(message)
    return repaired


def with_broken_calls_answered(reply: AIMessage) -> list[BaseMessage]:
    """Answer calls whose arguments are not JSON. The agent would otherwise end with no reply."""
    broken = [
        {"type": "tool_call", "id": call["id"], "name": call["name"] or "unknown", "args": {}}
        for call in reply.invalid_tool_calls
        if call["id"]
    ]
    if not broken:
        return [reply]
    calls = {"tool_calls": [*reply.tool_calls, *broken], "invalid_tool_calls": []}
    advice = "The arguments were not valid JSON. Call the tool again."
    return [reply.model_copy(update=calls), *(_failed(str(call["id"]), advice) for call in broken)]


def describe_error(error: Exception, request: ToolCallRequest) -> str:
    """What the model is told of a tool's failure. As on the server, most errors' text is hidden."""
    log.warning("tool_failed", tool=request.tool_call["name"], error=type(error).__name__)
    if isinstance(error, ValueError | RuntimeError):
        return str(error)
    return f"The tool failed with {type(error).__name__}."


def _failed(call_id: str, reason: str) -> ToolMessage:
    return ToolMessage(reason, tool_call_id=call_id, status="error")
