"""A run's stream as lines of JSON, each with the whole draft as the page is to draw it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from langgraph_sdk.schema import StreamPart
from starlette.responses import Response, StreamingResponse

from hafiz.requests import EXPECTED, UNBUFFERED, described, http_error
from hafiz.turns import Turn
from hafiz.web.markdown import tree

_FRAME_SECONDS = 0.06
_HEARTBEAT_SECONDS = 15  # A proxy closes a connection that stays silent.


async def started(stream: Callable[..., AsyncIterator[StreamPart]], **run: Any) -> Response:
    """Answer as soon as the server has queued the run, and with an HTTP error if it will not."""
    turn, queued = Turn(), asyncio.get_running_loop().create_future()
    following = asyncio.create_task(_follow(turn, stream(**run, on_run_created=queued.set_result)))
    await asyncio.wait([queued, following], return_when=asyncio.FIRST_COMPLETED)
    if not queued.done():
        following.result()
    return _response(turn, following)


def joined(parts: AsyncIterator[StreamPart]) -> Response:
    turn = Turn()
    return _response(turn, asyncio.create_task(_follow(turn, parts)))


async def _follow(turn: Turn, parts: AsyncIterator[StreamPart]) -> None:
    async for _ in turn.follow(parts):
        pass


def _response(turn: Turn, following: asyncio.Task[None]) -> Response:
    lines = (json.dumps(frame) + "\n" async for frame in _frames(turn, following))
    return StreamingResponse(lines, media_type="application/x-ndjson", headers=UNBUFFERED)


async def _frames(turn: Turn, following: asyncio.Task[None]) -> AsyncIterator[dict[str, Any]]:
    """The whole draft, some 15 times a second however fast its tokens come."""
    shown, sent_at = None, 0.0
    try:
        while True:
            now, done = (turn.draft, turn.progress), following.done()
            if now != shown or time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                shown, sent_at = now, time.monotonic()
                yield {"body": [] if turn.progress else tree(turn.shown), "progress": turn.progress}
            if done:
                break
            await asyncio.wait([following], timeout=_FRAME_SECONDS)
        following.result()
        if turn.memory_full:
            yield {"error": {"code": "notRemembered"}}
    except EXPECTED as cause:
        yield {"error": described(http_error(cause))}
    finally:
        following.cancel()  # The page has left. The run goes on, for it to rejoin.
