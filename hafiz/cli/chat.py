"""`hafiz chat` and `hafiz say`."""

import asyncio
import sys
from contextlib import ExitStack, suppress
from typing import Annotated, Any
from urllib.parse import urlsplit

import httpx
import typer

from hafiz.cli.common import AsJson, Token, Url, User, err, out, plain, print_json, synchronous
from hafiz.client import DEFAULT_URL, Connection, Failure, connect, run_failure

app = typer.Typer()

Thread = Annotated[
    str | None,
    typer.Option(help="A name for the conversation, to come back to. Default: a new one."),
]
Collection = Annotated[str | None, typer.Option(help="The collection of documents to answer from.")]
_PAUSED = "The answer is waiting for a person. Run: hafiz review"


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
        state = await server.run("assistant", _input(text), thread=thread_id, collection=collection)
    reply = _reply(state)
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
            await _stream(server, thread_id, text, collection)

    with ExitStack() as stack:
        _ensure_server(url, stack)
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


def _ensure_server(url: str, stack: ExitStack) -> None:
    """Start the durable server for the length of the chat, if the address is local and free."""
    address = urlsplit(url)
    if address.scheme != "http" or address.hostname not in ("127.0.0.1", "localhost"):
        return
    try:
        httpx.get(f"{url.rstrip('/')}/ok", trust_env=False)
    except httpx.ConnectError:
        from hafiz.server import running

        err.print("Starting the local server…", style="dim")
        stack.enter_context(running(address.port or 80))
    except httpx.TransportError:
        pass  # something is there, and the first request will say what is wrong with it


def _read() -> str | None:
    try:
        text = input("\nyou> " if sys.stdin.isatty() else "").strip()
    except (EOFError, KeyboardInterrupt):
        return None
    return None if text.lower() in ("/quit", "/exit") else text


async def _stream(server: Connection, thread: str, text: str, collection: str | None) -> None:
    state: dict[str, Any] = {}
    streamed, notes = None, []
    async for part in server.sdk.runs.stream(
        thread,
        "assistant",
        input=_input(text),
        context=server.context(collection=collection),
        stream_mode=["messages-tuple", "custom", "values"],
        on_disconnect="cancel",
    ):
        data: Any = part.data
        if part.event == "error":
            raise run_failure(data)
        if part.event == "values":
            state = data
        elif part.event == "custom" and "remembered" in data:
            notes.append(f"remembered: {data['remembered']['text']}")
        elif part.event == "custom" and "forgot" in data:
            notes.append(f"forgot: {', '.join(data['forgot'])}")
        elif part.event == "messages" and _is_answer(data[0]) and _text(data[0]):
            separator = "\n" if streamed not in (None, data[0]["id"]) else ""
            out.print(plain(separator + _text(data[0])), end="")
            streamed = data[0]["id"]
    if streamed:
        out.print()
    if not streamed or "__interrupt__" in state:
        out.print(plain(_reply(state)))
    for note in notes:
        out.print(plain(f"  [{note}]", "dim"))


def _input(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


def _reply(state: dict[str, Any]) -> str:
    if "__interrupt__" in state:
        return _PAUSED
    messages = state.get("messages")
    return _text(messages[-1]) if messages else "The conversation is empty. Memory is kept."


def _is_answer(message: dict[str, Any]) -> bool:
    return message["type"] in ("ai", "AIMessageChunk")


def _text(message: dict[str, Any]) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "".join(block if isinstance(block, str) else block.get("text", "") for block in content)
