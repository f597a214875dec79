"""Turns a second on Aegra with one server process and with two: `python -m benchmarks.scale`.

Twenty users talk at once to the offline model, with the real embedder, tokens and queued
reflections. It needs the programs that docs/deployment.md installs.
"""

import asyncio
import os
import secrets
import statistics
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from deploy.processes import HOST, free_ports
from deploy.services import aegra, databases
from hafiz.client import connect
from store_config.auth.tokens import mint
from store_config.encoders import prepare

USERS, TURNS = 20, 6


async def talk(url: str, name: str, turns: int) -> list[float]:
    """One new user's conversation. Returns the seconds that each turn took."""
    seconds = []
    async with connect(url, mint(name, timedelta(hours=1))) as user:
        thread = await user.thread()
        for turn in range(turns):
            message = {"role": "user", "content": f"I am {name}, and I have read {turn} books."}
            start = time.perf_counter()
            state = await user.run("assistant", {"messages": [message]}, thread=thread)
            seconds.append(time.perf_counter() - start)
            if len(state["messages"]) != 2 * (turn + 1):
                raise SystemExit("A turn was lost.")
    return seconds


async def crowd(urls: list[str], turns: int) -> list[float]:
    talks = [talk(urls[n % len(urls)], secrets.token_hex(4), turns) for n in range(USERS)]
    return [each for seconds in await asyncio.gather(*talks) for each in seconds]


def main() -> None:
    os.environ.update(
        HAFIZ_AUTH_SECRET=secrets.token_hex(32),
        HAFIZ_MODEL="offline",
        HAFIZ_REFLECT_AFTER_SECONDS="3600",
        LANGSMITH_TRACING="false",
    )
    prepare()
    print(f"{USERS} users, {TURNS} turns each, {os.cpu_count()} cores shared by everything")
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        (folder := Path(name)).chmod(0o755)  # under root, PostgreSQL runs as nobody
        env, urls = stack.enter_context(databases(folder)), []
        for port in free_ports(2):
            stack.enter_context(aegra(port, env, folder / f"{port}.log"))
            urls.append(f"http://{HOST}:{port}")
            asyncio.run(crowd(urls, 1))  # loads the embedder
            start = time.perf_counter()
            seconds = asyncio.run(crowd(urls, TURNS))
            rate = len(seconds) / (time.perf_counter() - start)
            median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
            print(
                f"{len(urls)} running: {rate:.1f} turns/s, median {median:.2f} s, p95 {slow:.2f} s"
            )


if __name__ == "__main__":
    main()
