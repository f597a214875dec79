"""Turning a request away, with a reason that holds none of the caller's text."""

from typing import NoReturn

import structlog
from langgraph_sdk import Auth
from starlette.exceptions import HTTPException

_log = structlog.get_logger(__name__)


class _Refusal(Auth.exceptions.HTTPException, HTTPException):
    """It is Starlette's exception too, so that a status such as 503 reaches the client.

    When `authenticate` raises the SDK's, the platform turns any status but 401 and 403 into a 500.
    """


def refuse(status: int, reason: str, retry_after: int | None = None, **fields: str) -> NoReturn:
    _log.warning("request_refused", status=status, reason=reason, **fields)
    headers = {"Retry-After": str(retry_after)} if retry_after else None
    raise _Refusal(status, reason, headers)
