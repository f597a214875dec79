"""`hafiz memory import` and `hafiz memory learn`. Either can be stopped, and run again."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from hafiz.cli.common import (
    AsJson,
    Token,
    Url,
    User,
    err,
    out,
    plain,
    print_json,
    progress_bars,
    synchronous,
)
from hafiz.cli.memory import ForUser, InProject, Yes, memory
from hafiz.cli.memory_views import print_memories
from hafiz.client import DEFAULT_URL, Connection, Failure, connect

Json = dict[str, Any]

_CALLS_A_REQUEST = 3


@memory.command("import")
@synchronous
async def import_(
    file: Annotated[
        Path,
        typer.Argument(
            help="An export of ChatGPT, Claude, mem0 or Hafiz, zipped or not, "
            "or JSON Lines of {text, at, ref}."
        ),
    ],
    from_user: Annotated[
        str | None, typer.Option(help="Whose memories to take, if mem0's file has several users.")
    ] = None,
    for_user: ForUser = None, project: InProject = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Add a history from a file. It calls no model, and repeating it adds nothing twice."""
    from hafiz.histories import read_history
    from hafiz.histories.sending import send

    with err.status("Reading…"):
        history = read_history(file, from_user)
    counts, output = Counter[str](imported=0, unchanged=0), Json()
    with _progress("Importing", len(history.items), "items") as progress:
        async with connect(url, token, user) as server:
            async for output in send(server, history.items, for_user, project):
                counts.update(output["result"])
                progress.reach(counts.total())
    left_out = +history.left_out  # without the counts of zero
    more = {"conversations": history.conversations, "left_out": left_out, "notes": history.notes}
    if as_json:
        print_json(output | {"result": dict(counts) | {k: v for k, v in more.items() if v}})
        return
    for name, count in counts.items():
        out.print(f"{name}: {count:,}")
    if history.conversations:
        out.print(f"conversations: {history.conversations:,}")
    for what, count in left_out.most_common():
        out.print(plain(f"left out: {what} ({count:,})"))
    for note in history.notes:
        out.print(plain(note, "yellow"))
    if history.conversations:
        whose = {"--user": user, "--for-user": for_user, "--project": project}
        options = [word for name, value in whose.items() if value for word in (name, value)]
        command = shlex.join(["hafiz", "memory", "learn", *options])
        err.print(plain(f"To draw facts and rules from it, run: {command}", "dim"))


@memory.command()
@synchronous
async def learn(
    preview: Annotated[bool, typer.Option("--preview", help="Only count the calls.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after so many calls.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Begin at the first turn.")] = False,
    model: Annotated[str | None, typer.Option(help="provider:model, if the server allows.")] = None,
    yes: Yes = False, for_user: ForUser = None, project: InProject = None,
    url: Url = DEFAULT_URL, token: Token = None, user: User = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Learn facts and rules from imported turns. It first says how many model calls it takes."""
    request = {"action": "learn", "for_user": for_user}
    context = {"model": model, "project": project}
    async with connect(url, token, user) as server:
        output = await server.run("memory", request | {"preview": True, "again": again}, **context)
        result = output["result"]
        (out if preview and not as_json else err).print(_cost(result, limit))
        if not preview and (calls := min(result["calls_left"], limit or sys.maxsize)):
            if not yes and not (sys.stdin.isatty() and typer.confirm("Go on?", err=True)):
                raise Failure("No model was called. Confirm with --yes.")
            output = await _learn(server, request | {"again": again}, context, calls)
    result = output["result"]
    if as_json:
        print_json(output)
    elif result["calls"] or output["memories"]:
        if output["memories"]:
            print_memories(output["memories"])
        out.print(f"learned: {len(output['memories']):,}\ncalls left: {result['calls_left']:,}")
    if result["given_up"]:
        raise Failure(
            f"The model failed three times on {result['given_up']} turns, which are now passed "
            "over. Run it again to go on after them."
        )
    if result["failed"]:
        raise Failure("The model failed, or did not answer as asked. Run it again to go on.")


def _cost(result: Json, limit: int | None) -> str:
    if not result["calls_left"]:
        return "No imported turn is left to learn from."
    return (
        f"Model calls: {result['calls_left']:,}, for {result['turns_left']:,} imported turns. "
        f"They send {result['characters_left']:,} characters of those, and each sends the facts "
        "and rules held by then." + (f" This run stops after {limit:,}." if limit else "")
    )


async def _learn(server: Connection, request: Json, context: Json, calls: int) -> Json:
    """A few calls a request, and never more in all than was agreed to."""
    written, done = dict[str, Json](), 0
    with _progress("Learning", calls, "calls") as progress:
        while True:
            limit = min(_CALLS_A_REQUEST, calls - done)
            output = await server.run("memory", request | {"limit": limit}, **context)
            result, request = output["result"], request | {"again": False}
            written |= {line["id"]: line for line in output["memories"]}
            progress.reach(done := done + result["calls"])
            if done >= calls or result["failed"] or not (result["calls"] and result["calls_left"]):
                return output | {
                    "memories": [*written.values()],
                    "result": result | {"calls": done},
                }


class _Progress:
    """A bar on a terminal. A log gets a line for each tenth."""

    def __init__(self, title: str, total: int) -> None:
        self.title, self.total, self.done = title, total, 0
        self.bars = progress_bars()
        self._bar = self.bars.add_task(title, total=total)

    def reach(self, done: int) -> None:
        is_new_tenth = done * 10 // self.total > self.done * 10 // self.total
        self.done = done
        self.bars.update(self._bar, completed=done)
        if self.bars.disable and is_new_tenth and done < self.total:
            err.print(f"{self.title}: {done:,} of {self.total:,}")


@contextmanager
def _progress(title: str, total: int, unit: str) -> Iterator[_Progress]:
    progress = _Progress(title, total)
    try:
        with progress.bars:
            yield progress
    except BaseException:  # Ctrl-C too
        if progress.done:
            err.print(f"Stopped after {progress.done:,} of {total:,} {unit}, which are kept.")
            err.print("The same command does the rest.")
        raise
