"""`hafiz memory`: a user's own view of, and say over, what is remembered."""

import asyncio
import json
from pathlib import Path
from typing import Annotated, Any, Literal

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
from hafiz.cli.memory_views import print_forgotten, print_memories, print_plan
from hafiz.client import DEFAULT_URL, Connection, Failure, connect
from store_config.namespaces import thread_id as id_of_thread

app = typer.Typer()
memory = typer.Typer(help="See, correct, move and delete what is remembered.", no_args_is_help=True)
app.add_typer(memory, name="memory")

Id = Annotated[str, typer.Argument(help="As `list` and `history` show it.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Team = Annotated[bool, typer.Option("--team", help="The team's memory, which admins change.")]
ForUser = Annotated[str | None, typer.Option(help="Another user's memory. For admins.")]
InProject = Annotated[str | None, typer.Option(help="A project's memory.")]
Thread = Annotated[str | None, typer.Option(help="The name given to `say` or `chat`.")]
ThreadId = Annotated[str | None, typer.Option(help="Or the conversation's id.")]
MessageId = Annotated[str | None, typer.Option(help="The reply. Default: the last.")]
When = Annotated[
    str | None, typer.Option(help="When a lesson applies, or the question that a fact answers.")
]

EXPORTED = ("memories", "ratings", "conversations")


@memory.command("list")
def list_(
    kind: Annotated[str | None, typer.Option(help="fact, rule, lesson or episodic.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the latest so many.")] = None,
    edited_away: Annotated[
        bool, typer.Option("--edited-away", help="What no longer counts: its message was edited.")
    ] = False,
    held_back: Annotated[
        bool, typer.Option("--held-back", help="What may repeat something that was forgotten.")
    ] = False,
    team: Team = False, for_user: ForUser = None, project: InProject = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Show the facts, rules, lessons and turns that hold now, and what awaits approval."""
    request = {"kind": kind, "limit": limit, "for_team": team, "for_user": for_user}
    request |= {"edited_away": edited_away, "held_back": held_back}
    show(_run(url, token, user, project, action="list", **request), as_json)


@memory.command()
def search(
    query: str,
    limit: Annotated[int, typer.Option(min=1)] = 10,
    project: InProject = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Search memory as the assistant does: outside any project, or in the one that you name."""
    show(_run(url, token, user, project, action="search", query=query, limit=limit), as_json)


@memory.command()
def history(
    id: Annotated[str | None, typer.Argument(help="Default: every fact, rule and lesson.")] = None,
    team: Team = False, for_user: ForUser = None, project: InProject = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Show each revision, when it held and where it was learned; or one turn, whole."""
    request = {"id": id, "for_team": team, "for_user": for_user}
    show(_run(url, token, user, project, action="history", **request), as_json, whole=True)


@memory.command()
def add(
    kind: Annotated[str, typer.Argument(help="fact, rule or lesson.")],
    text: str,
    when: When = None,
    always: Annotated[bool, typer.Option("--always", help="It matters on any subject.")] = False,
    until: Annotated[str | None, typer.Option(help="Its last day, as YYYY-MM-DD.")] = None,
    key: Annotated[
        str | None,
        typer.Option(help="For admins: a name to replace it by. The user cannot change it."),
    ] = None,
    team: Team = False, for_user: ForUser = None, project: InProject = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Save a fact, a rule or a lesson."""
    line = {"kind": kind, "text": text, "when": when, "always": always, "until": until, "key": key}
    output = _run(url, token, user, project, action="add", for_team=team, for_user=for_user, **line)
    show(output, as_json)


@memory.command()
def edit(
    revision: Id, text: str, when: When = None,
    until: Annotated[
        str | None, typer.Option(help='Its last day, as YYYY-MM-DD, or "" for none.')
    ] = None,
    team: Team = False, for_user: ForUser = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Correct a fact, a rule or a lesson."""
    request = {"revision": revision, "text": text, "when": when, "until": until}
    show(
        _run(url, token, user, action="edit", for_team=team, for_user=for_user, **request), as_json
    )


@memory.command()
def rollback(
    revision: Id, team: Team = False, for_user: ForUser = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Make an earlier revision current again."""
    request = {"revision": revision, "for_team": team, "for_user": for_user}
    show(_run(url, token, user, action="rollback", **request), as_json)


@memory.command()
def approve(
    id: Id, team: Team = False,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Accept a proposed rule, keep what is held back or, with --team, share a lesson."""
    show(_run(url, token, user, action="approve", id=id, for_team=team), as_json)


@memory.command()
def reject(
    id: Id, team: Team = False,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Turn down a proposal, or delete what is held back of a memory."""
    output = _run(url, token, user, action="reject", id=id, for_team=team)
    show(output, as_json, otherwise="Deleted.")


@memory.command()
@synchronous
async def rate(
    rating: Annotated[Literal["up", "down", "none"], typer.Argument(help="none takes it back.")],
    thread: Thread = None, thread_id: ThreadId = None, message_id: MessageId = None,
    comment: Annotated[str | None, typer.Option(help="Why. It becomes a lesson.")] = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Rate a reply."""
    async with connect(url, token, user) as server:
        request = {
            "action": "rate",
            "rating": None if rating == "none" else rating,
            "thread_id": _named(server, thread, thread_id),
            "message_id": message_id,
            "comment": comment,
        }
        show(await server.run("memory", request), as_json)


@memory.command()
@synchronous
async def explain(
    thread: Thread = None, thread_id: ThreadId = None, message_id: MessageId = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """List the memories that were shown to the model for a reply."""
    async with connect(url, token, user) as server:
        request = {"thread_id": _named(server, thread, thread_id), "message_id": message_id}
        output = await server.run("memory", {"action": "explain"} | request)
    if as_json:
        print_json(output)
    elif output["memories"]:
        out.print("These were shown to the model for that reply. It may not have used them.")
        print_memories(output["memories"])
        err.print(
            "To change one: hafiz memory edit ID TEXT, or hafiz memory forget ID", style="dim"
        )
    else:
        out.print("No memory that is still held was shown to the model for that reply.")


def _named(server: Connection, thread: str | None, thread_id: str | None) -> str | None:
    if (thread is None) == (thread_id is None):
        raise Failure("Name the conversation with either --thread or --thread-id.")
    return thread_id if thread is None else id_of_thread(server.user, thread)


@memory.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Default: standard output.")] = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = True,
) -> None:  # fmt: skip
    """Write out memories, ratings and conversations as JSON. `import` reads its memories."""
    write_export(_run(url, token, user, action="export"), file)


def write_export(output: dict[str, Any], file: Path | None) -> None:
    write_json({part: output[part] for part in EXPORTED}, file)


def write_json(value: dict[str, Any], file: Path | None) -> None:
    if file is None:
        print_json(value)
        return
    try:
        file.write_text(json.dumps(value, ensure_ascii=False, indent=2), encoding="utf-8")
    except OSError as error:
        raise Failure(f"Cannot write {file}: {error.strerror}.") from error


@memory.command()
def forget(
    ids: Annotated[list[str], typer.Argument(help="As `list` and `history` show them.")],
    preview: Annotated[bool, typer.Option("--preview", help="Only show what would go.")] = False,
    only: Annotated[str, typer.Option(help="Of a turn, only these words.")] = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
    team: Team = False, for_user: ForUser = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Delete memories, their history and whatever repeats them."""
    request = {"id": ids, "preview": preview, "for_team": team, "for_user": for_user}
    output = _run(url, token, user, action="forget", only=only, **request)
    if as_json:
        print_json(output)
    elif preview:
        print_plan(output)
    else:
        print_forgotten(output["result"])


@memory.command()
def erase(
    yes: Yes = False,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Delete all of a user's memories and conversations, for good."""
    confirm_erasure("this user", yes)
    show(_run(url, token, user, action="erase"), as_json)


def confirm_erasure(whom: str, yes: bool) -> None:
    confirm(f"Erase all memories and conversations of {whom}, for good?", yes)


@memory.command()
def reembed(
    everyone: Annotated[bool, typer.Option("--all", help="Every user's; needs admin.")] = False,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Embed memories again after HAFIZ_EMBEDDINGS has changed."""
    show(_run(url, token, user, action="reembed", everyone=everyone), as_json)


def _run(
    url: str, token: str | None, user: str | None, project: str | None = None, /, **request: Any
) -> dict[str, Any]:
    async def run() -> dict[str, Any]:
        async with connect(url, token, user) as server:
            return await server.run("memory", request, project=project)

    return asyncio.run(run())


def show(
    output: dict[str, Any], as_json: bool, *, whole: bool = False, otherwise: str = "No memories."
) -> None:
    if as_json:
        print_json(output)
    elif output["result"]:
        for name, value in output["result"].items():
            out.print(plain(f"{name}: {_brief(value)}"))
    elif output["memories"]:
        print_memories(output["memories"], whole=whole)
    else:
        out.print(otherwise)


def _brief(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, dict):
        return ", ".join(f"{count} {name}" for name, count in value.items())
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return str(value)
