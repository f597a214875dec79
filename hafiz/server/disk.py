"""A full disk, in plain words. The platform would say "An internal error occurred", or hang up."""

import errno
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import httpx
import orjson
import structlog
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hafiz.server import intent
from store_config.actions import Intent

FULL = (
    "The server's disk is full, or cannot be written to. What was saved before is safe. "
    "Free some space, then try again"
)
_ERROR = {"error": "DiskFull", "message": FULL}
_log = structlog.get_logger(__name__)

current_intent: ContextVar[Intent] = ContextVar("intent", default="write")
"""Whether the request being served reads, deletes or writes. A background run counts as writing."""


def is_full(error: BaseException) -> bool:
    """SQLite's errors are told by their text, since its two drivers share no exception class."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_full, error.exceptions))
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if isinstance(error, httpx.HTTPStatusError):  # From a call that the server made to itself.
        return error.response.status_code == 507
    return str(error) in ("database or disk is full", "disk I/O error")


def is_excused(error: BaseException) -> bool:
    """Whether this request can be answered although a save failed: it has nothing to lose."""
    return current_intent.get() == "read" and is_full(error)


def in_failed_runs(encode: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wraps the platform's JSON encoder, which is where it hides the cause of a run's failure."""
    return lambda value: (
        _ERROR if isinstance(value, Exception) and is_full(value) else encode(value)
    )


def naming_a_full_disk(app: ASGIApp) -> ASGIApp:
    """Answer 507. If the answer has begun, end it with the error that a failed run would give."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        begun: Headers | None = None

        async def noting(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun = Headers(raw=message["headers"])
            await send(message)

        try:
            intended, receive = await intent.of(scope, receive)
        except ClientDisconnect:
            return None
        token = current_intent.set(intended)
        try:
            await app(scope, receive, noting)
        except Exception as error:
            if not is_full(error):
                raise
            _log.error("disk_full")
            if begun is None:
                await JSONResponse({"detail": FULL}, 507)(scope, receive, send)
            else:
                await send({"type": "http.response.body", "body": _error_event(begun)})
        finally:
            current_intent.reset(token)

    return middleware


def _error_event(headers: Headers) -> bytes:
    if "text/event-stream" in headers.get("content-type", ""):
        return b"event: error\ndata: %b\n\n" % orjson.dumps(_ERROR)
    return orjson.dumps({"__error__": _ERROR})
