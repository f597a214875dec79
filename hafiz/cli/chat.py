"""`hafiz chat` and `hafiz say`."""

import asyncio
import sys
from contextlib import ExitStack, suppress
from typing import Annotated
from urllib.parse import urlsplit

import httpx
import typer

from hafiz.cli.common import AsJson, Token, Url, User, err, out, plain, print_json, synchronous
from hafiz.cli.replies import reply_in, stream_reply, user_message
from hafiz.client import DEFAULT_URL, Failure, connect
from store_config.ports import free_port

app = typer.Typer()

Thread = Annotated[
    str | None,
    typer.Option(help="A name for the conversation, to come back to. Default: a new one."),
]
Collection = Annotated[str | None, typer.Option(help="The collection of documents to answer from.")]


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
) -> None:
    """Send one message and print the reply."""
    async with connect(url, token, user) as server:
        thread_id = await server.thread(thread)
        state = await server.run(
            "assistant", user_message(text), thread=thread_id, collection=collection
        )
    reply = reply_in(state)
    if as_json:
        print_json({"reply": reply, "thread_id": thread_id, "paused": "__interrupt__" in state})
    else:
        out.print(plain(reply))


@app.command()
def chat(
    thread: Thread = None,
    collection: Collection = None,
    samples: Annotated[
        bool, typer.Option("--samples", help="First add the sample handbook to the collection.")
    ] = False,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
) -> None:
    """Chat, starting the local server if none answers."""
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` line editing)

    async def begin() -> str:
        async with connect(url, token, user) as server:
            if samples:
                from hafiz.readers.upload import ingest
                from hafiz.samples import HANDBOOK

                await ingest(server, [HANDBOOK], collection=collection or "default")
            return await server.thread(thread)

    async def turn(text: str) -> None:
        async with connect(url, token, user) as server:
            await stream_reply(server, thread_id, text, collection)

    with ExitStack() as stack:
        url = _ensure_server(url, stack)
        thread_id = asyncio.run(begin())
        err.print(f"Studio: https://smith.langchain.com/studio/?baseUrl={url}", style="dim")
        err.print("/clear empties the conversation and keeps memory; /quit leaves.", style="dim")
        while (text := _read()) is not None:
            try:
                if text:
                    asyncio.run(turn(text))
            except Failure as failure:
                err.print(plain(failure, "red"))
            except KeyboardInterrupt:
                err.print("\nStopped.", style="dim")


def _ensure_server(url: str, stack: ExitStack) -> str:
    """The server to chat with. If none is at a local address, one runs for the chat's length."""
    address = urlsplit(url)
    if address.scheme != "http" or address.hostname not in ("127.0.0.1", "localhost"):
        return url
    try:
        is_ours = '"ok"' in httpx.get(f"{url.rstrip('/')}/ok", trust_env=False).text
    except httpx.ConnectError:
        return _start(address.port or 80, stack)
    except httpx.TransportError:
        is_ours = False
    if is_ours or url != DEFAULT_URL:
        return url
    err.print(f"Another program has {url}, so this chat uses another port.", style="dim")
    return _start(free_port(), stack)


def _start(port: int, stack: ExitStack) -> str:
    from hafiz.server import running

    err.print("Starting the local server…", style="dim")
    return stack.enter_context(running(port))


def _read() -> str | None:
    try:
        text = input("\nyou> " if sys.stdin.isatty() else "").strip()
    except (EOFError, KeyboardInterrupt):
        return None
    return None if text.lower() in ("/quit", "/exit") else text
