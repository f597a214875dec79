"""Starting, resuming, rejoining and stopping a turn."""

from contextlib import suppress
from typing import Any

from langgraph_sdk.errors import ConflictError, NotFoundError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from hafiz import pauses
from hafiz.requests import Caller, parsed
from hafiz.turns import Turn, extras, removals
from hafiz.web import streams, views
from hafiz.web.endpoints import endpoint, path_id
from hafiz.web.questions import Question
from hafiz.web.threads import TITLE, active_run
from store_config.identity import OWNER

# Each event of "messages" has all the text so far, so a page that rejoins has missed nothing.
# `stream_resumable` would do that too, but the local servers then keep every event for good.
_RUN: Any = {
    "stream_mode": ["messages", "custom"],
    "on_disconnect": "continue",
    "multitask_strategy": "reject",
}


class Choice(BaseModel):
    choice: str
    text: str = ""


class Decided(BaseModel):
    """A choice for each action of the pause `id`."""

    id: str
    choices: list[Choice]

    def among(self, items: list[pauses.Item]) -> tuple[pauses.Item, list[pauses.Decision]]:
        item = next((each for each in items if each["id"] == self.id), None)
        if not item or len(item["actions"]) != len(self.choices):
            raise HTTPException(409, "This is no longer waiting for a decision.")
        pairs = zip(item["actions"], self.choices, strict=True)
        return item, [pauses.decision(action, each.choice, each.text) for action, each in pairs]


@endpoint
async def ask(request: Request, caller: Caller) -> Response:
    """Send a question. An edit takes its message's place and id, and removes all that followed."""
    thread, question = path_id(request, "thread"), await parsed(request, Question)
    undone, first = [], False
    if question.replaces:
        state: Any = await caller.sdk.threads.get_state(thread)
        messages = state["values"].get("messages", [])
        ids = [each["id"] for each in messages]
        if question.replaces not in ids:
            raise HTTPException(409, "That message is no longer in this conversation.")
        undone = messages[ids.index(question.replaces) :]
        first = len(undone) == len(messages)
    message = question.message(undone[0] if undone else None)
    title = views.title(question.text) or views.title(" ".join(extras(message)["files"]))
    labels = {OWNER: caller.user, TITLE: title}
    if first:
        await caller.sdk.threads.update(thread, metadata=labels)
    elif not undone:
        await caller.sdk.threads.create(
            thread_id=thread, graph_id="assistant", metadata=labels, if_exists="do_nothing"
        )
    input: dict[str, Any] = {"messages": [*removals(undone[1:]), message]}
    parts = caller.sdk.runs.stream(
        thread,
        "assistant",
        input=input,
        context=caller.context(**question.context(message)),
        **_RUN,
    )
    return await streams.started(parts)


@endpoint
async def resume(request: Request, caller: Caller) -> Response:
    thread, decided = path_id(request, "thread"), await parsed(request, Decided)
    waiting = pauses.in_state(thread, await caller.sdk.threads.get_state(thread))
    arguments = pauses.resume(caller, *decided.among(waiting))
    return await streams.started(caller.sdk.runs.stream(thread, "assistant", **arguments, **_RUN))


@endpoint
async def rejoin(request: Request, caller: Caller) -> Response:
    thread, run = path_id(request, "thread"), path_id(request, "run")
    return streams.joined(Turn(), caller.sdk.runs.join_stream(thread, run))


@endpoint
async def stop(request: Request, caller: Caller) -> None:
    thread = path_id(request, "thread")
    if run := await active_run(caller, thread):
        with suppress(NotFoundError, ConflictError):  # it may have ended meanwhile
            await caller.sdk.runs.cancel(thread, run["run_id"], wait=run["status"] == "running")
