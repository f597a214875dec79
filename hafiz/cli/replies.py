"""Sending a message to the assistant, and showing its reply."""

import asyncio
from contextlib import suppress
from typing import Any

import httpx

from hafiz.cli.common import out, plain
from hafiz.client import Connection, run_failure


async def stream_reply(server: Connection, thread: str, text: str, collection: str | None) -> None:
    """Print the reply as it comes, then what was remembered. Ctrl-C stops an unfinished reply.

    The turn is written to memory after its last word, so leaving alone does not stop the run.
    """
    state: dict[str, Any] = {}
    run_id, streamed, notes = None, None, []
    try:
        async for part in server.sdk.runs.stream(
            thread,
            "assistant",
            input=user_message(text),
            context=server.context(collection=collection),
            stream_mode=["messages-tuple", "custom", "values"],
            on_disconnect="continue",
        ):
            data: Any = part.data
            if part.event == "error":
                raise run_failure(data)
            if part.event == "metadata":
                run_id = data["run_id"]
            elif part.event == "values":
                state = data
            elif part.event == "custom" and "remembered" in data:
                notes.append(f"remembered: {data['remembered']['text']}")
            elif part.event == "custom" and "forgot" in data:
                notes.append(f"forgot: {', '.join(data['forgot'])}")
            elif part.event == "messages" and _is_answer(data[0]) and _text(data[0]):
                separator = "\n" if streamed not in (None, data[0]["id"]) else ""
                out.print(plain(separator + _text(data[0])), end="")
                streamed = data[0]["id"]
    except asyncio.CancelledError:
        answered = streamed and any(m["id"] == streamed for m in state.get("messages", [])[-1:])
        if run_id and not answered:
            with suppress(httpx.HTTPError):  # it may have ended meanwhile
                await server.sdk.runs.cancel(thread, run_id)
        raise
    if streamed:
        out.print()
    if not streamed or "__interrupt__" in state:
        out.print(plain(reply_in(state)))
    for note in notes:
        out.print(plain(f"  [{note}]", "dim"))


def user_message(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


def reply_in(state: dict[str, Any]) -> str:
    if "__interrupt__" in state:
        return "The answer is waiting for a person. Run: hafiz review"
    messages = state.get("messages")
    return _text(messages[-1]) if messages else "The conversation is empty. Memory is kept."


def _is_answer(message: dict[str, Any]) -> bool:
    return message["type"] in ("ai", "AIMessageChunk")


def _text(message: dict[str, Any]) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "".join(block if isinstance(block, str) else block.get("text", "") for block in content)
