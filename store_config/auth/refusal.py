"""Turning a request away, with a reason that holds none of the caller's text."""

from typing import NoReturn

import structlog
from langgraph_sdk import Auth
from starlette.exceptions import HTTPException

_log = structlog.get_logger(__name__)


class _Refusal(Auth.exceptions.HTTPException, HTTPException):
    """Both kinds: from `authenticate`, the platform makes a 500 of the first but 401 and 403."""


def refuse(status: int, reason: str, retry_after: int | None = None, **fields: str) -> NoReturn:
    _log.warning("request_refused", status=status, reason=reason, **fields)
    headers = {"Retry-After": str(retry_after)} if retry_after else None
    raise _Refusal(status, reason, headers)
