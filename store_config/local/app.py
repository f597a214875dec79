"""What `http.app` points at: it restores the rows, and saves them before any answer goes out."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import structlog
from langgraph_api import config as server_config
from langgraph_api._checkpointer._adapter import CHECKPOINTER_STACK
from langgraph_api.store import get_store
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from store_config.auth.app import without_development_routes
from store_config.local import expiry, files, recovery, rows, runtime
from store_config.local.saver import Saver
from store_config.local.store import Store

_log = structlog.get_logger(__name__)
_erasures: set[object] = set()
_scrubbing = asyncio.Lock()


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    saver: Saver = CHECKPOINTER_STACK.inner
    store: Store = await get_store()
    app.state.commit = commit = partial(_commit, saver, store)
    await saver.restore()
    recovery.requeue()
    _log.info("rows_restored", threads=len(rows.table("threads")), runs=len(rows.table("runs")))
    chores = [
        _every(1, commit),  # Background runs and crons end with nobody waiting for an answer.
        _every(_interval(server_config.THREAD_TTL), partial(expiry.expire_threads, saver, store)),
        _every(_interval(store.ttl_config), store.sweep_ttl),
    ]
    tasks = [asyncio.create_task(chore) for chore in chores]
    yield
    for task in tasks:
        task.cancel()
    await commit()


def _interval(ttl: Any) -> float:
    return 60.0 * float((ttl or {}).get("sweep_interval_minutes") or 5)


async def _every(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await chore()
        except Exception:
            _log.exception("chore_failed")
        await asyncio.sleep(seconds)


async def _commit(saver: Saver, store: Store) -> None:
    """Save the rows and, if an erasure has just ended, scrub the files of what it deleted."""
    async with _scrubbing:
        active = {run["run_id"] for run in rows.table("runs") if _is_erasing(run)}
        _erasures.update(active)
        await saver.save()
        if ended := _erasures - active:
            for owner in (saver, store):
                async with owner.lock:
                    await files.scrub(owner.conn)
            with suppress(FileNotFoundError):  # An error message may have quoted the user.
                await asyncio.to_thread(os.truncate, files.path(files.LOG), 0)
            _erasures.difference_update(ended)
            _log.info("files_scrubbed")


def _is_erasing(run: rows.Row) -> bool:
    request = run["kwargs"]["input"]
    is_erase = isinstance(request, dict) and request.get("action") == "erase"
    return is_erase and run["status"] in ("pending", "running")


def _commit_before_answering(app: ASGIApp) -> ASGIApp:
    """Nothing that a client was told can be undone by a crash, whatever its `durability`."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        events = False

        async def commit_and_send(message: Message) -> None:
            nonlocal events
            if message["type"] == "http.response.start":
                events = b"text/event-stream" in dict(message["headers"]).get(b"content-type", b"")
            if not (events and message.get("more_body")):  # Tokens need not wait for the disk.
                await asyncio.shield(scope["app"].state.commit())
            await send(message)

        await app(scope, receive, commit_and_send if scope["type"] == "http" else send)

    return middleware


runtime.correct()
app = Starlette(
    lifespan=_lifespan,
    middleware=[Middleware(without_development_routes), Middleware(_commit_before_answering)],
)
