"""Tool calls that a cancelled run, or a withdrawn review, left without a result."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

_INTERRUPTED = "This call was interrupted, and has no result."


def with_every_call_answered(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Put a result after each tool call. Providers reject a history in which one has none."""
    repaired: list[AnyMessage] = []
    waiting: list[str] = []
    for message in [*messages, None]:
        if isinstance(message, ToolMessage):
            if message.tool_call_id in waiting:
                waiting.remove(message.tool_call_id)
                repaired.append(message)
            continue
        repaired += [
            ToolMessage(_INTERRUPTED, tool_call_id=call, status="error", id=f"no-result-{call}")
            for call in waiting
        ]
        waiting = []
        if isinstance(message, AIMessage):
            waiting = [str(c["id"]) for c in (*message.tool_calls, *message.invalid_tool_calls)]
        if message is not None:
            repaired.append(message)
    return repaired
