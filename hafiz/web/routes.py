"""The page, its files, and the endpoints that its scripts call."""

import mimetypes
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hafiz.web import feedback, graphs, memories, runs, signin, threads

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    # Only our own files load, and no string can be assigned to a sink such as innerHTML.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # Browsers ask for a newer file, so none is ever stale.
}
mimetypes.add_type("text/javascript", ".js")  # Windows may call it text/plain.


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, add_and_send)

    return middleware


async def page(request: Request) -> Response:
    return FileResponse(_STATIC / "index.html", headers=_HEADERS)


async def without_slash(request: Request) -> Response:
    return RedirectResponse(f"../chat?{request.url.query}".removesuffix("?"))


_THREAD = "/chat/api/threads/{thread:uuid}"

routes: list[BaseRoute] = [
    Route("/chat", page),
    Route("/chat/", without_slash),
    Mount("/chat/static", StaticFiles(directory=_STATIC), middleware=[Middleware(_with_headers)]),
    Route("/chat/api/sign-in", signin.methods),
    Route("/chat/api/sign-in", signin.oidc, methods=["POST"]),
    Route("/chat/api/session", signin.session),
    Route("/chat/api/threads", threads.search),
    Route(_THREAD, threads.read),
    Route(_THREAD, threads.rename, methods=["PATCH"]),
    Route(_THREAD, threads.delete, methods=["DELETE"]),
    Route(f"{_THREAD}/ask", runs.ask, methods=["POST"]),
    Route(f"{_THREAD}/resume", runs.resume, methods=["POST"]),
    Route(f"{_THREAD}/stop", runs.stop, methods=["POST"]),
    Route(f"{_THREAD}/runs/{{run:uuid}}", runs.rejoin),
    Route(f"{_THREAD}/rating", feedback.rate, methods=["PUT"]),
    Route("/chat/api/ratings", feedback.mine),
    Route("/chat/api/memory", memories.act, methods=["POST"]),
    Route("/chat/api/graphs/{graph}", graphs.run, methods=["POST"]),
    Route("/chat/api/documents", graphs.upload, methods=["PUT"]),
    Route("/chat/api/reviews", graphs.reviews),
    Route("/chat/api/reviews", graphs.decide, methods=["POST"]),
    Route("/chat/api/decisions", graphs.decisions),
]
