"""Give graph code the in-process client that the platform has and Aegra lacks.

Inside a run it acts as that run's caller, and outside one as the server. But Aegra shows a thread
only to its maker, so the server's requests are made as that user, marked OPEN to pass the rules.
Nothing from the network can take this path: the user is in the ASGI scope, not in a header.
"""

import json
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import httpx
from aegra_api.core.auth_ctx import get_auth_ctx
from aegra_api.core.auth_deps import _AUTH_RESULT_SCOPE_KEY
from aegra_api.core.orm import Assistant, Cron, Thread, _get_session_maker
from aegra_api.models import User
from aegra_api.models.run_job import RunJob
from aegra_api.services import run_executor
from langgraph_sdk.client import LangGraphClient
from sqlalchemy import select, union
from starlette.types import Receive, Scope, Send

from deploy.workarounds import wrap
from store_config import loopback
from store_config.identity import OPEN, OWNER


def apply() -> None:
    http = httpx.AsyncClient(transport=httpx.MockTransport(_in_process), base_url="http://loopback")
    wrap(loopback, "get_client", lambda stock, **options: LangGraphClient(http))
    wrap(run_executor, "_build_run_config", _with_server_info)
    wrap(loopback, "owners", _owners)


async def _in_process(request: httpx.Request) -> httpx.Response:
    calling = get_auth_ctx()
    user = calling.user if calling else await _as_server(request)
    if request.url.path == "/runs/crons/search":
        # Aegra drops the owner that the rules stamp on a cron, but shows a user only their own.
        search = json.loads(request.content)
        if (search.get("metadata") or {}).get(OWNER) == user.identity:
            del search["metadata"][OWNER]
        request = httpx.Request("POST", request.url, json=search)

    async def as_user(scope: Scope, receive: Receive, send: Send) -> None:
        scope.update({"user": user, _AUTH_RESULT_SCOPE_KEY: user})
        await import_module("aegra_api.main").app(scope, receive, send)

    return await httpx.ASGITransport(as_user).handle_async_request(request)


async def _owners(stock: object) -> set[str]:
    """No search of Aegra's reaches across users, so its tables are asked."""
    query = union(select(Thread.user_id), select(Assistant.user_id), select(Cron.user_id))
    async with _get_session_maker()() as session:
        return set(await session.scalars(query)) - {"system"}


async def _as_server(request: httpx.Request) -> User:
    """The owner that a search names, or of what the path names. Otherwise nobody."""
    owner = ""
    if request.url.path.endswith("/search"):
        owner = (json.loads(request.content).get("metadata") or {}).get(OWNER, "")
    elif named := re.match(r"/(threads|runs/crons|assistants)/([^/]+)", request.url.path):
        async with _get_session_maker()() as session:
            table = {"threads": Thread, "runs/crons": Cron, "assistants": Assistant}[named[1]]
            row: Any = await session.get(table, named[2])
        owner = row.user_id if row else ""
    return User(identity=owner, permissions=[OPEN])


def _with_server_info(stock: Callable[[RunJob], dict[str, Any]], job: RunJob) -> dict[str, Any]:
    """As on the platform, `server_info` names the graph, and a run of the server's has no user."""
    config = stock(job)
    config["configurable"]["graph_id"] = job.identity.graph_id
    if OPEN in job.user.permissions:
        del config["configurable"]["langgraph_auth_user"]
    return config
