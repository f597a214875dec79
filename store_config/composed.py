"""What `http.app` points at under `hafiz serve`: langgraph.json's own app, made durable.

The platform takes one app, so the durable server's middleware and lifespan join the project's.
"""

import os

from langgraph_api.api import load_custom_app
from langgraph_api.timing import combine_lifespans
from starlette.applications import Starlette

from store_config.local.app import app as durable

_own = os.environ.get("HAFIZ_HTTP_APP")  # Set by `hafiz serve`, from langgraph.json.
app: Starlette = load_custom_app(_own) if _own else Starlette()
app.router.routes += durable.routes
app.user_middleware += durable.user_middleware
# The project's lifespan starts with the threads restored, and ends before they are last saved.
app.router.lifespan_context = combine_lifespans(
    durable.router.lifespan_context, app.router.lifespan_context
)
