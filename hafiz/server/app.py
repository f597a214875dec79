"""What `http.app` points at under `hafiz serve`: langgraph.json's own app, made durable.

It restores the rows at the start, and saves every change before an answer goes out.
"""

import asyncio
import gc
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import structlog
from langgraph_api import config as server_config
from langgraph_api import serde
from langgraph_api._checkpointer._adapter import CHECKPOINTER_STACK
from langgraph_api.api import load_custom_app
from langgraph_api.store import get_store
from langgraph_api.timing import combine_lifespans
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hafiz.server import disk, expiry, files, local, reserve, rows, runtime, shortcuts
from hafiz.server.messages import with_plain_messages
from hafiz.server.saver import Saver
from hafiz.server.store import Store
from store_config.auth.app import without_development_routes
from store_config.encoders import encoder, local_models

_MAX_RECOVERIES = 3
_THREADS = 32  # A call to a hosted embedder holds one, and asyncio has only cores + 4.
_log = structlog.get_logger(__name__)
_scrubbing = asyncio.Lock()
_unscrubbed: set[Saver | Store] = set()
"""The databases that the disk had no room to rewrite after an erasure."""


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    saver: Saver = CHECKPOINTER_STACK.inner
    store: Store = await get_store()
    app.state.commit = commit = partial(_commit, saver, store)
    app.state.make_room = partial(_make_room, saver, store)
    await saver.restore()
    await expiry.recover_threads(saver)
    await _requeue_cut_off_runs(saver)
    _log.info("rows_restored", threads=len(rows.table("threads")), runs=len(rows.table("runs")))
    sweep = min(_interval(server_config.THREAD_TTL), _interval(store.ttl_config))
    chores = [
        _every(1, commit),  # Background runs and crons end with nobody waiting for an answer.
        _every(sweep, partial(expiry.expire_threads, saver, store)),
        _every(sweep, store.sweep_ttl),
        _every(2, partial(_give_space_back, saver, store)),
        _every(2, partial(asyncio.to_thread, reserve.keep, files.folder())),
        _every(60, _scrub_again),
    ]
    tasks = [asyncio.create_task(chore) for chore in chores]
    # Load the models now, so that the first turn does not wait. If one fails, that turn says why.
    loading = [asyncio.to_thread(encoder, name) for name in local_models()]
    await asyncio.gather(*loading, return_exceptions=True)
    gc.freeze()  # Or each full collection would walk over every restored row.
    gc.set_threshold(10_000)  # With the default, several collections run in each turn.
    yield
    for task in tasks:
        task.cancel()
    await commit()


async def _requeue_cut_off_runs(saver: Saver) -> None:
    """Queue the runs that a crash cut off. LangGraph carries on from their last checkpoint."""
    for run in rows.table("runs"):
        if run["status"] != "running":
            continue
        count = run["recoveries"] = run.get("recoveries", 0) + 1
        run["updated_at"] = datetime.now(UTC)
        if count > _MAX_RECOVERIES:  # It may be what brings the server down.
            run["status"] = "error"
            for thread in rows.table("threads", run["thread_id"]):
                thread["status"] = "error"
        else:
            # A `resume` is never given twice: if it was used, it would answer the next interrupt.
            # If it was not used yet, the run pauses at the same interrupt again.
            command = run["kwargs"]["command"]
            if command and ("resume" in command or not await saver.take_back_command(run)):
                run["kwargs"]["command"] = None
            run["status"] = "pending"
        rows.touch(run["thread_id"])
        _log.warning("run_recovered", run_id=str(run["run_id"]), status=run["status"], times=count)


def _interval(ttl: Any) -> float:
    return 60.0 * float((ttl or {}).get("sweep_interval_minutes") or 5)


async def _every(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await chore()
        except Exception as error:
            if not disk.is_full(error):  # That is logged when a request meets it.
                _log.exception("chore_failed")
        await asyncio.sleep(seconds)


async def _commit(saver: Saver, store: Store) -> None:
    """Save the rows. After an erasure, scrub the files."""
    await saver.save()
    async with _scrubbing:
        if saver.erased:
            saver.erased = False
            try:
                for owner in (saver, store):
                    await _scrub(owner)
            except Exception:
                saver.erased = True
                raise
            with suppress(FileNotFoundError):  # An error message may have quoted the user.
                await asyncio.to_thread(os.truncate, files.path(files.LOG), 0)
            _log.info("files_scrubbed")


async def _scrub(owner: Saver | Store) -> None:
    """Rewrite a database. If there is no room for that, empty its log now and rewrite it later."""
    async with owner.lock:
        try:
            await files.scrub(owner.conn)
        except Exception as error:
            if not disk.is_full(error):
                raise
            _unscrubbed.add(owner)
            _log.warning("scrub_put_off")
            await files.empty_log(owner.conn)
        else:
            _unscrubbed.discard(owner)


async def _scrub_again() -> None:
    for owner in list(_unscrubbed):
        await _scrub(owner)


async def _make_room(*owners: Saver | Store) -> None:
    """On a full disk, free the reserve and the logs, so that a deletion can be written."""
    if await asyncio.to_thread(reserve.release, files.folder()):
        for owner in owners:
            async with owner.lock:
                await files.empty_log(owner.conn)


async def _give_space_back(*owners: Saver | Store) -> None:
    for owner in owners:
        async with owner.lock:
            await files.shrink(owner.conn)


def _commit_before_answering(app: ASGIApp) -> ASGIApp:
    """Nothing that a client was told can be undone by a crash, whatever its `durability`."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        events = False

        async def commit_and_send(message: Message) -> None:
            nonlocal events
            if message["type"] == "http.response.start":
                events = b"text/event-stream" in dict(message["headers"]).get(b"content-type", b"")
            if not (events and message.get("more_body")):  # Tokens need not wait for the disk.
                try:
                    await asyncio.shield(scope["app"].state.commit())
                except Exception as error:
                    if not disk.is_excused(error):
                        raise
            await send(message)

        if disk.current_intent.get() == "delete":
            await scope["app"].state.make_room()
        await app(scope, receive, commit_and_send if scope["type"] == "http" else send)

    return middleware


local.apply()
runtime.apply()
shortcuts.apply()
serde.default = with_plain_messages(disk.in_failed_runs(serde.default))

_own = os.environ.get("HAFIZ_HTTP_APP")  # Set by `hafiz serve`, from langgraph.json.
app: Starlette = load_custom_app(_own) if _own else Starlette()
app.user_middleware += [
    Middleware(disk.naming_a_full_disk),
    Middleware(without_development_routes),
    Middleware(_commit_before_answering),
]
# The project's lifespan starts with the threads restored, and ends before they are last saved.
app.router.lifespan_context = combine_lifespans(_lifespan, app.router.lifespan_context)
