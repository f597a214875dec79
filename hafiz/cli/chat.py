"""`hafiz chat` and `hafiz say`."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated
from urllib.parse import urlsplit

import httpx
import typer

from hafiz import pauses
from hafiz.cli import decisions
from hafiz.cli.common import (
    AsJson,
    Project,
    Token,
    Url,
    User,
    err,
    out,
    plain,
    print_json,
    synchronous,
)
from hafiz.cli.replies import (
    local_timezone,
    reply_in,
    stream_reply,
    stream_run,
    user_message,
    warn_if_full,
    whole_turn,
)
from hafiz.client import DEFAULT_URL, Failure, connect
from hafiz.server.ports import free_port

app = typer.Typer()

Thread = Annotated[
    str | None,
    typer.Option(help="A name for the conversation, to come back to. Default: a new one."),
]
Collection = Annotated[str | None, typer.Option(help="The collection of documents to answer from.")]
Samples = Annotated[
    bool, typer.Option("--samples", help="First add the sample handbook to the collection.")
]


@app.command()
@synchronous
async def say(
    text: Annotated[str, typer.Argument(help="The message.")],
    thread: Thread = None,
    collection: Collection = None,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
    project: Project = None,
) -> None:
    """Send one message and print the reply."""
    async with connect(url, token, user) as server:
        thread_id = await server.thread(thread)
        context = {"collection": collection, "project": project, "timezone": local_timezone()}
        turn = await whole_turn(
            server, thread_id, input=user_message(text), context=server.context(**context)
        )
    reply = reply_in(turn.state)
    if as_json:
        flags = {"paused": "__interrupt__" in turn.state, "memory_full": turn.memory_full}
        print_json({"reply": reply, "thread_id": thread_id} | flags)
    else:
        out.print(plain(reply))
    warn_if_full(turn)


@app.command()
def chat(
    thread: Thread = None,
    collection: Collection = None,
    samples: Samples = False,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    project: Project = None,
) -> None:
    """Chat, starting the local server if none answers."""
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` line editing)

    async def begin() -> str:
        async with connect(url, token, user) as server:
            return await server.thread(thread)

    async def turn(text: str) -> None:
        async with connect(url, token, user) as server:
            await stream_reply(server, thread_id, text, collection, project)

    async def waiting() -> list[pauses.Item]:
        async with connect(url, token, user) as server:
            return pauses.in_state(thread_id, await server.sdk.threads.get_state(thread_id))

    async def resume(item: pauses.Item, chosen: list[pauses.Decision]) -> None:
        async with connect(url, token, user) as server:
            await stream_run(server, thread_id, **pauses.resume(server, item, chosen))

    def decide() -> None:
        """Ask about each pause. The prompt is outside the event loop, which would hold Ctrl-C."""
        while items := asyncio.run(waiting()):
            decisions.show(items[0])
            if items[0].get("locked") or not (chosen := decisions.ask(items[0])):
                out.print("The answer is waiting for a person. Run: hafiz review")
                return
            asyncio.run(resume(items[0], chosen))

    with local_server(url, token, user, samples, collection) as (url, _):
        thread_id = asyncio.run(begin())
        err.print(f"Studio: https://smith.langchain.com/studio/?baseUrl={url}", style="dim")
        err.print("/clear empties the conversation and keeps memory; /quit leaves.", style="dim")
        if token:
            err.print("Admins see your unanswered questions and token counts.", style="dim")
        with _surviving():
            decide()
        while (text := _read()) is not None:
            with _surviving():
                if text:
                    asyncio.run(turn(text))
                    decide()


@contextmanager
def _surviving() -> Iterator[None]:
    """A failure or Ctrl-C ends the turn, and not the chat."""
    try:
        yield
    except Failure as failure:
        err.print(plain(failure, "red"))
    except KeyboardInterrupt:
        err.print("\nStopped.", style="dim")


@contextmanager
def local_server(
    url: str, token: str | None, user: str | None, samples: bool, collection: str | None
) -> Iterator[tuple[str, bool]]:
    """The URL of a server that answers, and whether it was started for this block alone."""

    async def add_samples() -> None:
        try:
            from hafiz.ingestion.upload import ingest
            from hafiz.samples import HANDBOOK
        except ModuleNotFoundError:
            raise Failure("This project has no samples. Leave out --samples.") from None

        async with connect(url, token, user) as server:
            await ingest(server, [HANDBOOK], collection=collection or "default")

    with ExitStack() as stack:
        if port := _port_to_start(url):
            url = _start(port, stack)
        if samples:
            asyncio.run(add_samples())
        yield url, port is not None


def _port_to_start(url: str) -> int | None:
    """Where to start a server, if the address is local and none answers there.

    If another program has the default port, any free one will do.
    """
    address = urlsplit(url)
    if address.scheme != "http" or address.hostname not in ("127.0.0.1", "localhost"):
        return None
    try:
        is_ours = '"ok"' in httpx.get(f"{url.rstrip('/')}/ok", trust_env=False).text
    except httpx.ConnectError:
        return address.port or 80
    except httpx.TransportError:
        is_ours = False
    return None if is_ours or url != DEFAULT_URL else free_port()


def _start(port: int, stack: ExitStack) -> str:
    from hafiz.server.launch import running

    err.print(f"Starting the local server on port {port}…", style="dim")
    return stack.enter_context(running(port))


def _read() -> str | None:
    try:
        text = input("\nyou> " if sys.stdin.isatty() else "").strip()
    except (EOFError, KeyboardInterrupt):
        return None
    return None if text.lower() in ("/quit", "/exit") else text
