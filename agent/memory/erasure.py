"""Erasing a user: their threads first, so that nothing is left running to write, then the store."""

import asyncio
from contextlib import suppress
from itertools import count

from langgraph.runtime import Runtime
from langgraph_sdk.errors import NotFoundError
from langgraph_sdk.schema import Thread

from agent.access import caller, on_server, refuse, thread_of
from agent.context import Context
from agent.memory.storage import KINDS, UserMemory
from agent.records import batches, put, read_all
from store_config import loopback
from store_config.identity import OWNER
from store_config.namespaces import REVIEWS, private_namespace

_PAGE = 500
_pending: set[asyncio.Task[None]] = set()


async def erase(
    memory: UserMemory, runtime: Runtime[Context], *, used_thread: bool
) -> dict[str, int]:
    """Delete all that the user has. `used_thread` says that this run's own thread has a past."""
    threads: set[str] = set()
    if on_server(runtime):
        erasing = _erase_from_server(memory.user, runtime)
        is_own = caller(runtime) in (None, memory.user)
        threads = await (erasing if is_own else loopback.as_server(erasing))  # for an admin
        if used_thread:
            task = asyncio.create_task(_delete_when_done(str(thread_of(runtime))))
            _pending.add(task)
            task.add_done_callback(_pending.discard)

    # Records are deleted unread, so that damaged and newer ones go too. The indexes' stamps go
    # last: their absence is what tells other processes.
    items = await read_all(memory.store, memory.namespace())
    items += await read_all(memory.store, private_namespace(memory.user))
    items += await read_all(memory.store, REVIEWS, user=memory.user)
    if not items and not threads:
        refuse("unknown_user", f"Nothing is stored for the user {memory.user!r}.")
    items.sort(key=lambda item: item.namespace[-1] not in KINDS)
    for batch in batches(put(item.namespace, item.key, None) for item in items):
        await memory.store.abatch(batch)
    for kind in KINDS:
        await memory.index(kind).refresh(force=True)
    return {"memories": sum(item.namespace[-1] in KINDS for item in items), "threads": len(threads)}


async def _erase_from_server(user: str, runtime: Runtime[Context]) -> set[str]:
    """Delete crons, and threads with their checkpoints and runs, queued reflections included."""
    client, mine = loopback.client(), {OWNER: user}
    while crons := await client.crons.search(metadata=mine, limit=_PAGE):
        for cron in crons:
            await client.crons.delete(cron["cron_id"])

    # Without authentication nothing makes a client label its threads, but their state names them.
    threads: set[str] = set()
    for offset in count(0, _PAGE):
        page = await client.threads.search(
            metadata=mine if caller(runtime) else None,
            limit=_PAGE,
            offset=offset,
            sort_by="created_at",
        )
        threads |= {thread["thread_id"] for thread in page if _owner(thread) == user}
        if len(page) < _PAGE:
            break
    threads -= {thread_of(runtime)}
    for thread in threads:
        await _delete(thread)
    return threads


def _owner(thread: Thread) -> object:
    values = thread.get("values")
    stated = values.get(OWNER) if isinstance(values, dict) else None
    return (thread["metadata"] or {}).get(OWNER, stated)


async def _delete(thread: str) -> None:
    client = loopback.client()
    with suppress(NotFoundError):
        for status in ("pending", "running"):
            for run in await client.runs.list(thread, status=status, limit=_PAGE):
                with suppress(NotFoundError):
                    await client.runs.cancel(thread, run["run_id"], wait=status == "running")
        await client.threads.delete(thread)


async def _delete_when_done(thread: str) -> None:
    client = loopback.client()
    with suppress(NotFoundError):
        for run in await client.runs.list(thread, status="running"):
            await client.runs.join(thread, run["run_id"])
        await _delete(thread)
