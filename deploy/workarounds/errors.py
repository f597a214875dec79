"""Tell a streaming client why its run was refused. Aegra says only "execution failed"."""

import sys
from collections.abc import Awaitable, Callable

from aegra_api.services.streaming_service import streaming_service

from deploy.workarounds import wrap


def apply() -> None:
    wrap(streaming_service, "signal_run_error", _with_its_cause)


async def _with_its_cause(
    stock: Callable[..., Awaitable[None]], run_id: str, message: str, *kind: str
) -> None:
    """Aegra calls this while it handles the error. `runs.wait` already returns the same text."""
    error = sys.exception()
    await stock(
        run_id, str(error) if isinstance(error, ValueError | RuntimeError) else message, *kind
    )
