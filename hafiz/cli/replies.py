"""Sending a message to the assistant, and showing its reply."""

import asyncio
from contextlib import suppress
from typing import Any

import httpx

from hafiz.cli.common import err, out, plain
from hafiz.client import Connection
from hafiz.turns import Turn, text_of

_STEPS = {
    "searching": "Searching the documents…",
    "reading": "Reading a document…",
    "listing": "Listing the documents…",
    "revising": "That draft failed the check of its citations. Writing it again…",
}


async def stream_reply(
    server: Connection, thread: str, text: str, collection: str | None, project: str | None
) -> None:
    """Send a message, and print the reply as it comes."""
    context = server.context(collection=collection, project=project, timezone=local_timezone())
    await stream_run(server, thread, input=user_message(text), context=context)


async def stream_run(server: Connection, thread: str, **run: Any) -> None:
    """Print a run's progress, reply and changes to memory. Ctrl-C stops an unfinished reply.

    The turn is written to memory after its last word, so leaving alone does not stop the run.
    """
    turn, screen = Turn(), _Screen()
    modes: Any = ["messages-tuple", "custom", "values"]
    parts = server.sdk.runs.stream(
        thread, "assistant", stream_mode=modes, on_disconnect="continue", **run
    )
    progress, draft = turn.progress, (turn.draft_id, turn.draft)
    try:
        async for _ in turn.follow(parts):
            if turn.progress and turn.progress is not progress:
                screen.step(turn.progress.get("step", ""))
            elif (turn.draft_id, turn.draft) != draft:
                screen.write(turn.shown)
            progress, draft = turn.progress, (turn.draft_id, turn.draft)
    except asyncio.CancelledError:
        last = turn.state.get("messages", [])[-1:]
        answered = any(m["id"] == turn.draft_id and not m.get("tool_calls") for m in last)
        if turn.run_id and not answered:
            with suppress(httpx.HTTPError):  # it may have ended meanwhile
                await server.sdk.runs.cancel(thread, turn.run_id)
        raise
    if not turn.state.get("__interrupt__"):
        screen.write(reply_in(turn.state))  # The saved reply adds its list of sources.
    screen.end_line()
    for memory in turn.remembered:
        out.print(plain(f"  [remembered: {memory['text']}]", "dim"))
    if turn.forgot:
        out.print(plain(f"  [forgot: {', '.join(turn.forgot)}]", "dim"))
    warn_if_full(turn)


async def whole_turn(server: Connection, thread: str, **run: Any) -> Turn:
    """A run, once it has ended. It is streamed, as only the stream says that memory is full."""
    turn = Turn()
    modes: Any = ["custom", "values"]
    parts = server.sdk.runs.stream(
        thread, "assistant", stream_mode=modes, on_disconnect="continue", **run
    )
    async for _ in turn.follow(parts):
        pass
    return turn


def warn_if_full(turn: Turn) -> None:
    if turn.memory_full:
        err.print(
            "Memory is full, so this turn was not remembered. Make room with: hafiz memory forget",
            style="yellow",
        )


class _Screen:
    """A terminal cannot take text back, so text that does not continue it begins a new line."""

    def __init__(self) -> None:
        self.shown = ""

    def write(self, text: str) -> None:
        if not (text := text.rstrip()).startswith(self.shown):
            self.end_line()
        out.print(plain(text.removeprefix(self.shown)), end="")
        self.shown = text

    def step(self, name: str) -> None:
        if name in _STEPS:
            self.end_line()
            err.print(_STEPS[name], style="dim")

    def end_line(self) -> None:
        if self.shown:
            out.print()
        self.shown = ""


def user_message(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


def reply_in(state: dict[str, Any]) -> str:
    if "__interrupt__" in state:
        return "The answer is waiting for a person. Run: hafiz review"
    messages = state.get("messages")
    return text_of(messages[-1]) if messages else "The conversation is empty. Memory is kept."


def local_timezone() -> str | None:
    """This machine's zone, such as Asia/Tehran. None leaves it to the server."""
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name()
    except (LookupError, ValueError):  # The system's settings name none, or several.
        return None
