"""Turns a second with many users at once, against a graph that does nothing, on one server."""

import asyncio
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import typer

from benchmarks.common import Locomo, timed
from benchmarks.server import running
from hafiz.client import connect
from hafiz.evaluation.locomo import read_conversations


def main(locomo: Locomo, users: int = 20, turns: int = 10) -> None:
    """Each of USERS holds a conversation of TURNS, waiting for every reply."""
    said = (turn["text"] for talk in read_conversations(locomo) for turn in talk.turns)
    statements = (text for text in said if "?" not in text)
    rates = {}
    with TemporaryDirectory() as folder, running(folder) as server:
        for graph in ("noop", "assistant"):
            asyncio.run(crowd(server.url, graph, statements, users=2, turns=2))  # warm up
            seconds = asyncio.run(crowd(server.url, graph, statements, users, turns))
            rates[graph] = users * turns / seconds
            print(f"{graph}: {rates[graph]:.1f} turns/s")
    print(f"{rates['assistant'] / rates['noop']:.2f}x the rate")


async def crowd(url: str, graph: str, statements: Iterator[str], users: int, turns: int) -> float:
    async with connect(url) as server:

        async def converse(user: str) -> None:
            thread = (await server.sdk.threads.create())["thread_id"]
            for _ in range(turns):
                await server.run(graph, {"messages": next(statements)}, thread=thread, user_id=user)

        seconds, _ = await timed(asyncio.gather(*(converse(f"user{n}") for n in range(users))))
    return seconds


if __name__ == "__main__":
    typer.run(main)
