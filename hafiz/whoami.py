"""Tells a client whose token it holds. Only the server knows which claims say so."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hafiz.requests import answering, caller_of
from hafiz_memory.scope import Scope


@answering
async def whoami(request: Request) -> Response:
    caller = await caller_of(request)
    scope = Scope.of(caller.user)
    names = {"user": scope.user, "tenant": scope.tenant, "identity": scope.identity}
    return JSONResponse(names | {"authenticated": not caller.anonymous})


routes = [Route("/whoami", whoami)]
