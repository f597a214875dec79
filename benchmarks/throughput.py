"""Turns a second with many users at once, against a bare agent, on one server."""

import asyncio
import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from uuid import uuid4

import typer

from benchmarks.common import Locomo, timed
from benchmarks.server import running
from hafiz.client import Connection, connect
from hafiz.evaluation.locomo import read_conversations
from hafiz.server import files
from tests.support.openai_mock import OpenAIMock


def main(
    locomo: Locomo,
    users: int = 20,
    turns: int = 10,
    rounds: int = 2,
    model_seconds: Annotated[float, typer.Option(help="How long the model takes.")] = 0,
    old_threads: Annotated[int, typer.Option(help="Finished conversations of two turns.")] = 0,
) -> None:
    """Each of USERS holds a conversation of TURNS, waiting for every reply.

    For a crowd on a slow model: --users 100 --model-seconds 2. Both graphs run on the same server,
    whose default number of runs at once gives every user of either a job.
    """
    said = (turn["text"] for talk in read_conversations(locomo) for turn in talk.turns)
    statements = cycle(text for text in said if "?" not in text)
    rates: dict[str, list[float]] = {"bare": [], "assistant": []}

    def reply(request: object) -> str:
        time.sleep(model_seconds)
        return "OK."

    with TemporaryDirectory() as folder, OpenAIMock(reply) as model:
        os.environ |= model.env
        if old_threads:
            with running(folder) as server:
                asyncio.run(crowd(server.url, "assistant", statements, users=1, turns=2))
            copy_conversation(Path(folder, files.THREADS), old_threads)
        with running(folder) as server:
            for graph in rates:
                asyncio.run(crowd(server.url, graph, statements, users=1, turns=2))  # warm up
            for graph in [*rates] * rounds:  # From the second round on, the users have a past.
                seconds = asyncio.run(crowd(server.url, graph, statements, users, turns))
                rates[graph].append(users * turns / seconds)
                print(f"{graph}: {rates[graph][-1]:.1f} turns/s")
            print(f"started in {server.seconds:.1f} s, peak memory {server.peak_megabytes():,} MB")
    ratios = (ours / bare for bare, ours in zip(*rates.values(), strict=True))
    print(", ".join(f"{ratio:.2f}x" for ratio in ratios), "the rate")


def copy_conversation(database: Path, times: int) -> None:
    """Repeat the thread and run rows of the one finished conversation, with new ids."""
    query = """SELECT kind, id, CAST(data AS TEXT) FROM rows
    WHERE json_extract(CAST(data AS TEXT), '$.status') IN ('idle', 'success')"""
    with closing(sqlite3.connect(database)) as db, db:
        rows = db.execute(query).fetchall()
        for _ in range(times):
            text = json.dumps(rows)
            for _, old, _ in rows:
                text = text.replace(old, str(uuid4()))
            db.executemany("INSERT INTO rows VALUES (?, ?, CAST(? AS BLOB))", json.loads(text))


async def crowd(url: str, graph: str, statements: Iterator[str], users: int, turns: int) -> float:
    async def converse(server: Connection) -> None:
        thread = (await server.sdk.threads.create())["thread_id"]
        for _ in range(turns):
            await server.run(graph, {"messages": next(statements)}, thread=thread)

    async with AsyncExitStack() as stack:
        # A client for each user: one for all would open at most 100 connections.
        clients = [connect(url, user=f"user{n}") for n in range(users)]
        servers = [await stack.enter_async_context(client) for client in clients]
        seconds, _ = await timed(asyncio.gather(*map(converse, servers)))
    return seconds


if __name__ == "__main__":
    typer.run(main)
