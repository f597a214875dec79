"""What every route of ours begins with: who is calling, and what they sent.

The platform does not authenticate a project's routes. So they have no rights of their own: each
passes the caller's token on to this same server, whose rules then apply as to any other client.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import wraps
from typing import TypeVar

import httpx
from langgraph_sdk import Auth
from langgraph_sdk.client import LangGraphClient
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from hafiz.client import Connection, Failure, RunFailure, reason_of
from store_config.auth.rules import authenticate
from store_config.identity import ADMIN, GATEWAY, OPEN, OPERATOR, ROLE

Model = TypeVar("Model", bound=BaseModel)
Result = TypeVar("Result")
Endpoint = Callable[[Request], Awaitable[Response]]

UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
"""The headers of a stream, which a proxy must pass on as it comes."""
EXPECTED = (HTTPException, Auth.exceptions.HTTPException, httpx.HTTPError, Failure)
"""The errors that `http_error` can put in words."""

# Routes call the server over a socket, since httpx's in-process transport holds a stream back until
# its end. Connections are not reused, so a request never meets one that the server has closed.
_transport = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))


class Problem(HTTPException):
    """An error with a stable `code`, by which a client can put it in its user's language."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, detail)
        self.code = code


@dataclass(frozen=True)
class Caller(Connection):
    """The connection of whoever sent a request."""

    admin: bool = False
    gateway: bool = False
    """The token may speak for other users, on /v1."""
    operator: bool = False
    has_roles: bool = False


async def caller_of(request: Request, token: str | None = None) -> Caller:
    """Raises a 401 unless the request's token, or the one given in its place, is good."""
    headers = dict(request.headers.raw)
    if token:
        headers[b"authorization"] = f"Bearer {token}".encode()
    user = await authenticate(headers)
    host, port = request.scope["server"]  # The socket's own address, not the Host header
    root = request.scope.get("root_path", "")
    prefix = root.removeprefix(request.scope.get("app_root_path", root))  # `http.mount_prefix`
    url = str(httpx.URL(scheme="http", host=host, port=port, path=prefix))
    http = httpx.AsyncClient(
        base_url=url,
        transport=_transport,
        headers=[each for each in headers.items() if each[0] == b"authorization"],
        timeout=httpx.Timeout(60, read=None),
    )
    rights = user["permissions"]
    return Caller(
        LangGraphClient(http),
        url,
        user["identity"],
        admin=ADMIN in rights,
        gateway=GATEWAY in rights,
        operator=OPERATOR in rights,
        has_roles=any(each.startswith(ROLE) for each in rights),
        anonymous=OPEN in rights,
    )


async def parsed(request: Request, model: type[Model]) -> Model:
    """The request's JSON, or a 400 that names its first fault. Middleware has limited its size."""
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "The request"
        raise HTTPException(400, f"{place}: {fault['msg']}.") from None


async def while_connected(request: Request, work: Awaitable[Result]) -> Result:
    """Await `work`, and cancel it if the client leaves. The request's body must have been read."""
    working, left = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise HTTPException(499, "The client has left.")
        return working.result()
    finally:
        working.cancel()
        left.cancel()


def http_error(error: Exception) -> HTTPException:
    """The status and words with which to pass on one of `EXPECTED`."""
    match error:
        case HTTPException():
            return error
        case Auth.exceptions.HTTPException():
            return HTTPException(error.status_code, error.detail, error.headers)
        case httpx.HTTPStatusError(response=response):
            wait = response.headers.get("retry-after")
            headers = {"Retry-After": wait} if wait else None
            return HTTPException(response.status_code, reason_of(error), headers)
        case httpx.HTTPError():
            return HTTPException(503, "The server is not answering. Try again.")
        case RunFailure():
            return Problem(400 if error.refused else 502, error.kind, str(error))
    return HTTPException(400, str(error))


def described(error: HTTPException) -> dict[str, str]:
    """The platform's own shape of an error, and the code if it has one."""
    return {"detail": error.detail} | ({"code": error.code} if isinstance(error, Problem) else {})


def answering(endpoint: Endpoint, shape: Callable[[HTTPException], object] = described) -> Endpoint:
    """Answer an endpoint's errors as JSON."""

    @wraps(endpoint, assigned=["__name__"])  # Starlette would read a docstring as OpenAPI
    async def respond(request: Request) -> Response:
        try:
            return await endpoint(request)
        except EXPECTED as cause:
            error = http_error(cause)
            return JSONResponse(shape(error), error.status_code, error.headers)

    return respond
