"""`hafiz projects`."""

from typing import Annotated

import typer

from hafiz.cli.common import (
    AsJson,
    Token,
    Url,
    User,
    confirm,
    err,
    out,
    plain,
    print_json,
    synchronous,
)
from hafiz.client import DEFAULT_URL, connect

app = typer.Typer()
projects = typer.Typer(help="List or delete your projects.", no_args_is_help=True)
app.add_typer(projects, name="projects")


@projects.command("list")
@synchronous
async def list_(
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False
) -> None:
    """Show the projects in which something is remembered."""
    async with connect(url, token, user) as server:
        result = (await server.run("memory", {"action": "projects"}))["result"]
    if as_json:
        print_json(result)
    else:
        out.print(plain("\n".join(result["projects"]) or "No projects."))


@projects.command()
@synchronous
async def delete(
    name: Annotated[str, typer.Argument(help="The project.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Name a project's conversations and memories, then delete them for good."""
    request = {"action": "delete_project", "project": name}
    async with connect(url, token, user) as server:
        preview = await server.run("memory", request | {"preview": True})
        for thread in preview["result"]["threads"]:
            err.print(plain(f"conversation: {thread['title']}"))
        for memory in preview["memories"]:
            err.print(plain(f"{memory['kind']}: {memory['text'][:200]}"))
        confirm(f"Delete these with the project {name!r}, for good?", yes)
        result = (await server.run("memory", request))["result"]
    if as_json:
        print_json(result)
    else:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in result["erased"].items())
        out.print(plain(f"Deleted {name}: {counts}."))
