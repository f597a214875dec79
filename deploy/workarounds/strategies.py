"""Honour `multitask_strategy` and `after_seconds` when a run is created. Aegra ignores both."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from importlib import import_module
from typing import Any

from aegra_api.core.orm import Run
from aegra_api.models import RunCreate, User
from fastapi import HTTPException
from sqlalchemy import event, select
from sqlalchemy.ext.asyncio import AsyncSession

from deploy.workarounds import wrap

_YEAR = 365 * 24 * 3600


def apply() -> None:
    # The request model drops `after_seconds`. It must change before the routes are built from it.
    RunCreate.model_config["extra"] = "allow"
    RunCreate.model_rebuild(force=True)
    wrap(import_module("aegra_api.api.runs"), "_prepare_run", _prepare)


async def _prepare(
    stock: Callable[..., Awaitable[Any]],
    session: AsyncSession,
    thread_id: str,
    request: RunCreate,
    user: User,
    **options: Any,
) -> Any:
    """This comes after Aegra has checked that the thread is the caller's."""
    from aegra_api.api.runs import _request_run_interruption

    delay = getattr(request, "after_seconds", None) or 0
    if not isinstance(delay, int | float) or not 0 <= delay <= _YEAR:
        raise HTTPException(422, "after_seconds must be a number of seconds, up to a year's")

    if request.multitask_strategy in ("reject", "interrupt", "rollback"):
        active = select(Run).where(
            Run.thread_id == thread_id, Run.status.in_(["pending", "running"])
        )
        for run in (await session.scalars(active)).all():
            if request.multitask_strategy == "reject":
                raise HTTPException(409, "The thread is busy with another run")
            await _request_run_interruption(session, run, "cancel")

    @event.listens_for(session.sync_session, "transient_to_pending")
    def postpone(_: object, row: object) -> None:
        """As on the platform, a delayed run is one that is created in the future."""
        if isinstance(row, Run):
            row.created_at += timedelta(seconds=delay)

    return await stock(session, thread_id, request, user, **options)
