"""Text to work on, a store to work in, a stopwatch, and a way to ask a peer."""

import json
import os
import random
import re
import statistics
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from langgraph.store.base import BaseStore

from hafiz.server import files
from store_config.embeddings import embeddings
from store_config.settings import settings

Corpus = Annotated[Path, typer.Argument(help="A folder of Markdown files.", exists=True)]
Locomo = Annotated[Path, typer.Argument(help="A file in LoCoMo's format.", exists=True)]
Peers = Annotated[Path, typer.Option(help="The Python that has peers/requirements.txt.")]

# A key in the developer's environment must not turn a benchmark into a bill.
os.environ |= {"HAFIZ_MODEL": "offline", "LANGSMITH_TRACING": "false"}


def sentences(corpus: Path) -> list[str]:
    text = "\n".join(path.read_text("utf-8") for path in sorted(corpus.rglob("*.md")))
    found = (each.strip() for each in re.split(r"(?<=[.!?؟])\s+|\n", text))
    return list(dict.fromkeys(s for s in found if 30 < len(s) < 200 and not s.startswith("#")))


def passages(corpus: Path) -> Iterator[str]:
    """An endless, repeatable supply of passages of 400 to 600 characters, mixed from a corpus."""
    choices, dice = sentences(corpus), random.Random(0)
    while True:
        passage = dice.choice(choices)
        while len(passage) < 400:
            passage += " " + dice.choice(choices)
        yield passage


@asynccontextmanager
async def sqlite_store(embed: Any = embeddings) -> AsyncIterator[BaseStore]:
    """An empty store on disk, the same as `hafiz serve` has."""
    os.environ |= {"REDIS_URI": "unused", "DATABASE_URI": "unused"}  # the import insists on them
    from hafiz.server.store import Store

    index: Any = {"embed": embed, "dims": settings().embedding_dims, "text_fields": ["text"]}
    with TemporaryDirectory() as folder:
        os.environ["HAFIZ_DATA_DIR"] = folder
        files.prepare(Path(folder))
        async with files.connect_store() as db:
            store = Store(db, index=index)
            await store.setup()
            yield store


async def timed(work: Awaitable[Any]) -> tuple[float, Any]:
    """The seconds that some work takes, and its result."""
    start = time.perf_counter()
    result = await work
    return time.perf_counter() - start, result


def milliseconds(seconds: list[float]) -> str:
    slow = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    return f"median {statistics.median(seconds) * 1000:.1f} ms, 95% under {slow * 1000:.1f} ms"


def ask_peer(python: Path, script: str, request: object) -> Any:
    """Run a script of peers/ in its own environment, with JSON in and JSON out."""
    command = [python, Path(__file__).parent / "peers" / script]
    reply = subprocess.run(
        command, input=json.dumps(request), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(reply.stdout.splitlines()[-1])
