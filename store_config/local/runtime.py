"""Corrections to the development runtime. They use its internals: tests/server guards upgrades."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from langgraph_api._checkpointer._adapter import _CustomCheckpointerAdapter
from langgraph_runtime_inmem import database, ops, queue

from store_config.local import rows

_POLL_SECONDS = 0.05
_last_run: dict[UUID, UUID] = {}


def correct() -> None:
    # Its pickles would be a second, stale copy of the rows, and of words that were erased.
    database.GLOBAL_STORE.flag = "r"
    ops.Runs.next = staticmethod(_next_runs)
    ops.Threads.put = staticmethod(_keeping_ttl(ops.Threads.put))
    ops.Threads.patch = staticmethod(_keeping_ttl(ops.Threads.patch))
    _CustomCheckpointerAdapter.aget_delta_channel_history = _delta_history


async def _next_runs(wait: bool, limit: int = 1) -> AsyncIterator[tuple[rows.Row, int]]:
    """Start the oldest due run of each free thread.

    The stock queue looks only at the first few runs, so one flooded thread holds up all others,
    and it may start a run while a cancelled one is still writing to the same thread.
    """
    await asyncio.sleep(_POLL_SECONDS if wait else 0)
    now = datetime.now(UTC)
    due = [r for r in rows.table("runs") if r["status"] == "pending" and r["created_at"] < now]
    workers = " ".join(task.get_name() for task in queue.WORKERS)
    for thread in [thread for thread, run in _last_run.items() if str(run) not in workers]:
        del _last_run[thread]
    for run in sorted(due, key=lambda run: run["created_at"]):
        if limit and run["thread_id"] not in _last_run:
            limit -= 1
            _last_run[run["thread_id"]] = run["run_id"]
            run["status"] = "running"
            yield run, await database.GLOBAL_RETRY_COUNTER.increment(run["run_id"])


def _keeping_ttl(operation: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """The runtime accepts a thread's own `ttl` and drops it. Keep it on the row, for the sweep."""

    async def keep(*args: Any, ttl: Any = None, **kwargs: Any) -> AsyncIterator[rows.Row]:
        threads = [thread async for thread in await operation(*args, **kwargs)]
        for thread in threads if ttl else ():
            thread.update(ttl=ttl, updated_at=datetime.now(UTC))
        return _each(threads)

    return keep


async def _each(threads: list[rows.Row]) -> AsyncIterator[rows.Row]:
    for thread in threads:
        yield thread


async def _delta_history(self: Any, **query: Any) -> Any:
    """Reach SQLite's two-query read of a DeltaChannel, where the adapter makes one a checkpoint."""
    return await self._inner.aget_delta_channel_history(**query)
