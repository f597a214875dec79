"""Makes the local servers deliver all that a run has sent, however soon it ends.

A run without a thread is given one, which is deleted as the run ends. On a busy server that can
be before the request that waits for the run has read its events. The runtime then answers "404:
Thread not found", or stops reading and gives a state from the middle of the run as its result.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from langgraph_api.utils.stream_codec import decode_stream_message
from langgraph_runtime_inmem import ops
from starlette.exceptions import HTTPException

Event = tuple[bytes, bytes, bytes | None]

_stock = ops.Runs.Stream.join


def apply() -> None:
    ops.Runs.Stream.join = staticmethod(_join)


async def _join(
    run_id: Any, *, stream_channel: asyncio.Queue[Any], ignore_404: bool = False, **options: Any
) -> AsyncIterator[Event]:
    """`ignore_404` is set only by the request that created the run, so the events are its own."""
    events = _stock(run_id, stream_channel=stream_channel, ignore_404=ignore_404, **options)
    try:
        async for event in events:
            yield event
    except HTTPException as error:
        if not (ignore_404 and error.status_code == 404):
            raise
    finally:
        await events.aclose()
    while not stream_channel.empty():
        message = stream_channel.get_nowait()
        left = decode_stream_message(message.data, channel=message.topic)
        mode = left.event_bytes.decode()
        if mode != "control" and ops._run_stream_mode_matches(mode, options.get("stream_mode")):
            yield left.event_bytes, left.message_bytes, None
