"""Corrections to the development runtime. They use its internals: tests/server guards upgrades."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph_api._checkpointer._adapter import _CustomCheckpointerAdapter
from langgraph_runtime_inmem import database, ops, queue
from langgraph_runtime_inmem.inmem_stream import Message, get_stream_manager

from hafiz.server import rows
from store_config.auth.limits import may_start

_POLL_SECONDS = 0.05
_last_run: dict[str, rows.Row] = {}


def apply() -> None:
    # Stop the runtime from writing its pickles. They would be a stale copy, with erased words.
    database.GLOBAL_STORE.flag = "r"
    rows.install()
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
    waiting = chain.from_iterable(rows.active.values())
    due = [run for run in waiting if run["status"] == "pending" and run["created_at"] < now]
    for thread in _last_run.keys() - _at_work().keys():
        rows.touch(_last_run.pop(thread)["thread_id"])
    for run in sorted(due, key=lambda run: run["created_at"]):
        is_free = limit and str(run["thread_id"]) not in _last_run
        if is_free and may_start(run, _last_run.values(), due):
            limit -= 1
            _last_run[str(run["thread_id"])] = run
            run["status"] = "running"
            rows.touch(run["thread_id"])
            yield run, await database.GLOBAL_RETRY_COUNTER.increment(run["run_id"])


def _at_work() -> dict[str, rows.Row]:
    """By thread, the runs that a worker still has in hand, even if cancelled or deleted."""
    names = (task.get_name() for task in queue.WORKERS)  # as in run-ID-attempt-1
    workers = {name.partition("run-")[2].partition("-attempt-")[0] for name in names}
    return {thread: run for thread, run in _last_run.items() if str(run["run_id"]) in workers}


def _is_deleted(run: rows.Row) -> bool:
    return not any(run is other for other in reversed(rows.table("runs", run["thread_id"])))


def is_from_deleted_run(config: RunnableConfig) -> bool:
    """Whether a write comes from a run that was rolled back, or whose thread was deleted."""
    configurable = config["configurable"]
    run = _last_run.get(str(configurable["thread_id"]))
    return bool(run and str(run["run_id"]) == str(configurable.get("run_id")) and _is_deleted(run))


async def settle() -> None:
    """Stop the runs that were deleted at work, and make each thread's status tell the truth.

    After a rollback the runtime leaves a thread busy for good, so that it never expires. When a
    queued run is cancelled it calls the thread idle, even if another runs or a review is pending.
    """
    at_work = _at_work()
    for thread in chain.from_iterable(rows.table("threads", each) for each in rows.touched):
        status = thread["status"]
        if thread["thread_id"] in rows.active:
            thread["status"] = "busy"
        elif status == "idle" and thread.get("interrupts"):
            thread["status"] = "interrupted"
        elif status == "busy" and str(thread["thread_id"]) not in at_work:
            thread["status"] = "interrupted" if thread.get("interrupts") else "idle"
    for run in at_work.values():
        # A run without a thread of the caller's deletes itself as it ends.
        if run["status"] == "running" and not run["kwargs"].get("temporary") and _is_deleted(run):
            run["status"] = "interrupted"
            stop = Message(topic=f"run:{run['run_id']}:control".encode(), data=b"interrupt")
            await get_stream_manager().put(run["run_id"], run["thread_id"], stop)


def _keeping_ttl(operation: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """The runtime accepts a thread's own `ttl` and drops it. Keep it on the row, for the sweep."""

    async def keep(*args: Any, ttl: Any = None, **kwargs: Any) -> AsyncIterator[rows.Row]:
        threads = [thread async for thread in await operation(*args, **kwargs)]
        for thread in threads if ttl else ():
            thread.update(ttl=ttl, updated_at=datetime.now(UTC))
            rows.touch(thread["thread_id"])
        return _each(threads)

    return keep


async def _each(threads: list[rows.Row]) -> AsyncIterator[rows.Row]:
    for thread in threads:
        yield thread


async def _delta_history(self: Any, **query: Any) -> Any:
    """SQLite's saver reads a DeltaChannel in two queries. The adapter makes one per checkpoint."""
    return await self._inner.aget_delta_channel_history(**query)
