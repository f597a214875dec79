"""The page's way to the `memory` graph. It adds each stored reply's Markdown, as a tree."""

from typing import Any

from pydantic import RootModel
from starlette.requests import Request

from hafiz.requests import Caller, parsed
from hafiz.web.endpoints import endpoint
from hafiz.web.markdown import tree


@endpoint
async def act(request: Request, caller: Caller) -> Any:
    input = (await parsed(request, RootModel[dict[str, Any]])).root
    output = await caller.run("memory", input)
    drawn = [m | {"body": tree(m["reply"])} if m.get("reply") else m for m in output["memories"]]
    return output | {"memories": drawn}
