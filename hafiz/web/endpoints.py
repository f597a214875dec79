"""What the page's endpoints have in common."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from hafiz.requests import Caller, Endpoint, answering, caller_of


def endpoint(handler: Callable[[Request, Caller], Awaitable[Any]]) -> Endpoint:
    """Give a handler its caller, and send what it returns as JSON."""

    @answering
    @wraps(handler)
    async def respond(request: Request) -> Response:
        caller = await caller_of(request)
        if caller.anonymous and (user := request.query_params.get("user", "").strip()):
            caller = replace(caller, user=user)
        result = await handler(request, caller)
        if isinstance(result, Response):
            return result
        return JSONResponse(result, headers={"Cache-Control": "no-store"})

    return respond


def path_id(request: Request, name: str) -> str:
    return str(request.path_params[name])
