"""Shutting a user out, whatever token they still hold. `hafiz users block` writes the list."""

import time

from cachetools import TTLCache
from langgraph_sdk.errors import NotFoundError

from hafiz_memory.scope import Scope
from store_config import loopback
from store_config.auth.refusal import refuse
from store_config.identity import BLOCKED

_SECONDS = 5
"""How long a process caches whether a user is blocked, unless it made the change itself."""

_known: TTLCache[str, bool] = TTLCache(maxsize=10_000, ttl=_SECONDS)
_changing_until = 0.0


async def check(user: str) -> None:
    if not loopback.has_server():
        return
    blocked = _known.get(user)
    if blocked is None:
        blocked = await _look_up(user)
        if time.monotonic() > _changing_until:
            _known[user] = blocked
    if blocked:
        refuse(403, "This user is blocked. Ask an admin", user=user)


def expect_change() -> None:
    """Stop caching for a while. The rules call this just before the list is written."""
    global _changing_until
    _changing_until = time.monotonic() + _SECONDS
    _known.clear()


async def _look_up(user: str) -> bool:
    """Through the API, which is the same on every server. A missing item is null, or a 404."""
    scope, store = Scope.of(user), loopback.client().store
    try:
        return bool(await loopback.as_server(store.get_item(scope.shared(*BLOCKED), scope.user)))
    except NotFoundError:
        return False
