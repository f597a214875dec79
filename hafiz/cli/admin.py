"""`hafiz report` and `hafiz backup`."""

import asyncio
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Column, Table

from hafiz.cli.common import AsJson, Token, Url, User, out, plain, print_json, synchronous
from hafiz.client import DEFAULT_URL, Failure, connect

app = typer.Typer()


@app.command()
@synchronous
async def report(
    days: Annotated[int, typer.Option(min=1, max=3660, help="How far back, with today.")] = 30,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Show unanswered questions, feedback, and tokens by user, day and purpose. For admins."""
    async with connect(url, token, user) as server:
        figures = await server.run("report", {"days": days})
    if as_json:
        print_json(figures)
        return
    unanswered, feedback, usage = figures["unanswered"], figures["feedback"], figures["usage"]
    down = [each for each in feedback if each["rating"] == "down"]
    out.print(f"Since {figures['since']} (UTC)")
    _table(
        f"Unanswered questions: {len(unanswered)}",
        ["Day", "Question", "Times"],
        ([each["at"], each["question"], str(each.get("times", 1))] for each in unanswered),
    )
    _table(
        f"Thumbs down: {len(down)} (and {len(feedback) - len(down)} up)",
        ["Day", "User", "Question", "Answer", "Comment"],
        ([e["at"][:10], e["user"], e["question"], _answer(e), e["comment"]] for e in down),
    )
    counts = ("calls", "input_tokens", "cached_tokens", "output_tokens", "total_tokens")
    _table(
        f"Tokens: {sum(each['total_tokens'] for each in usage):,}",
        ["Day", "User", "Model calls", "Input", "Cached", "Output", "Total"],
        ([each["day"], each["user"], *(f"{each[name]:,}" for name in counts)] for each in usage),
    )
    outcomes = ("calls", "failed_calls", "total_tokens")
    _table(
        f"Failed model calls: {sum(each['failed_calls'] for each in figures['purposes']):,}",
        ["Purpose", "Model calls", "Failed", "Tokens"],
        ([e["purpose"], *(f"{e[name]:,}" for name in outcomes)] for e in figures["purposes"]),
    )


def _answer(feedback: dict[str, Any]) -> str:
    return "\n".join([feedback["answer"], *feedback["sources"]])


def _table(title: str, headings: list[str], rows: Iterable[list[str]]) -> None:
    table = Table(*(Column(each, overflow="fold") for each in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    out.print(f"\n{title}", style="bold")
    if table.rows:
        out.print(table)


@app.command()
def backup(
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    data_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="HAFIZ_DATA_DIR",
            help="The folder to copy.",
            show_default="that of the server at --url",
        ),
    ] = None,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Copy the data of hafiz serve, also while it runs. Serve the copy to restore it."""
    from hafiz.admin.backup import back_up

    folder = (data_dir or asyncio.run(_data_dir(url, token, user))).expanduser()
    target = target.expanduser().resolve()
    size = sum(file.stat().st_size for file in back_up(folder, target))
    if as_json:
        print_json({"data_dir": str(folder), "backup": str(target), "bytes": size})
    else:
        out.print(plain(f"Copied {folder} ({size / 10**6:,.1f} MB). To restore it:"))
        out.print(plain(f"hafiz serve --data-dir {shlex.quote(str(target))}"))


async def _data_dir(url: str, token: str | None, user: str | None) -> Path:
    try:
        async with connect(url, token, user) as server:
            folder = (await server.sdk.http.get("/admin/data-dir"))["data_dir"]
    except Failure as failure:
        raise Failure(f"Name the folder with --data-dir, as asking failed. {failure}") from None
    if not folder:
        raise Failure(f"{url} is not hafiz serve. Back up its database with that database's tools.")
    return Path(folder)
