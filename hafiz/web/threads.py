"""Listing, finding, opening, renaming and deleting the caller's conversations."""

import re
from itertools import count
from typing import Any

from langgraph_sdk.schema import Run, Thread
from pydantic import BaseModel
from starlette.requests import Request

from hafiz import pauses
from hafiz.conversations import recovery
from hafiz.requests import Caller, parsed
from hafiz.turns import is_question, is_summary, messages_in, text_of
from hafiz.web import again, calls, feedback, privacy, views
from hafiz.web.endpoints import endpoint, path_id
from store_config.identity import OWNER
from store_config.text import fold, printable, words

TITLE = "thread_name"  # Aegra fills in the same key
PROJECT = "project"
_CHOSEN_TITLE = "chosen_name"  # apart, so that editing the first question leaves it alone

_LISTED, _PAGE = 30, 100


class Renaming(BaseModel):
    title: str
    """Empty, to go back to the first question."""


@endpoint
async def search(request: Request, caller: Caller) -> Any:
    """The latest `limit` conversations that hold every word of `query`, however it is spelled."""
    given, wanted = request.query_params.get("limit", ""), request.query_params.get("query", "")
    limit = int(given) if given.isdecimal() else _LISTED
    found: list[Thread] = []
    size = _PAGE if wanted else min(limit + 1, _PAGE)
    for offset in count(0, size):
        page = await caller.sdk.threads.search(
            metadata={OWNER: caller.user, "graph_id": "assistant"},
            sort_by="updated_at",
            sort_order="desc",
            limit=size,
            offset=offset,
        )
        found += [each for each in page if await _holds(caller, each, wanted)]
        if len(found) > limit or len(page) < size:
            break
    return {"threads": [_listed(each) for each in found[:limit]], "more": len(found) > limit}


async def _holds(caller: Caller, thread: Thread, query: str) -> bool:
    if not query:  # Hide a thread that is empty because its first message was refused.
        return thread["status"] != "error" or (thread.get("values") or {}).get("messages") != []
    messages = await recovery.from_api(caller.sdk, thread["thread_id"], thread)
    said = (text_of(each) for each in messages if each["type"] != "tool")
    text = fold(" ".join([_title(thread), *said]))
    return all(word in text for word in words(query) or [query])


def _listed(thread: Thread) -> dict[str, Any]:
    # A thread whose run was stopped counts as interrupted too, but has no interrupts.
    waits = thread["status"] == "interrupted" and bool(thread.get("interrupts", True))
    at = thread["updated_at"]
    listed = {"id": thread["thread_id"], "title": _title(thread), "at": at, "waits": waits}
    return listed | ({"project": project} if (project := _project(thread)) else {})


def _project(thread: Thread) -> str | None:
    """Memory notes it in the state. Until the first turn has ended, there is only the label."""
    values: Any = thread.get("values") or {}
    named = (values.get("memory_turn") or thread["metadata"] or {}).get(PROJECT)
    return named if isinstance(named, str) else None


def _title(thread: Thread) -> str:
    """A thread that another client began has no title, so its first question stands for one."""
    labels = thread["metadata"] or {}
    questions = (text_of(each) for each in messages_in(thread) if is_question(each))
    return views.title(labels.get(_CHOSEN_TITLE) or labels.get(TITLE) or next(questions, ""))


@endpoint
async def read(request: Request, caller: Caller) -> Any:
    thread = path_id(request, "thread")
    row = await caller.sdk.threads.get(thread)
    # The runs are read before the state, so that a run that ends in between is not missed.
    run = await active_run(caller, thread)
    state: Any = await caller.sdk.threads.get_state(thread)
    failure = None if run else _failure(state)
    if not run and await again.restore(caller, thread, state):
        state, failure = await caller.sdk.threads.get_state(thread), failure or {"code": "restored"}
    messages = await recovery.from_api(caller.sdk, thread, state)
    if run:  # A queued run's question is not in the state yet.
        sent = {each["id"]: each for each in views.sent_with(run)}
        merged = {each["id"]: each for each in messages} | sent
        messages = [each for each in merged.values() if each["type"] != "remove"]
    ratings = await feedback.of_thread(caller, thread)
    messages = await privacy.marked(caller, thread, messages)
    turns = views.turn_views(messages)
    other_calls = await calls.add_receipts(caller, thread, turns)
    return {
        "calls": other_calls,
        "title": _title(row),
        "project": _project(row),
        "version": views.version(messages),
        "turns": [t | {"rating": t["reply"] and ratings.get(t["reply"]["id"])} for t in turns],
        "summarised": any(map(is_summary, messages)),  # by an old release, and beyond recovery
        "run": run and run["run_id"],
        "pauses": [] if run else pauses.in_state(thread, state),
        "failure": failure,
    }


def _failure(state: Any) -> dict[str, str] | None:
    """Why the last run failed. A checkpoint keeps the exception's `repr`."""
    for task in state["tasks"]:
        error = re.fullmatch(r"""(\w+)\(['"]?(.*?)['"]?\)""", str(task.get("error")), re.S)
        if error and error[1] != "CancelledError":
            return {"code": error[1], "detail": error[2]}
    return None


async def active_run(caller: Caller, thread: str) -> Run | None:
    runs = await caller.sdk.runs.list(thread, limit=10)
    return next((run for run in reversed(runs) if run["status"] in ("pending", "running")), None)


@endpoint
async def rename(request: Request, caller: Caller) -> None:
    title = views.title(printable((await parsed(request, Renaming)).title))
    await caller.sdk.threads.update(path_id(request, "thread"), metadata={_CHOSEN_TITLE: title})


@endpoint
async def delete(request: Request, caller: Caller) -> None:
    thread = path_id(request, "thread")
    await caller.sdk.threads.delete(thread)
    await feedback.remove_all(caller, thread)
