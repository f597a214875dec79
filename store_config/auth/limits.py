"""How many runs one user may start, have waiting and have at work. Each process counts its own."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache
from langgraph_sdk.errors import NotFoundError

from store_config import loopback
from store_config.auth.refusal import refuse
from store_config.identity import ADMIN, DEFAULT_USER, OPEN
from store_config.settings import settings

RUN = "queued_run"
"""The metadata key by which a run that was given no thread is found again."""

_Run = Mapping[str, Any]

_STORED_WITHIN_SECONDS = 1
_RETRY_SECONDS = 2


@dataclass(eq=False)
class Place:
    """A run's place in its user's queue. The caller of `admit` fills in which run it is."""

    taken: float
    run: str | None = None
    thread: str | None = None


@dataclass
class _Account:
    starts: deque[float] = field(default_factory=deque)
    places: list[Place] = field(default_factory=list)
    full_until: float = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


_accounts: TTLCache[str, _Account] = TTLCache(maxsize=10_000, ttl=24 * 3600)
# The last users to have a run. Two are enough to tell whether anyone else is active.
_recent: TTLCache[str | None, bool] = TTLCache(maxsize=2, ttl=10)


def user_of(configurable: Mapping[str, Any]) -> str | None:
    """Whom a run counts against. On the open server, the user that it names, if any."""
    if OPEN not in (configurable.get("langgraph_auth_permissions") or ()):
        return configurable.get("langgraph_auth_user_id")
    named = configurable.get("user_id")
    return str(named) if named and named != DEFAULT_USER else None


async def admit(user: str, permissions: Sequence[str]) -> Place:
    """A place for one more run, or a 429. Admins evaluate and ingest, so they have no rate."""
    account = _accounts[user] = _accounts.get(user) or _Account()
    async with account.lock:
        now = time.monotonic()
        while account.starts and account.starts[0] <= now - 60:
            account.starts.popleft()
        if len(account.starts) >= (limit := settings().max_runs_per_minute):
            wait = math.ceil(account.starts[0] + 60 - now)
            reason = f"You have started {limit} runs in a minute (HAFIZ_MAX_RUNS_PER_MINUTE)"
            refuse(429, f"{reason}. Try again in {wait} s", wait, user=user)
        limit = settings().max_queued_runs
        if len(account.places) >= limit and not await _free_one(account):
            reason = f"You have {limit} runs waiting (HAFIZ_MAX_QUEUED_RUNS)"
            refuse(429, f"{reason}. Let some finish, or cancel them", _RETRY_SECONDS, user=user)
        account.places.append(place := Place(taken=time.monotonic()))
        if ADMIN not in permissions:
            account.starts.append(place.taken)
        return place


async def _free_one(account: _Account) -> bool:
    """Free the place of a run that has ended, if there is one.

    Nothing tells us when a run ends, so this asks the server. In a flood it asks only now and then.
    """
    if time.monotonic() < account.full_until:
        return False
    for place in account.places:
        if time.monotonic() - place.taken > _STORED_WITHIN_SECONDS and await _is_over(place):
            account.places.remove(place)
            return True
    account.full_until = time.monotonic() + _RETRY_SECONDS
    return False


async def _is_over(place: Place) -> bool:
    client = loopback.client()
    if not place.run:  # It was never created.
        return True
    if not place.thread:
        busy = client.threads.count(metadata={RUN: place.run}, status="busy")
        return not await loopback.as_server(busy)
    try:
        run = await loopback.as_server(client.runs.get(str(place.thread), place.run))
    except NotFoundError:
        return True
    return run["status"] not in ("pending", "running")


def may_start(run: _Run, running: Iterable[_Run], due: Iterable[_Run]) -> bool:
    """Whether the queue of `hafiz serve` may start this run now.

    A user gets a few workers. One with a backlog gets just one while anyone else is active.
    """
    at_work = [_user_of_run(each) for each in running]
    user, share = _user_of_run(run), settings().max_running_runs
    _recent.update(dict.fromkeys([*at_work, user], True))
    if not user or user not in at_work:
        return True
    if at_work.count(user) >= share:
        return False
    waiting = [_user_of_run(each) for each in due if each["status"] == "pending"]
    return waiting.count(user) <= share or {*waiting, *at_work, *_recent} == {user}


def _user_of_run(run: _Run) -> str | None:
    return user_of(run["kwargs"]["config"]["configurable"])
