"""A run's stream as lines of JSON, each with the whole draft as the page is to draw it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Any

from langgraph_sdk.schema import StreamPart
from starlette.responses import Response, StreamingResponse

from hafiz.requests import EXPECTED, UNBUFFERED, http_error
from hafiz.turns import Turn
from hafiz.web.markdown import tree

_FRAME_SECONDS = 0.06
_HEARTBEAT_SECONDS = 15  # A proxy closes a connection that stays silent.


async def started(parts: AsyncIterator[StreamPart]) -> Response:
    """Answer once the server has taken the run, so that a refusal is an HTTP status."""
    turn = Turn()
    if first := await anext(parts, None):
        turn.take(first)
    return joined(turn, parts)


def joined(turn: Turn, parts: AsyncIterator[StreamPart]) -> Response:
    lines = (json.dumps(frame) + "\n" async for frame in _frames(turn, parts))
    return StreamingResponse(lines, media_type="application/x-ndjson", headers=UNBUFFERED)


async def _frames(turn: Turn, parts: AsyncIterator[StreamPart]) -> AsyncIterator[dict[str, Any]]:
    """The whole draft, some 15 times a second however fast its tokens come."""

    async def follow() -> None:
        async for part in parts:
            turn.take(part)

    following, shown, sent_at = asyncio.create_task(follow()), None, 0.0
    try:
        while not following.done():
            now = (turn.draft, turn.progress)
            if now != shown or time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                shown, sent_at = now, time.monotonic()
                yield {"body": [] if turn.progress else tree(turn.draft), "progress": turn.progress}
            await asyncio.wait([following], timeout=_FRAME_SECONDS)
        following.result()
    except EXPECTED as cause:
        yield {"error": http_error(cause).detail}
    finally:
        following.cancel()  # The page has left. The run goes on, for it to rejoin.
