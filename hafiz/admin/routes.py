"""Tells `hafiz backup` which folder a running server keeps its data in."""

import os

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hafiz.requests import answering, caller_of


@answering
async def data_dir(request: Request) -> Response:
    """Only the name. The data holds everyone's threads, so copying it needs the machine."""
    if not (await caller_of(request)).admin:
        raise HTTPException(403, "This needs a token with the admin scope")
    durable = "HAFIZ_HTTP_APP" in os.environ  # `hafiz serve` sets it
    return JSONResponse({"data_dir": os.environ["HAFIZ_DATA_DIR"] if durable else None})


routes = [Route("/admin/data-dir", data_dir)]
