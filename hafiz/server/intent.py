"""Whether a request reads, deletes or writes. A full disk must stop only the last."""

from contextlib import suppress
from typing import Any, Literal

import orjson
from starlette.requests import Request
from starlette.types import Message, Receive, Scope

Intent = Literal["read", "delete", "write"]

_READING_POSTS = ("/search", "/count", "/history", "/state/checkpoint", "/store/namespaces")
_READING_ACTIONS = ("list", "search", "history", "export", "explain", "users", "projects")
_DELETING_ACTIONS = ("forget", "erase")
_LARGEST_BODY = 100_000  # A larger run is not worth parsing: it brings something to store.


async def of(scope: Scope, receive: Receive) -> tuple[Intent, Receive]:
    """Also returns what to use in place of `receive`, as a run's body has to be read."""
    method, path = scope["method"], scope["path"]
    if method == "DELETE" or path.endswith("/prune"):
        return "delete", receive
    if method in ("GET", "HEAD", "OPTIONS") or path.endswith(_READING_POSTS):
        return "read", receive
    request = Request(scope, receive)
    size = request.headers.get("content-length", "")
    is_run = path.endswith(("/runs", "/runs/wait", "/runs/stream"))
    if not (is_run and size.isdecimal() and int(size) <= _LARGEST_BODY):
        return "write", receive
    body = await request.body()
    unread = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    with suppress(ValueError, AttributeError):  # The platform says what is wrong with the body.
        is_kept = "/threads/" in path or path.endswith("/runs")
        return _of_run(orjson.loads(body), is_kept), again
    return "write", again


def _of_run(run: dict[str, Any], is_kept: bool) -> Intent:
    """A run is kept if it has a thread, or if its caller does not wait for it."""
    graph, given = run.get("assistant_id"), run.get("input") or {}
    action = given.get("action") if graph == "memory" else None
    if action in _DELETING_ACTIONS or (graph == "ingest" and given.keys() == {"remove"}):
        return "delete"
    only_counts = action == "learn" and given.get("preview") is True
    only_reads = (
        only_counts
        or action in _READING_ACTIONS
        or graph == "rag"
        or (graph == "ingest" and not given)
    )
    return "read" if only_reads and not is_kept else "write"
