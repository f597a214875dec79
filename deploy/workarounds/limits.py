"""Hold every run to the limits of store_config/auth, and let a refusal keep its status and headers.

Aegra starts a cron's runs without asking the rules, and asks them too early to name the run.
"""

from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from aegra_api.models import RunCreate, User
from fastapi import FastAPI, HTTPException, Request, Response
from langgraph_sdk import Auth

from deploy.workarounds import wrap
from store_config import loopback
from store_config.auth import blocking, limits, sizes
from store_config.identity import OPEN

_STARTERS = (
    "api.runs",
    "api.crons",
    "services.cron_scheduler",
    "services.event_streaming.commands",
)


def apply() -> None:
    """This imports Aegra's app, so it comes last."""
    app: FastAPI = import_module("aegra_api.main").app
    for name in _STARTERS:
        wrap(import_module(f"aegra_api.{name}"), "_prepare_run", _admitted)
    stock = app.exception_handlers[HTTPException]

    async def answer(request: Request, error: Any) -> Response:
        refusal = _refusal_behind(error) or error
        response: Response = await stock(request, refusal)  # type: ignore[misc]
        response.headers.update(refusal.headers or {})
        return response

    app.add_exception_handler(HTTPException, answer)


def _refusal_behind(error: BaseException | None) -> Any:
    """Aegra makes a 401 of whatever `authenticate` raises."""
    while error and not isinstance(error, Auth.exceptions.HTTPException):
        error = error.__cause__
    return error


async def _admitted(
    stock: Callable[..., Awaitable[Any]],
    session: Any,
    thread_id: str,
    request: RunCreate,
    user: User,
    **options: Any,
) -> Any:
    if OPEN in user.permissions or loopback.from_graph.get():
        return await stock(session, thread_id, request, user, **options)
    try:
        await blocking.check(user.identity)
        sizes.check(dict(request), user.permissions)
        place = await limits.admit(user.identity, user.permissions)
    except Auth.exceptions.HTTPException as refusal:
        raise HTTPException(refusal.status_code, refusal.detail) from refusal
    prepared = await stock(session, thread_id, request, user, **options)
    place.run, place.thread = prepared[0], thread_id
    return prepared
