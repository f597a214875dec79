"""What `http.app` points at: the routes beside the platform's own. Add yours, or delete any."""

from starlette.applications import Starlette
from starlette.routing import BaseRoute

from hafiz.admin.routes import routes as admin
from hafiz.openai.routes import routes as openai
from hafiz.web.routes import routes as web
from hafiz.whoami import routes as whoami
from store_config.auth.app import app as guarded
from store_config.identity import is_local_server

routes: list[BaseRoute] = [
    *web,
    *openai,
    *admin,
    *whoami,
    # add yours here
]

app = Starlette(routes=routes, middleware=guarded.user_middleware)

if is_local_server():  # Keeps other sites out of `langgraph dev`, and its data safe from a crash.
    from hafiz.server import startup

    startup.check()
    from hafiz.server import local

    local.apply()
