"""How much one user may store through the API. Admins have no quota."""

import json
from collections.abc import Awaitable, Callable
from datetime import UTC, date, datetime
from typing import Any

from cachetools import TTLCache
from langgraph_sdk.errors import APIStatusError

from store_config import loopback
from store_config.actions import intent_of
from store_config.auth.refusal import refuse
from store_config.identity import OWNER
from store_config.namespaces import user_namespace
from store_config.settings import settings

MAX_ASSISTANTS = MAX_CRONS = 100

_DAY = 24 * 3600
_ITEM_OVERHEAD = 200

_sent: TTLCache[tuple[str, date], int] = TTLCache(maxsize=10_000, ttl=_DAY)
# Counting is slow, so a user's room is counted once and then counted down, until it seems used up.
_room: TTLCache[tuple[str, str], int] = TTLCache(maxsize=40_000, ttl=_DAY)
_just_refused: TTLCache[tuple[str, str], bool] = TTLCache(maxsize=10_000, ttl=2)


def count_sent(user: str, size: int) -> None:
    """Note bytes that the user has sent. This is what bounds the growth of a single thread."""
    today = user, datetime.now(UTC).date()
    _sent[today] = _sent.get(today, 0) + size


async def check(user: str, resource: str, action: str, value: dict[str, Any]) -> None:
    """Refuse a write that would pass a limit. Reading, cancelling and deleting always work."""
    config = settings()
    if action not in ("create", "create_run", "update", "put") or _stores_nothing(value):
        return
    run = value.get("kwargs") or {}
    if "cron_id" in run.get("config", {}).get("configurable", {}):  # No request brought this input.
        count_sent(user, _size(run["input"]))
    if _sent.get((user, datetime.now(UTC).date()), 0) > config.max_mb_per_day * 10**6:
        limit = f"{config.max_mb_per_day} MB today (HAFIZ_MAX_MB_PER_DAY)"
        refuse(413, f"You have sent {limit}. Try again after midnight, UTC", user=user)
    if action == "put":
        size = _size(value["namespace"], value["key"], value["value"])
        if not await _take(user, resource, size, _room_in_store):
            limit = f"{config.max_store_mb} MB (HAFIZ_MAX_STORE_MB)"
            refuse(413, f"Your part of the store is limited to {limit}. Delete some", user=user)
    elif action == "create" or _may_make_thread(value):
        if await _take(user, resource, 1, _room_for_rows) or await _has_thread(user, value):
            return
        setting = " (HAFIZ_MAX_THREADS)" * (resource == "threads")
        limit = f"{_most(resource):,} {resource}{setting}"
        refuse(413, f"You have reached the limit of {limit}. Delete some", user=user)


def _stores_nothing(value: dict[str, Any]) -> bool:
    """Some requests look like writes: cancelling a run, and reading or deleting memories."""
    if value.get("action") in ("interrupt", "rollback"):
        return True
    if "kwargs" in value and _may_make_thread(value):
        return False
    given = (value.get("kwargs") or value).get("input")
    return intent_of(given) != "write" and _size(given) < 10_000


def _may_make_thread(run: dict[str, Any]) -> bool:
    if "if_not_exists" not in run or run.get("kwargs", {}).get("temporary"):
        return False
    return run["if_not_exists"] == "create" or not run["thread_id"]


async def _has_thread(user: str, value: dict[str, Any]) -> bool:
    """Whether it exists already. Clients ask at every turn to create a thread unless it does."""
    if not value.get("thread_id") or "payload" in value:  # A new cron also names a thread.
        return False
    try:
        thread = await loopback.as_server(loopback.client().threads.get(str(value["thread_id"])))
    except APIStatusError:
        return False
    return (thread["metadata"] or {}).get(OWNER) == user


async def _take(
    user: str, resource: str, amount: int, measure: Callable[[str, str], Awaitable[int]]
) -> bool:
    key = user, resource
    if _room.get(key, 0) < amount and key not in _just_refused:
        _room[key] = await measure(user, resource)
        if _room[key] < amount:
            _just_refused[key] = True
    if _room.get(key, 0) < amount:
        return False
    _room[key] -= amount
    return True


def _most(resource: str) -> int:
    limits = {"threads": settings().max_threads, "assistants": MAX_ASSISTANTS, "crons": MAX_CRONS}
    return limits[resource]


async def _room_for_rows(user: str, resource: str) -> int:
    """A lower bound on how many more the user may have.

    Not every server can count rows, so this looks whether there is one at a given offset.
    """
    search, most = getattr(loopback.client(), resource).search, _most(resource)
    for offset in (most // 2, most - 1):
        if not await loopback.as_server(search(metadata={OWNER: user}, offset=offset, limit=1)):
            return most - offset
    return 0


async def _room_in_store(user: str, resource: str) -> int:
    """In bytes. Memories lie in the same namespace, so they count too."""
    room, offset, limit = settings().max_store_mb * 10**6, 0, 200
    while room > 0:
        search = loopback.client().store.search_items
        try:
            page = await loopback.as_server(
                search(user_namespace(user), limit=limit, offset=offset)
            )
        except APIStatusError:  # A hosted store caps the size of a reply.
            if limit == 1:
                raise
            limit = max(1, limit // 8)
            continue
        room -= sum(_size(item["namespace"], item["key"], item["value"]) for item in page["items"])
        if len(page["items"]) < limit:
            break
        offset += limit
    return room


def _size(*parts: object) -> int:
    return len(json.dumps(parts, ensure_ascii=False).encode(errors="replace")) + _ITEM_OVERHEAD
