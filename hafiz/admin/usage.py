"""Counting the tokens of every model call in this process, whichever graph makes it.

The counts lie in the user's private namespace: erasing the user deletes them, but the REST
store does not reach there, so nobody can change their own.
"""

import asyncio
import uuid
from collections import defaultdict
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook
from langgraph.config import get_config
from langgraph.runtime import Runtime, get_runtime
from langgraph.store.base import BaseStore

from hafiz.providers.structured import INVALID_ANSWER, form_tag
from hafiz.turns import STREAM_USAGE
from store_config.identity import DEFAULT_USER, OPEN, OWNER
from store_config.namespaces import private_namespace

COUNTS = ("calls", "input_tokens", "cached_tokens", "output_tokens", "failed_calls")
"""`cached_tokens` are those of the input that the provider read from its cache. `failed_calls`
ended in an error, or in an answer that was not the JSON asked for."""

PURPOSES = {
    "Confirmation": "confirmation",
    "Repeats": "forgetting",
    "Reflection": "reflection",
    "Impersonal": "reflection",
    "Summary": "summaries",
}
"""By the name in a call's `form:` tag. Every other call serves a reply."""


class _Ledger:
    """One event loop's own records, one for each user, day and purpose.

    The store cannot add to a number atomically, so no two loops or processes share a record.
    """

    def __init__(self) -> None:
        self.name = uuid.uuid4().hex
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def add(self, store: BaseStore, user: str, purpose: str, counts: dict[str, int]) -> None:
        day = datetime.now(UTC).date().isoformat()
        namespace, key = private_namespace(user, "usage"), f"{day}-{purpose}-{self.name}"
        async with self.locks[user]:
            earlier = await store.aget(namespace, key)
            total = {n: counts.get(n, 0) + (earlier.value[n] if earlier else 0) for n in COUNTS}
            about = {"kind": "usage", "day": day, "purpose": purpose}
            await store.aput(namespace, key, about | total, index=False)


_ledgers: WeakKeyDictionary[asyncio.AbstractEventLoop, _Ledger] = WeakKeyDictionary()


class Meter(AsyncCallbackHandler):
    """langchain logs a callback's errors and goes on, so counting never costs a user a reply."""

    run_inline = ignore_chain = True  # It needs no task of its own, and no event but a model's

    async def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """Without this, langchain would flatten every prompt to text for `on_llm_start`."""

    async def on_llm_end(
        self, response: LLMResult, *, tags: list[str] | None = None, **kwargs: Any
    ) -> None:
        message = getattr(response.generations[0][0], "message", None)
        if not (usage := getattr(message, "usage_metadata", None)):
            return  # as from the offline model, which costs nothing
        details = usage.get("input_token_details", {})  # OpenAI's tiers prefix the name.
        cached = sum(n or 0 for name, n in details.items() if name.endswith("cache_read"))
        counts = {"calls": 1, "cached_tokens": cached}
        await _count(counts | {n: usage[n] for n in ("input_tokens", "output_tokens")}, tags or [])

    async def on_llm_error(
        self, error: BaseException, *, tags: list[str] | None = None, **kwargs: Any
    ) -> None:
        if isinstance(error, Exception):  # A run that its user stops has not failed.
            await _count({"failed_calls": 1}, tags or [])

    async def on_custom_event(self, name: str, data: Any, **kwargs: Any) -> None:
        if name == INVALID_ANSWER:
            await _count({"failed_calls": 1}, data["tags"])


async def _count(counts: dict[str, int], tags: list[str]) -> None:
    try:
        runtime: Runtime[Any] = get_runtime()
    except RuntimeError:  # The call was made outside any graph, so it is no user's.
        return
    if STREAM_USAGE in tags and "calls" in counts:
        runtime.stream_writer({"usage": counts})
    if runtime.store is not None and runtime.server_info:
        purpose = next((p for form, p in PURPOSES.items() if form_tag(form) in tags), "replies")
        ledger = _ledgers.setdefault(asyncio.get_running_loop(), _Ledger())
        await ledger.add(runtime.store, _user(runtime), purpose, counts)


def _user(runtime: Runtime[Any]) -> str:
    """The token's user. Only a run without one is taken at its context's word."""
    user = runtime.server_info.user if runtime.server_info else None
    if user is not None and OPEN not in getattr(user, "permissions", ()):
        return user.identity
    named = getattr(runtime.context, "user_id", None) or get_config()["metadata"].get(OWNER)
    return str(named or DEFAULT_USER)


# As the variable's default, the one stateless meter is attached to every call in every task.
_meter = Meter()
register_configure_hook(ContextVar("hafiz_meter", default=_meter), inheritable=False)
