"""Keeping a deleted record from being written back by a process that had read it.

The store has no compare-and-swap. So a process takes a lease before it reads what it will write
again, and ends the lease once it has written. Whoever deletes then deletes twice: at once, and
again when the leases of that moment have ended. A lease blocks nobody else, and that of a killed
process expires.
"""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from langgraph.store.base import Item, PutOp

from . import store as io
from .blocking import sleep
from .holdings import Holdings
from .records import clock

_LASTS = 60_000_000  # microseconds
_POLL_SECONDS = 0.05

Work = Literal["change", "forget"]


@asynccontextmanager
async def held(memory: Holdings, work: Work = "change") -> AsyncIterator[None]:
    """Read within this block whatever is written within it."""
    at, key = memory.scope.team("leases"), uuid.uuid4().hex
    lease = {"user": memory.scope.user, "work": work, "until": clock() + _LASTS}
    try:
        await io.send(memory.store, [PutOp(at, key, lease, index=False)])
        yield
    finally:
        await io.send(memory.store, [PutOp(at, key, None)])


async def is_changing(memory: Holdings) -> bool:
    """Whether something other than a forget has a lease on this user's memory."""
    leases = (item.value for item in await _live(memory))
    return any(each["user"] == memory.scope.user and each["work"] == "change" for each in leases)


async def wait(memory: Holdings, *, whole_tenant: bool = False) -> None:
    """Return when the leases that are now held on this user's memory, or anyone's, have ended."""
    user = memory.scope.user
    waiting = {
        item.key for item in await _live(memory) if whole_tenant or item.value["user"] == user
    }
    while waiting:
        await sleep(_POLL_SECONDS)
        waiting &= {item.key for item in await _live(memory)}


async def _live(memory: Holdings) -> list[Item]:
    """The tenant's leases. Those that have expired are deleted."""
    items, now = await io.read_small(memory.store, memory.scope.team("leases")), clock()
    expired = [item for item in items if item.value["until"] < now]
    await io.write(memory.store, [PutOp(item.namespace, item.key, None) for item in expired])
    return [item for item in items if item.value["until"] >= now]
