"""What `http.app` points at. It closes the routes that `langgraph dev` leaves unguarded.

Without a token, they read any thread, delete every thread, and deploy the project.
"""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from store_config.auth.tokens import auth_settings


def without_development_routes(app: ASGIApp) -> ASGIApp:
    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        closed = {"internal", "deploy"} & set(scope.get("path", "").split("/"))
        respond = JSONResponse({"detail": "Not Found"}, 404) if closed else app
        await respond(scope, receive, send)

    return middleware


app = Starlette(
    middleware=[Middleware(without_development_routes)] if auth_settings().enabled else []
)
