"""Erasing a user's threads, runs and the like. It comes before their memory, which runs add to."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore, PutOp
from langgraph_sdk.errors import NotFoundError

from agent.access import caller, on_server, store_of, thread_of
from hafiz.decisions.ledger import erase_decider
from hafiz_memory.store import read_all
from store_config import loopback
from store_config.identity import DEFAULT_USER, OWNER
from store_config.namespaces import REVIEWS, shared_namespace

Row = Mapping[str, Any]

_PAGE = 100
_PASSES = 3
_pending: set[asyncio.Task[None]] = set()


async def erase_from_server(
    user: str, runtime: Runtime[Any], *, used_thread: bool
) -> dict[str, int]:
    """Delete the user's crons, threads, runs, assistants and review tickets, and count them.

    With `used_thread`, this run's own thread holds earlier results. It goes once the run ends.
    """
    counts = {"threads": 0}
    if on_server(runtime):
        erasing = _delete_rows(user, runtime, used_thread)
        is_own = caller(runtime) in (None, user)
        counts = await (erasing if is_own else loopback.as_server(erasing))  # for an admin
    counts["reviews"] = await _delete_tickets(store_of(runtime), user)
    counts["decisions"] = await erase_decider(store_of(runtime), user)
    return {kind: count for kind, count in counts.items() if count or kind == "threads"}


async def threads_of(user: str, runtime: Runtime[Any]) -> list[str]:
    """The ids of the user's threads, oldest first."""
    mine, search = {OWNER: user} if caller(runtime) else None, loopback.client().threads.search
    rows = await every(search, metadata=mine, sort_by="created_at", sort_order="asc")
    return [row["thread_id"] for row in rows if await _owns(user, row)]


async def _delete_rows(user: str, runtime: Runtime[Any], used_thread: bool) -> dict[str, int]:
    client, own_thread = loopback.client(), str(thread_of(runtime))
    # Without authentication nothing is stamped with its owner, so everything has to be looked at.
    mine = {OWNER: user} if caller(runtime) else None

    crons = await every(client.crons.search, metadata=mine)
    crons = [cron for cron in crons if mine or _user_of_run(cron, cron["payload"]) == user]
    for cron in crons:
        await client.crons.delete(cron["cron_id"])

    threads: set[str] = set()
    for _ in range(_PASSES):  # A turn that ends meanwhile queues its reflection, in a new thread.
        if not (found := set(await threads_of(user, runtime)) - {own_thread}):
            break
        for thread in found:
            await delete_thread(thread)
        threads |= found

    rows = await every(client.assistants.search, metadata=mine)
    assistants = {row["assistant_id"] for row in rows if _is_personal(user, row)}
    # Deleting an assistant cancels its runs, so the one that is running this has to wait.
    running = assistants & {runtime.server_info.assistant_id if runtime.server_info else None}
    for assistant in assistants - running:
        await client.assistants.delete(assistant)
    if used_thread or running:
        task = asyncio.create_task(_delete_when_done(own_thread, used_thread, running))
        _pending.add(task)
        task.add_done_callback(_pending.discard)
    return {"threads": len(threads), "crons": len(crons), "assistants": len(assistants)}


async def _owns(user: str, thread: Row) -> bool:
    """Until a turn has finished, a thread has no state, and only its runs name the user."""
    values = thread.get("values")
    owners = {
        str(each[OWNER])
        for each in (thread["metadata"], values)
        if isinstance(each, dict) and each.get(OWNER)
    }
    if not owners:
        with suppress(NotFoundError):
            runs = await every(loopback.client().runs.list, thread_id=thread["thread_id"])
            owners = {_user_of_run(run, run.get("kwargs") or {}) for run in runs}
            # A run that names nobody belongs to whoever the others name.
            owners = owners - {DEFAULT_USER} or owners
    return user in owners


def _user_of_run(row: Row, options: Row) -> str:
    return _named_user(row, options) or DEFAULT_USER


def _is_personal(user: str, assistant: Row) -> bool:
    """A shared one is the team's, and so is a graph's default one, whoever has edited it."""
    metadata = assistant["metadata"] or {}
    is_shared = metadata.get("shared") or metadata.get("created_by") == "system"
    return not is_shared and _named_user(assistant, assistant) == user


def _named_user(row: Row, options: Row) -> str | None:
    configured = (options.get("config") or {}).get("configurable") or {}
    context = options.get("context") or configured
    named = (row.get("metadata") or {}).get(OWNER) or context.get("user_id")
    return str(named) if named else None


async def every(search: Callable[..., Awaitable[Any]], **query: Any) -> list[Row]:
    rows: list[Row] = []
    while True:
        rows += (page := await search(**query, limit=_PAGE, offset=len(rows)))
        if len(page) < _PAGE:
            return rows


async def delete_thread(thread: str) -> None:
    """Delete it with its checkpoints and runs, once those have been cancelled and have stopped."""
    client = loopback.client()
    with suppress(NotFoundError):
        for status in ("pending", "running"):
            for run in await client.runs.list(thread, status=status, limit=_PAGE):
                with suppress(NotFoundError):
                    await client.runs.cancel(thread, run["run_id"], wait=status == "running")
        await client.threads.delete(thread)


async def _delete_when_done(thread: str, with_thread: bool, assistants: set[str]) -> None:
    client = loopback.client()
    with suppress(NotFoundError):
        for run in await client.runs.list(thread, status="running"):
            await client.runs.join(thread, run["run_id"])
    if with_thread:
        await delete_thread(thread)
    for assistant in assistants:
        await client.assistants.delete(assistant)


async def _delete_tickets(store: BaseStore, user: str) -> int:
    deleted = 0
    while tickets := await read_all(store, shared_namespace(user, *REVIEWS), user=user):
        await store.abatch([PutOp(ticket.namespace, ticket.key, None) for ticket in tickets])
        deleted += len(tickets)
    return deleted
