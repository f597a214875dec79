"""Starting, resuming, rejoining and stopping a turn."""

from contextlib import suppress
from itertools import dropwhile
from typing import Any

from langgraph_sdk.errors import ConflictError, NotFoundError
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from hafiz import pauses
from hafiz.conversations import recovery
from hafiz.requests import Caller, Problem, parsed
from hafiz.turns import Message, extras
from hafiz.web import again, privacy, streams, views
from hafiz.web.endpoints import endpoint, path_id
from hafiz.web.questions import Question
from hafiz.web.threads import PROJECT, TITLE, active_run
from store_config.identity import OWNER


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
            raise Problem(409, "decided", "This is no longer waiting for a decision.")
        pairs = zip(item["actions"], self.choices, strict=True)
        return item, [pauses.decision(action, each.choice, each.text) for action, each in pairs]


@endpoint
async def ask(request: Request, caller: Caller) -> Response:
    """Send a question. An edit takes its message's place and id, and removes all that followed."""
    thread, question = path_id(request, "thread"), await parsed(request, Question)
    messages, checkpoint = await _as_seen(caller, thread, question)
    undone = list(dropwhile(lambda message: message["id"] != question.replaces, messages))
    if question.replaces and not undone:
        raise Problem(409, "stale", "That message is no longer in this conversation.")
    replaced = await privacy.marked(caller, thread, undone[:1])
    message = question.message(replaced[0] if replaced else None)
    if undone:
        sent = again.input_for(message, undone, checkpoint)
    else:  # A new question may withdraw a pause in a reply that was being written again.
        sent = [*await again.old_reply(caller, thread, messages), message]
    response = await _start(
        caller,
        thread,
        input={"messages": sent},
        context=caller.context(**question.context(message)),
        if_not_exists="create" if question.seen is None else "reject",
    )
    if len(undone) == len(messages):  # It is the first question.
        title = views.title(question.text) or views.title(" ".join(extras(message)["files"]))
        labels = {OWNER: caller.user, TITLE: title}
        labels |= {PROJECT: question.project} if question.project and not messages else {}
        await caller.sdk.threads.update(thread, metadata=labels)
    return response


async def _as_seen(
    caller: Caller, thread: str, question: Question
) -> tuple[list[Message], str | None]:
    """The thread's messages and checkpoint id. Refuses if the page is showing an older state."""
    try:
        state = await caller.sdk.threads.get_state(thread)
    except NotFoundError:
        if question.seen is None:  # The page chooses a new thread's id, and the run creates it.
            return [], None
        raise Problem(404, "gone", "This conversation was deleted.") from None
    messages = await recovery.from_api(caller.sdk, thread, state)
    if views.version(messages) != (question.seen or ""):
        raise Problem(409, "stale", "This conversation has changed since the page read it.")
    if pauses.in_state(thread, state) and not question.withdraws:
        raise Problem(409, "stale", "A new message would cancel what waits for a decision.")
    return messages, (state["checkpoint"] or {}).get("checkpoint_id")


@endpoint
async def resume(request: Request, caller: Caller) -> Response:
    thread, decided = path_id(request, "thread"), await parsed(request, Decided)
    waiting = pauses.in_state(thread, await caller.sdk.threads.get_state(thread))
    return await _start(caller, thread, **pauses.resume(caller, *decided.among(waiting)))


async def _start(caller: Caller, thread: str, **run: Any) -> Response:
    return await streams.started(
        caller.sdk.runs.stream,
        thread_id=thread,
        assistant_id="assistant",
        # Each event of "messages" has all the text so far, so a page that rejoins misses nothing.
        # `stream_resumable` would do too, but the local servers then keep every event for good.
        stream_mode=["messages", "custom", "values"],
        on_disconnect="continue",
        multitask_strategy="reject",
        **run,
    )


@endpoint
async def rejoin(request: Request, caller: Caller) -> Response:
    thread, run = path_id(request, "thread"), path_id(request, "run")
    return streams.joined(caller.sdk.runs.join_stream(thread, run))


@endpoint
async def stop(request: Request, caller: Caller) -> None:
    thread = path_id(request, "thread")
    if run := await active_run(caller, thread):
        with suppress(NotFoundError, ConflictError):  # it may have ended meanwhile
            await caller.sdk.runs.cancel(thread, run["run_id"], wait=run["status"] == "running")
