"""The page's way to the graphs other than the assistant. Each graph checks the caller's rights."""

import unicodedata
from pathlib import PurePosixPath
from typing import Any

from pydantic import RootModel
from starlette.exceptions import HTTPException
from starlette.requests import Request

from hafiz import pauses
from hafiz.requests import Caller, parsed, while_connected
from hafiz.web.endpoints import endpoint
from hafiz.web.runs import Decided


@endpoint
async def run(request: Request, caller: Caller) -> Any:
    input = (await parsed(request, RootModel[dict[str, Any]])).root
    collection = request.query_params.get("collection")
    return await caller.run(request.path_params["graph"], input, collection=collection)


@endpoint
async def upload(request: Request, caller: Caller) -> Any:
    """The body is one file. It is read here, since the `ingest` graph takes text."""
    if not caller.admin:  # The graph would refuse too, but only after the work of reading.
        raise HTTPException(403, "Changing documents needs a token with the admin scope.")
    try:
        from hafiz.readers.base import Unreadable
        from hafiz.readers.isolated import read_isolated
    except ModuleNotFoundError:  # A project may have deleted the readers.
        raise HTTPException(400, "This server reads no files.") from None
    name = unicodedata.normalize("NFC", request.query_params.get("name", ""))
    data, suffix = await request.body(), PurePosixPath(name).suffix
    try:
        reading = read_isolated(data, suffix, user=caller.user, seconds=600, megabytes=1024)
        content, date = await while_connected(request, reading)
    except Unreadable as cause:
        raise HTTPException(400, str(cause)) from None
    document = {"source": name, "text": content.text, "date": date}
    collection = request.query_params.get("collection")
    output = await caller.run("ingest", {"documents": [document]}, collection=collection)
    if output["skipped"]:
        raise HTTPException(400, output["skipped"][0]["reason"])
    return output | {"warning": content.warning}


@endpoint
async def reviews(request: Request, caller: Caller) -> list[pauses.Item]:
    return await pauses.required(caller)


@endpoint
async def decisions(request: Request, caller: Caller) -> list[pauses.Item]:
    return await pauses.decided(caller)


@endpoint
async def decide(request: Request, caller: Caller) -> Any:
    decided = await parsed(request, Decided)
    item, chosen = decided.among(await pauses.required(caller))
    response = pauses.response(item, chosen)
    return await caller.run("review", {"ticket": item["id"], "response": response})
