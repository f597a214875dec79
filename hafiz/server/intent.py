"""Whether a request reads, deletes or writes. A full disk must stop only the last."""

from contextlib import suppress
from typing import Any

import orjson
from starlette.requests import Request
from starlette.types import Message, Receive, Scope

from store_config.actions import Intent, intent_of

_READING_POSTS = ("/search", "/count", "/history", "/state/checkpoint", "/store/namespaces")
# These routes store nothing themselves. They call the server's API, where each call is judged.
_RELAYS = ("/chat/api/", "/v1/chat/")
_LARGEST_BODY = 100_000  # A larger run is not worth parsing: it brings something to store.


async def of(scope: Scope, receive: Receive) -> tuple[Intent, Receive]:
    """Also returns what to use in place of `receive`, as a run's body has to be read."""
    method, path = scope["method"], scope["path"]
    if any(route in path for route in _RELAYS):
        return "read", receive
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
    """`is_kept` if the run has a thread, or nobody waits for it. Then even reading is stored."""
    graph, given = run.get("assistant_id"), run.get("input") or {}
    intent: Intent = "write"
    if graph in ("memory", "tenants"):
        intent = intent_of(given)
    elif graph == "ingest" and given.keys() == {"remove"}:
        intent = "delete"
    elif graph == "rag" or (graph == "ingest" and not given):
        intent = "read"
    return "write" if intent == "read" and is_kept else intent
