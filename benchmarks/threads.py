"""What a turn costs `hafiz serve` in CPU and storage as one thread grows. Linux only."""

import asyncio
import json
import os
import random
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.common import sentences
from benchmarks.server import Running, running
from hafiz.client import connect
from hafiz.server import files
from tests.support.openai_mock import OpenAIMock

_SENTENCES = sentences(Path(__file__).with_name("handbooks") / "en")
_dice = random.Random(0)


def main(turns: int = 1000) -> None:
    """CPU is the mean over the turns from a tenth below each length to a tenth above, or 25."""
    with TemporaryDirectory() as folder, OpenAIMock(lambda request: _text(6)) as model:
        os.environ |= model.env | {"HAFIZ_REFLECT_AFTER_SECONDS": "86400"}
        with running(folder) as server:
            asyncio.run(_converse(server, Path(folder, files.THREADS), turns))


async def _converse(server: Running, database: Path, turns: int) -> None:
    lengths, cpu, stored, state_size = [50, turns // 4, turns // 2, turns], [], {}, {}
    async with connect(server.url) as user:
        thread = await user.thread()
        for turn in range(turns + _margin(turns) + 1):
            cpu.append(_cpu_seconds(server))
            state = await user.run("assistant", {"messages": _text(2)}, thread=thread)
            if turn + 1 in lengths:
                stored[turn + 1] = _bytes_in(database)
                state_size[turn + 1] = len(json.dumps(state))
        # The user's memory has grown too. A new thread of theirs shows what that alone costs.
        thread, again = await user.thread(), []
        for _ in range(76):
            again.append(_cpu_seconds(server))
            await user.run("assistant", {"messages": _text(2)}, thread=thread)
    for length in lengths:
        print(
            f"{length} turns: {_milliseconds(cpu, length):.0f} ms of CPU a turn, "
            f"{stored[length] / 10**6:.1f} MB stored, state of {state_size[length] / 10**6:.2f} MB"
        )
    print(f"50 turns, in that user's next thread: {_milliseconds(again, 50):.0f} ms of CPU a turn")


def _milliseconds(cpu: list[float], length: int) -> float:
    margin = _margin(length)
    return 1000 * (cpu[length + margin] - cpu[length - margin]) / (2 * margin)


def _margin(length: int) -> int:
    return max(25, length // 10)


def _text(length: int) -> str:
    return " ".join(_dice.choices(_SENTENCES, k=length))


def _cpu_seconds(server: Running) -> float:
    user, system = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _bytes_in(database: Path) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with closing(sqlite3.connect(database)) as db:
        return int(db.execute(query).fetchone()[0])


if __name__ == "__main__":
    typer.run(main)
