"""How graph code calls its own server: to queue a background run, or to delete threads."""

import asyncio
import contextvars
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

from langgraph_sdk import get_client
from langgraph_sdk.client import LangGraphClient

T = TypeVar("T")


@cache
def client() -> LangGraphClient:
    """An in-process client. Inside a run it acts as that run's caller, with their rights."""
    return get_client(api_key=None)


async def as_server(call: Coroutine[Any, Any, T]) -> T:
    """Make one call with no user, and so past every rule. The caller must check rights itself."""
    return await asyncio.create_task(call, context=contextvars.Context())
