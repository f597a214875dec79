"""Every operation is written once, as a coroutine. This runs one for a caller that blocks.

No event loop is involved. While `is_blocking()`, the few functions that do I/O call the blocking
form of the store or the model, so the coroutine never has to wait and finishes in one step.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

_blocking = ContextVar("blocking", default=False)
is_blocking = _blocking.get


def run(work: Coroutine[Any, Any, T]) -> T:
    token = _blocking.set(True)
    try:
        work.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    finally:
        _blocking.reset(token)
        work.close()
    raise RuntimeError("A callback waited on an event loop in a blocking call. Use the async form.")


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run(function(*args, **kwargs))

    return call


def awaitable(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Someone else's blocking function, which may start an event loop and use memory there."""

    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        token = _blocking.set(False)
        try:
            return function(*args, **kwargs)
        finally:
            _blocking.reset(token)

    return call


async def gather(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    if len(work := list(work)) > 1 and not is_blocking():
        return list(await asyncio.gather(*work))
    try:
        return [await each for each in work]
    finally:
        for each in work:  # Those after a failure were never started.
            each.close()


async def sleep(seconds: float) -> None:
    if is_blocking():
        time.sleep(seconds)  # noqa: ASYNC251
    else:
        await asyncio.sleep(seconds)


async def off_loop(function: Callable[..., T], *args: Any) -> T:
    """For work that would keep an event loop from its other runs."""
    return function(*args) if is_blocking() else await asyncio.to_thread(function, *args)
