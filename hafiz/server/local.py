"""What both local servers get, `langgraph dev` and `hafiz serve`. No deployment imports this.

They listen where any web page that their user visits can reach them, often without a secret.
"""

import os
import sys
from functools import cache, partial
from ipaddress import ip_address
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph_api import config as server_config
from langgraph_api import serde
from langgraph_api.auth.custom import StudioNoopAuthBackend
from langgraph_api.auth.middleware import auth_middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from hafiz.server import results
from store_config.settings import settings

ORIGINS = [
    *(f"https://{region}smith.langchain.com" for region in ("", "eu.", "apac.", "aws.")),  # Studio
    "https://agentchat.vercel.app",
    "http://localhost:3000",
    "http://127.0.0.1:3000",
]
"""The pages that may call, beside the server's own, unless CORS_ALLOW_ORIGINS names others."""


@cache
def apply() -> None:
    """Call this while the platform imports `http.app`, which is before it builds its middleware."""
    wrappers = []
    if "HAFIZ_HTTP_APP" not in os.environ:  # `hafiz serve` has SQLite.
        from hafiz.server import pickles

        wrappers = pickles.apply()
    results.apply()
    serde._sanitise = partial(_into_messages, serde._sanitise)
    server: Any = sys.modules["langgraph_api.server"]
    server.CORSMiddleware = partial(_guarded, wrappers)
    # The local runtime would let in any request that has Studio's header, with no token.
    backend = auth_middleware.kwargs["backend"]
    if isinstance(getattr(backend, "ls_auth", None), StudioNoopAuthBackend):
        backend.ls_auth = None


def _into_messages(sanitise: Any, value: object) -> Any:
    """The platform replaces half an emoji, except in a message, such as a half-streamed call."""
    return sanitise(value.model_dump() if isinstance(value, BaseMessage) else value)


def _guarded(wrappers: list[Any], app: ASGIApp, **options: Any) -> ASGIApp:
    """Replaces the CORS middleware, and refuses a foreign page's request outright.

    CORS alone would carry the request out, and only hide the answer from that page.
    """
    if server_config.CORS_CONFIG is None and not os.environ.get("CORS_ALLOW_ORIGINS"):
        options |= {"allow_origins": ORIGINS, "allow_credentials": True}
    for wrap in wrappers:
        app = wrap(app)
    cors = CORSMiddleware(app, **options)

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        # The server's calls to itself come by this root path, which no request can set.
        is_own = scope["type"] == "lifespan" or scope.get("root_path", "").startswith("/noauth")
        if is_own or not (reason := _why_foreign(HTTPConnection(scope), cors)):
            await cors(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await JSONResponse({"detail": reason}, 403)(scope, receive, send)

    return middleware


def _why_foreign(request: HTTPConnection, cors: CORSMiddleware) -> str | None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    # Host is checked because a site can point its own name at 127.0.0.1 (DNS rebinding).
    peer = request.client.host if request.client else ""
    if not settings().auth_enabled and not (_is_this_machine(host) and _is_this_machine(peer)):
        return (
            "Without authentication, this server answers only its own machine, at localhost. "
            "Set HAFIZ_AUTH_SECRET to reach it by any other way"
        )
    if origin is None or cors.is_allowed_origin(origin) or origin.partition("://")[2] == host:
        return None
    if request.headers.get("sec-fetch-site") == "same-origin":  # A proxy may have changed Host.
        return None
    return "This server takes no requests from that web page. List its origin in CORS_ALLOW_ORIGINS"


def _is_this_machine(address: str) -> bool:
    """Whether a name or an IP address, with or without a port, is one that nobody else can have."""
    if address.startswith("[") or address.count(":") == 1:
        address = address[1:].partition("]")[0] if "]" in address else address.partition(":")[0]
    try:
        return ip_address(address).is_loopback or ip_address(address).is_unspecified
    except ValueError:
        return address.lower() in ("localhost", "host.docker.internal")
