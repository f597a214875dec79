"""`hafiz tenants`: what the operator of a deployment does with the organisations on it."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from hafiz.cli.common import AsJson, Token, Url, confirm, out, plain, print_json, synchronous
from hafiz.cli.memory import write_json
from hafiz.client import DEFAULT_URL, connect

app = typer.Typer()
tenants = typer.Typer(
    help="List, export and erase tenants. Needs: hafiz token NAME --operator", no_args_is_help=True
)
app.add_typer(tenants, name="tenants")

Which = Annotated[str, typer.Argument(help="The tenant, as its tokens name it.")]


@tenants.command("list")
@synchronous
async def list_(
    days: Annotated[int, typer.Option(min=1, max=3660, help="How far back, with today.")] = 30,
    url: Url = DEFAULT_URL, token: Token = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Show each tenant with its number of users, and its model calls and tokens."""
    async with connect(url, token) as server:
        result = (await server.run("tenants", {"action": "list", "days": days}))["result"]
    if as_json:
        print_json(result)
        return
    table = Table("Tenant", "Users", "Model calls", "Input", "Output", box=None, pad_edge=False)
    for row in result["tenants"]:
        counts = (row[name] for name in ("users", "calls", "input_tokens", "output_tokens"))
        table.add_row(plain(row["tenant"]), *(f"{count:,}" for count in counts))
    out.print(table)


@tenants.command()
@synchronous
async def export(
    tenant: Which,
    file: Annotated[Path | None, typer.Argument(help="Default: standard output.")] = None,
    url: Url = DEFAULT_URL, token: Token = None, as_json: AsJson = True,
) -> None:  # fmt: skip
    """Write out a tenant's team memory and documents, and each user's memory and conversations."""
    async with connect(url, token) as server:

        async def part(user: str | None = None) -> Any:
            request = {"action": "export", "tenant": tenant, "user": user}
            return (await server.run("tenants", request))["result"]

        whole = {"tenant": tenant} | await part()
        whole["users"] = {user: await part(user) for user in whole["users"]}
    write_json(whole, file)


@tenants.command()
@synchronous
async def erase(
    tenant: Which,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    url: Url = DEFAULT_URL, token: Token = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Delete all that a tenant has, for good. Its tokens work until they expire."""
    confirm(f"Erase every user, conversation and document of {tenant!r}, for good?", yes)
    async with connect(url, token) as server:
        result = (await server.run("tenants", {"action": "erase", "tenant": tenant}))["result"]
    if as_json:
        print_json(result)
    else:
        counts = ", ".join(f"{count:,} {name}" for name, count in result["erased"].items())
        out.print(plain(f"Erased {tenant}: {counts}."))
