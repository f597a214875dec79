"""`hafiz memory`: a user's own view of, and say over, what is remembered."""

import asyncio
import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.table import Table

from hafiz.cli.common import AsJson, Token, Url, User, err, out, plain, print_json
from hafiz.client import DEFAULT_URL, Failure, connect
from hafiz.memory_file import read_items

app = typer.Typer()
memory = typer.Typer(help="See, correct, move and delete what is remembered.", no_args_is_help=True)
app.add_typer(memory, name="memory")

Id = Annotated[str, typer.Argument(help="As `list` and `history` show it.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@memory.command("list")
def list_(
    kind: Annotated[Literal["semantic", "episodic", "procedural"] | None, typer.Option()] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the latest so many.")] = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Show the facts, rules and episodes that hold now."""
    show(_run(url, token, user, action="list", kind=kind, limit=limit), as_json)


@memory.command()
def search(
    query: str,
    limit: Annotated[int, typer.Option(min=1)] = 10,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Search memory as the assistant does."""
    show(_run(url, token, user, action="search", query=query, limit=limit), as_json)


@memory.command()
def history(
    id: Annotated[str | None, typer.Argument(help="Default: every fact and rule.")] = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Show each revision, when it held and where it was learned."""
    show(_run(url, token, user, action="history", id=id), as_json)


@memory.command()
def edit(
    revision: Id,
    text: str,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Correct a fact or rule."""
    show(_run(url, token, user, action="edit", revision=revision, text=text), as_json)


@memory.command()
def rollback(
    revision: Id,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Make an earlier revision of a fact or rule current again."""
    show(_run(url, token, user, action="rollback", revision=revision), as_json)


@memory.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="An export, or JSON Lines of {text, at, ref}.")],
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Add memories from a file. Repeating it adds nothing twice."""
    items = read_items(file)
    with err.status(f"Importing {len(items):,} memories…"):
        output = _run(url, token, user, action="import", items=items)
    show(output, as_json)


@memory.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Default: standard output.")] = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = True,
) -> None:  # fmt: skip
    """Write out everything, with its history, as JSON that `import` reads."""
    write_export(_run(url, token, user, action="export"), file)


def write_export(output: dict[str, Any], file: Path | None) -> None:
    exported = {"memories": output["memories"]}
    if file is None:
        print_json(exported)
        return
    try:
        file.write_text(json.dumps(exported, ensure_ascii=False, indent=2), encoding="utf-8")
    except OSError as error:
        raise Failure(f"Cannot write {file}: {error.strerror}.") from error


@memory.command()
def forget(
    id: Id,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Delete one memory, its history and the episodes that state it."""
    show(_run(url, token, user, action="forget", id=id), as_json)


@memory.command()
def erase(
    yes: Yes = False,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Delete all of a user's memories and conversations, for good."""
    confirm_erasure("this user", yes)
    show(_run(url, token, user, action="erase"), as_json)


def confirm_erasure(whom: str, yes: bool) -> None:
    question = f"Erase all memories and conversations of {whom}, for good?"
    if not yes and not (sys.stdin.isatty() and typer.confirm(question, err=True)):
        raise Failure("Nothing was erased. Confirm with --yes.")


@memory.command()
def reembed(
    everyone: Annotated[bool, typer.Option("--all", help="Every user's; needs admin.")] = False,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Embed memories again after HAFIZ_EMBEDDINGS has changed."""
    show(_run(url, token, user, action="reembed", everyone=everyone), as_json)


def _run(url: str, token: str | None, user: str | None, **request: Any) -> dict[str, Any]:
    async def run() -> dict[str, Any]:
        async with connect(url, token, user) as server:
            return await server.run("memory", request)

    return asyncio.run(run())


def show(output: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(output)
    elif output["result"]:
        for name, value in output["result"].items():
            out.print(plain(f"{name}: {_brief(value)}"))
    elif output["memories"]:
        out.print(_table(output["memories"]))
    else:
        out.print("No memories.")


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{count} {name}" for name, count in value.items())
    return ", ".join(value) or "none" if isinstance(value, list) else str(value)


def _table(memories: list[dict[str, Any]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in ("id", "kind", "when", "text"):
        table.add_column(heading, no_wrap=heading != "text", overflow="fold")
    for each in memories:
        kind = "proposed rule" if each.get("status") == "proposed" else each["kind"]
        kind += " (withheld)" if each.get("withheld") else ""
        when, text = each["at"][:10], plain(each["text"])
        if "until" in each:
            when += f" to {(each['until'] or 'now')[:10]}"
            origin = f"thread {each['source']['thread']}" if each["source"]["thread"] else "an edit"
            text.append(plain(f"\n«{each['source']['quote']}», in {origin}", "dim"))
        table.add_row(plain(each.get("revision", each["id"])), plain(kind), plain(when), text)
    return table
