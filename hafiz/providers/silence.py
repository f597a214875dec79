"""Timing out a model that says nothing.

An HTTP client's timeout starts again with every byte, so pings, comments and empty deltas would
keep a dead call open for ever. This one starts again only when the model writes or thinks.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

_LABELS = {"event", "type", "index", "id", "role", "phase"}
"""The fields that a provider fills in even when a delta is empty."""


class _Listener(BaseCallbackHandler):
    run_inline = True  # Otherwise each token would make a trip to a thread.

    def __init__(self) -> None:
        self.heard_at = time.monotonic()

    def hear(self, delta: object) -> None:
        if _has_content(delta):
            self.heard_at = time.monotonic()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        message = getattr(chunk, "message", None)
        fields = ("content", "tool_call_chunks", "additional_kwargs")
        self.hear([token, *(getattr(message, field, None) for field in fields)])

    def on_stream_event(self, event: Any, **kwargs: Any) -> None:
        self.hear(event)


# langchain adds the listener in this variable to the callbacks of every model call.
_listener: ContextVar[_Listener | None] = ContextVar("silence_listener", default=None)
register_configure_hook(_listener, inheritable=True)


@asynccontextmanager
async def at_most(seconds: float) -> AsyncIterator[None]:
    """Raise `TimeoutError` if the model that is called in this block is silent for so long."""
    loop, listener = asyncio.get_running_loop(), _Listener()
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        left = listener.heard_at + seconds - time.monotonic()
        if left > 0:
            timer = loop.call_later(left, check)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        token, timer = _listener.set(listener), loop.call_later(seconds, check)
        try:
            yield
        finally:
            timer.cancel()
            _listener.reset(token)


def heard(delta: object) -> None:
    """Report a piece of the stream that langchain will not pass on."""
    if listener := _listener.get():
        listener.hear(delta)


def _has_content(value: object) -> bool:
    if isinstance(value, dict):
        return any(_has_content(item) for key, item in value.items() if key not in _LABELS)
    if isinstance(value, list):
        return any(map(_has_content, value))
    return isinstance(value, str) and value != ""
