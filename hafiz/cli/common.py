"""The options and the printing that commands share."""

import asyncio
import json
import re
import sys
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Annotated, Any, ParamSpec

import typer
from rich import progress
from rich.console import Console
from rich.text import Text

from hafiz.client import Failure
from store_config.text import printable

Url = Annotated[str, typer.Option(envvar="HAFIZ_URL", help="The server.")]
Token = Annotated[
    str | None, typer.Option(envvar="HAFIZ_TOKEN", help="A bearer token, if the server needs one.")
]
User = Annotated[
    str | None, typer.Option(envvar="HAFIZ_USER", help="Who you are, when there is no token.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Project = Annotated[
    str | None,
    typer.Option(help="Keep a new conversation, and what is learned in it, in a project."),
]
Collection = Annotated[str, typer.Option(help="The collection of documents.")]

# Markup is off, so nothing that a user or a document wrote is read as a style.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

P = ParamSpec("P")


def plain(text: object, style: str = "") -> Text:
    """Untrusted text, safe to print or to put in a table."""
    return Text(printable(str(text)), style=style)


def print_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2)
    print(re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text))


def progress_bars() -> progress.Progress:
    """Bars tied to the real stderr, which stays theirs while langsmith's output is hidden."""
    console = Console(file=sys.stderr)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


def confirm(question: str, yes: bool) -> None:
    """Ask before an erasure. With no terminal to ask on, it takes --yes."""
    if not yes and not (sys.stdin.isatty() and typer.confirm(question, err=True)):
        raise Failure("Nothing was erased. Confirm with --yes.")


def synchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Let an async function be a command."""

    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        asyncio.run(command(*args, **kwargs))

    return run
