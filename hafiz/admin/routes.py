"""Tells `hafiz backup` which folder a running server keeps its data in."""

import os

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hafiz.requests import answering, caller_of
from store_config.identity import ADMIN, OPERATOR
from store_config.settings import settings


@answering
async def data_dir(request: Request) -> Response:
    """Only the name. The data holds everyone's threads, so copying it needs the machine."""
    caller, has_tenants = await caller_of(request), bool(settings().auth_tenant_claim)
    if not (caller.operator or (caller.admin and not has_tenants)):
        needed = OPERATOR if has_tenants else ADMIN
        raise HTTPException(403, f"This needs a token with the {needed} scope")
    durable = "HAFIZ_HTTP_APP" in os.environ  # `hafiz serve` sets it
    return JSONResponse({"data_dir": os.environ["HAFIZ_DATA_DIR"] if durable else None})


routes = [Route("/admin/data-dir", data_dir)]
