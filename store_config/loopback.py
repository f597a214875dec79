"""How graph code calls its own server: to queue a background run, or to delete threads."""

import asyncio
import contextvars
import sys
from collections.abc import Coroutine
from functools import cache
from itertools import count
from typing import Any, TypeVar

from langchain_core.runnables import ensure_config
from langgraph_sdk import get_client
from langgraph_sdk.client import LangGraphClient

from store_config.identity import OWNER

T = TypeVar("T")

_PAGE = 1_000

from_graph = contextvars.ContextVar("from_graph", default=False)
"""Whether the request being served was made by graph code, which no client can claim."""


class NoServer(RuntimeError):
    """This process runs graphs but not the server's API, as `langgraph_api.runner` does."""


@cache
def client() -> LangGraphClient:
    """An in-process client. Inside a run it acts as that run's caller, with their rights."""
    if not has_server():  # The SDK would import the app, but nothing would start it.
        raise NoServer(
            "Reflection, erasure and required reviews call the server's API, which this worker "
            "does not load. Run them on the standard queue worker, not on langgraph_api.runner."
        )
    sdk = get_client(api_key=None)
    sdk.http.client.event_hooks["request"].append(_note_origin)
    return sdk


async def _note_origin(request: object) -> None:
    from_graph.set("thread_id" in ensure_config()["configurable"])


def has_server() -> bool:
    """Whether this process is a server, so that there is something to call."""
    return "langgraph_api.server" in sys.modules or "aegra_api.main" in sys.modules


async def as_server(call: Coroutine[Any, Any, T]) -> T:
    """Make one call with no user, and so past every rule. The caller must check rights itself."""
    return await asyncio.create_task(call, context=contextvars.Context())


async def owners() -> set[str]:
    """The identity of everyone who has a thread, an assistant or a cron. It reads every row."""
    found: set[str] = set()
    rows: Any
    for rows in (client().threads, client().assistants, client().crons):
        for offset in count(0, _PAGE):
            order = {"sort_by": "created_at", "sort_order": "asc"}
            search = rows.search(select=["metadata"], limit=_PAGE, offset=offset, **order)
            page = await as_server(search)
            found |= {str(owner) for row in page if (owner := (row["metadata"] or {}).get(OWNER))}
            if len(page) < _PAGE:
                break
    return found
