"""Listing, opening and deleting the caller's conversations."""

from typing import Any

from langgraph_sdk.schema import Run, Thread
from starlette.requests import Request

from hafiz import pauses
from hafiz.requests import Caller
from hafiz.turns import is_question, is_summary, messages_in, text_of
from hafiz.web import feedback, privacy, views
from hafiz.web.endpoints import endpoint, path_id
from store_config.identity import OWNER

TITLE = "thread_name"  # Aegra fills in the same key

_PAGE = 30


@endpoint
async def search(request: Request, caller: Caller) -> Any:
    offset = request.query_params.get("offset", "")
    threads = await caller.sdk.threads.search(
        metadata={OWNER: caller.user, "graph_id": "assistant"},
        sort_by="updated_at",
        sort_order="desc",
        limit=_PAGE + 1,
        offset=int(offset) if offset.isdecimal() else 0,
    )
    listed = [
        {"id": t["thread_id"], "title": _title(t), "at": t["updated_at"], "status": t["status"]}
        for t in threads[:_PAGE]
    ]
    return {"threads": listed, "more": len(threads) > _PAGE}


def _title(thread: Thread) -> str:
    """A thread that another client began has no title, so its first question stands for one."""
    values: Any = thread.get("values") or {}
    questions = (text_of(each) for each in values.get("messages", []) if is_question(each))
    return views.title((thread["metadata"] or {}).get(TITLE) or next(questions, ""))


@endpoint
async def read(request: Request, caller: Caller) -> Any:
    thread = path_id(request, "thread")
    # Runs first: one that ends before the state is read is still rejoined, and no reply is missed.
    run = await active_run(caller, thread)
    state: Any = await caller.sdk.threads.get_state(thread)
    messages = messages_in(state)
    if run:  # A queued run's question is not in the state yet.
        sent = {each["id"]: each for each in views.sent_with(run)}
        merged = {each["id"]: each for each in messages} | sent
        messages = [each for each in merged.values() if each["type"] != "remove"]
    ratings = await feedback.of_thread(caller, thread)
    messages = await privacy.marked(caller, thread, messages)
    turns = [views.turn_view(turn) for turn in views.split(messages)]
    return {
        "turns": [t | {"rating": t["reply"] and ratings.get(t["reply"]["id"])} for t in turns],
        "summary": next((each["id"] for each in messages if is_summary(each)), None),
        "run": run and run["run_id"],
        "pauses": [] if run else pauses.in_state(thread, state),
    }


async def active_run(caller: Caller, thread: str) -> Run | None:
    runs = await caller.sdk.runs.list(thread, limit=10)
    return next((run for run in reversed(runs) if run["status"] in ("pending", "running")), None)


@endpoint
async def delete(request: Request, caller: Caller) -> None:
    thread = path_id(request, "thread")
    await caller.sdk.threads.delete(thread)
    await feedback.remove_all(caller, thread)
