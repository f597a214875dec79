"""Run a thread's runs one at a time and in order, across processes. Aegra runs them all at once.

A run whose turn has not come stays pending and gives its worker back, so a flooded thread starves
no other. If the process that would have retried it dies, Aegra's reaper queues it again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from aegra_api.core.active_runs import active_runs
from aegra_api.core.database import db_manager
from aegra_api.core.redis_manager import redis_manager
from aegra_api.services import run_executor, worker_executor
from aegra_api.services.executor import executor
from aegra_api.settings import settings

from deploy.workarounds import wrap

_RETRY_SECONDS = 2.0  # for when the run ahead is cancelled; one that ends wakes the next itself
_FIRST_POLL_SECONDS = 0.05

_LOCK_THREAD = """
    SELECT pg_advisory_xact_lock(hashtextextended(thread_id, 0)) FROM runs WHERE run_id = %s
"""
_STANDING = """
    SELECT created_at, EXISTS (
        SELECT FROM runs other WHERE other.thread_id = run.thread_id AND (
            other.status = 'running' OR other.status = 'pending'
            AND (other.created_at, other.run_id) < (run.created_at, run.run_id))
    ) AS behind
    FROM runs run WHERE run_id = %s AND status = 'pending'
"""
_NEXT = """
    SELECT run_id FROM runs
    WHERE status = 'pending' AND thread_id = (SELECT thread_id FROM runs WHERE run_id = %s)
    ORDER BY created_at, run_id LIMIT 1
"""

Stock = Callable[..., Awaitable[Any]]

_waiting: dict[str, asyncio.Task[None]] = {}


def apply() -> None:
    if not settings.redis.REDIS_BROKER_ENABLED:
        raise SystemExit("Keep REDIS_BROKER_ENABLED=true: without it, concurrent turns are lost.")
    wrap(executor, "_dequeue", _unless_running)
    wrap(worker_executor, "_acquire_and_load", _start_in_turn)
    wrap(worker_executor, "_release_lease", _wake_next)
    wrap(run_executor, "_build_run_config", _resumable)
    wrap(executor, "wait_for_completion", _wait_promptly)


async def _unless_running(stock: Stock) -> Any:
    """A run can be queued twice, and Aegra would forget how to cancel the first."""
    run_id = await stock()
    return None if run_id in active_runs else run_id


async def _start_in_turn(stock: Stock, run_id: str, worker: str) -> Any:
    """The lock lasts only from this check until Aegra has marked the run as running."""
    assert db_manager.lg_pool
    async with db_manager.lg_pool.connection() as db, db.transaction():
        await db.execute(_LOCK_THREAD, [run_id])
        run: Any = await (await db.execute(_STANDING, [run_id])).fetchone()
        if run is None:
            return None
        early = (run["created_at"] - datetime.now(UTC)).total_seconds()
        if early <= 0 and not run["behind"]:
            return await stock(run_id, worker)
    if run_id not in _waiting:
        _waiting[run_id] = asyncio.create_task(
            _retry(run_id, early if early > 0 else _RETRY_SECONDS)
        )
    return None


async def _retry(run_id: str, seconds: float) -> None:
    await asyncio.sleep(seconds)
    del _waiting[run_id]
    await worker_executor._push_back(run_id)


async def _wake_next(stock: Stock, run_id: str, worker: str) -> None:
    await stock(run_id, worker)
    assert db_manager.lg_pool
    async with db_manager.lg_pool.connection() as db:
        following: Any = await (await db.execute(_NEXT, [run_id])).fetchone()
    if following:
        await worker_executor._push_back(following["run_id"])


def _resumable(stock: Callable[[Any], dict[str, Any]], job: Any) -> dict[str, Any]:
    """LangGraph resumes a retried run, rather than starting it over, if its metadata has its id."""
    config = stock(job)
    config["metadata"]["run_id"] = job.identity.run_id
    return config


async def _wait_promptly(stock: Stock, run_id: str, **options: Any) -> None:
    """Aegra looks every 2 s, which every `runs.wait` would pay. This looks sooner, beside it."""
    done = f"{settings.redis.REDIS_CHANNEL_PREFIX}done:{run_id}"
    slow = asyncio.ensure_future(stock(run_id, **options))
    pause = _FIRST_POLL_SECONDS
    try:
        while not (await asyncio.wait([slow], timeout=pause))[0]:
            if await redis_manager.get_client().exists(done):
                return
            pause *= 1.15  # so that a busy server is not also busy answering these
        await slow
    finally:
        slow.cancel()
