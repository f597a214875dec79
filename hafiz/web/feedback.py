"""Thumbs up and down. The `memory` graph keeps them and learns from them. Traces get a score."""

import asyncio
import uuid
from contextlib import suppress
from typing import Any, Literal

import langsmith
import structlog
from langgraph_sdk.schema import SearchItem
from langsmith.utils import LangSmithError, get_tracer_project, tracing_is_enabled
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from hafiz.conversations import recovery
from hafiz.requests import Caller, Problem, parsed
from hafiz.turns import MAX_COMMENT_CHARS, extras
from hafiz.web import views
from hafiz.web.endpoints import endpoint, path_id
from store_config.namespaces import user_namespace
from store_config.text import printable

_MOST = 1_000
_log = structlog.get_logger(__name__)


class Rating(BaseModel):
    reply: str
    rating: Literal["up", "down"] | None
    """None takes it back."""
    comment: str = Field(default="", max_length=MAX_COMMENT_CHARS)


async def of_thread(caller: Caller, thread: str) -> dict[str, dict[str, Any]]:
    """The user's ratings, by the reply's id."""
    values = (item["value"] for item in await _stored(caller, thread=thread))
    return {v.get("reply", ""): {key: v.get(key) for key in ("rating", "comment")} for v in values}


async def remove_all(caller: Caller, thread: str) -> None:
    """Ratings quote the conversation, so they go when it does.

    Only their records are deleted. Taking them back would delete the lessons that they taught.
    """
    for item in await _stored(caller, thread=thread):
        await caller.sdk.store.delete_item(item["namespace"], item["key"])
        if tracing_is_enabled():
            await asyncio.to_thread(_unsend, _key(thread, str(item["value"].get("reply"))))


async def _stored(caller: Caller, **wanted: str) -> list[SearchItem]:
    namespace = user_namespace(caller.user, "feedback")
    found = await caller.sdk.store.search_items(namespace, filter=wanted or None, limit=_MOST)
    return found["items"]


@endpoint
async def mine(request: Request, caller: Caller) -> list[dict[str, Any]]:
    """Newest first. A rating outlasts an edit of its turn, so here each can be taken back."""
    values = (item["value"] for item in await _stored(caller))
    return sorted(values, key=lambda value: str(value.get("at")), reverse=True)


@endpoint
async def rate(request: Request, caller: Caller) -> Response:
    thread, given = path_id(request, "thread"), await parsed(request, Rating)
    key = _key(thread, given.reply)
    if not given.rating:  # Whatever has become of the reply, or of its thread.
        await _rate(caller, thread, given.reply, rating=None)
        return _done(BackgroundTask(_unsend, key))
    state = await caller.sdk.threads.get_state(thread)
    turns = views.split(await recovery.from_api(caller.sdk, thread, state))
    turn = next((each for each in turns if each[-1]["id"] == given.reply), [])
    if not turn or not (reply := views.reply_of(turn)):
        raise Problem(409, "stale", "That reply is no longer in this conversation.")
    question = turn[0]["id"]
    await _rate(
        caller,
        thread,
        given.reply,
        question_id=question,
        rating=given.rating,
        comment=printable(given.comment),
        sources=[_place(each) for each in extras(reply).get("citations", [])],
    )
    return _done(BackgroundTask(_to_langsmith, caller, thread, question, key, given))


async def _rate(caller: Caller, thread: str, reply: str, **rating: Any) -> None:
    """The `memory` graph refuses to rate a private turn, since admins would see the rating."""
    input = {"action": "rate", "thread_id": thread, "message_id": reply, **rating}
    await caller.run("memory", input)


def _key(thread: str, reply: str) -> uuid.UUID:
    return uuid.uuid5(uuid.UUID(thread), reply)


def _done(tell_langsmith: BackgroundTask) -> Response:
    return JSONResponse(None, background=tell_langsmith if tracing_is_enabled() else None)


def _place(citation: dict[str, Any]) -> str:
    page = citation.get("page") and f"p. {citation['page']}"
    where = ", ".join(filter(None, [citation["source"], citation.get("heading"), page]))
    return f"[{citation['n']}] {where}"


async def _to_langsmith(
    caller: Caller, thread: str, question: str, key: uuid.UUID, given: Rating
) -> None:
    """Score the trace of the last run that sent the question. A trace has its run's id."""
    runs = await caller.sdk.runs.list(thread, limit=_MOST)
    asking = (run for run in runs if question in [each["id"] for each in views.sent_with(run)])
    if run := next(asking, None):
        try:
            await asyncio.to_thread(_send, run["run_id"], key, given)
        except LangSmithError as error:
            _log.warning("feedback_not_sent", error=type(error).__name__)


def _unsend(key: uuid.UUID) -> None:
    with suppress(LangSmithError):  # There may be none.
        langsmith.Client(auto_batch_tracing=False).delete_feedback(key)


def _send(run_id: str, key: uuid.UUID, given: Rating) -> None:
    _unsend(key)  # A changed rating replaces the earlier one.
    client, project = langsmith.Client(auto_batch_tracing=False), None
    with suppress(LangSmithError):  # A project exists only once its first trace has arrived.
        project = client.read_project(project_name=get_tracer_project()).id
    client.create_feedback(
        run_id,
        "user_rating",
        score=int(given.rating == "up"),
        comment=given.comment or None,
        feedback_id=key,
        session_id=project,
    )
