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
from store_config.encoders import encoder
from store_config.local import expiry, files, recovery, rows, runtime
from store_config.local.saver import Saver
from store_config.local.store import Store
from store_config.settings import settings

_ACTIVE = ("pending", "running")
_log = structlog.get_logger(__name__)
_erasures: set[object] = set()
_committing = asyncio.Lock()


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    saver: Saver = CHECKPOINTER_STACK.inner
    store: Store = await get_store()
    app.state.commit = commit = partial(_commit, saver, store)
    await saver.restore()
    await recovery.requeue(saver)
    _log.info("rows_restored", threads=len(rows.table("threads")), runs=len(rows.table("runs")))
    sweep = min(_interval(server_config.THREAD_TTL), _interval(store.ttl_config))
    chores = [
        _every(1, commit),  # Background runs and crons end with nobody waiting for an answer.
        _every(sweep, partial(expiry.expire_threads, saver, store)),
        _every(sweep, store.sweep_ttl),
    ]
    tasks: list[asyncio.Task[object]] = [asyncio.create_task(chore) for chore in chores]
    if not (embedder := settings().embeddings).startswith("openai:"):
        # Or the first reply would be on screen for seconds before its turn is remembered.
        tasks.append(asyncio.create_task(asyncio.to_thread(encoder, embedder)))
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
    """Save the rows. When an erasure ends, and again when its own thread goes, scrub the files."""
    async with _committing:
        await runtime.settle()
        erasures = {(r["run_id"], r["status"] in _ACTIVE) for r in rows.table("runs") if _erases(r)}
        await saver.save()
        if _erasures - erasures:
            for owner in (saver, store):
                async with owner.lock:
                    await files.scrub(owner.conn)
            with suppress(FileNotFoundError):  # An error message may have quoted the user.
                await asyncio.to_thread(os.truncate, files.path(files.LOG), 0)
            _log.info("files_scrubbed")
        _erasures.clear()
        _erasures.update(erasures)


def _erases(run: rows.Row) -> bool:
    request = run["kwargs"]["input"]
    graph = run["kwargs"]["config"]["configurable"]["graph_id"]
    return graph == "memory" and isinstance(request, dict) and request.get("action") == "erase"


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
