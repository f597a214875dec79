"""What memory reads from the store, and its CPU time, as a user's history grows.

The embedder is a stand-in that hashes words, so that no figure includes embedding.
"""

import asyncio
import json
import statistics
import time
import tracemalloc
import uuid
import zlib
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import orjson
import typer
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore, Op

from benchmarks.common import sqlite_store
from hafiz_memory import Memory, MemoryClient, Scope

app = typer.Typer()
Chats = Annotated[Path, typer.Argument(help="BEAM's 500K chats, each with `items`.", exists=True)]
Postgres = Annotated[str, typer.Option(help="The URL of an empty database with pgvector.")]

DIMS = 384


def hashed(texts: list[str]) -> list[list[float]]:
    vectors = np.full((len(texts), DIMS), 1e-3)
    for vector, text in zip(vectors, texts, strict=True):
        for word in text[:600].lower().split():
            vector[zlib.crc32(word.encode()) % DIMS] += len(word) > 3
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).tolist()  # type: ignore[no-any-return]


class Counting(BaseStore):
    """Counts the bytes of every value that a store returns."""

    def __init__(self, store: BaseStore) -> None:
        self._store, self.read = store, 0

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        raise NotImplementedError

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        results = await self._store.abatch(ops)
        items = (i for each in results for i in (each if isinstance(each, list) else [each]))
        self.read += sum(len(orjson.dumps(item.value)) for item in items if hasattr(item, "value"))
        return results


class Instant(GenericFakeChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self


@asynccontextmanager
async def opened(postgres: str) -> AsyncIterator[Counting]:
    if not postgres:
        async with sqlite_store(hashed) as store:
            yield Counting(store)
        return
    from langgraph.store.postgres import AsyncPostgresStore

    index: Any = {"embed": hashed, "dims": DIMS, "fields": ["text"]}
    async with AsyncPostgresStore.from_conn_string(postgres, index=index) as database:
        await database.setup()
        yield Counting(database)


def turns_in(folder: Path) -> list[dict[str, str]]:
    chats = [json.loads(path.read_bytes()) for path in sorted(folder.glob("chat-*.json"))]
    return [item for chat in chats for item in chat["items"]]


async def user_with(store: BaseStore, turns: Iterable[dict[str, str]], count: int) -> MemoryClient:
    """The chats are repeated as often as it takes, ten turns a day."""
    client, first = MemoryClient(store, Scope(uuid.uuid4().hex)), datetime(1995, 1, 1, tzinfo=UTC)
    items = [
        {"text": f"{n}. {turn['text']}", "reply": f"{n}. {turn['reply']}"}
        | {"at": (first + n * timedelta(days=0.1)).isoformat()}
        for n, turn in enumerate(islice(cycle(turns), count))
    ]
    for start in range(0, count, 5000):
        await client.aimport_items(items[start : start + 5000])
    return client


async def cost(store: Counting, work: Awaitable[Any]) -> tuple[float, float, float]:
    """Megabytes read, this process's CPU seconds, and seconds by the clock."""
    read, cpu, began = store.read, time.process_time(), time.perf_counter()
    await work
    return (store.read - read) / 1e6, time.process_time() - cpu, time.perf_counter() - began


@app.command()
def turn(folder: Chats, postgres: Postgres = "", messages: int = 30) -> None:
    """A turn for a user with 500 turns and with 5,000. Each is had by a new, cold agent."""
    turns = turns_in(folder)

    async def measure(count: int) -> None:
        async with opened(postgres) as store:
            user, costs = (await user_with(store, turns, count)).scope.user, []
            saver = InMemorySaver()

            async def say(number: int, said: dict[str, str]) -> tuple[float, float, float]:
                model = Instant(messages=iter([said["reply"]]))
                agent = create_agent(model, middleware=[Memory()], store=store, checkpointer=saver)
                config: Any = {"configurable": {"thread_id": str(number // 5), "user_id": user}}
                return await cost(store, agent.ainvoke({"messages": [said["text"]]}, config))

            for number, said in enumerate(turns[7::41][:messages]):
                costs.append(await say(number, said))
            tracemalloc.start()
            await say(1000, turns[3])
            kept, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        read, cpu, clock = zip(*costs, strict=True)
        print(
            f"{count:,} turns: read {statistics.mean(read):.2f} MB a turn (first {read[0]:.2f}, "
            f"at most {max(read):.2f}); median CPU {statistics.median(cpu):.3f} s (the first "
            f"{cpu[0]:.3f}), by the clock {statistics.median(clock):.3f} s; "
            f"{peak / 1e6:.1f} MB allocated at the peak of a turn, {kept / 1e6:.1f} MB after it"
        )

    for count in (500, 5000):
        asyncio.run(measure(count))


@app.command()
def operations(
    folder: Chats, postgres: Postgres = "", chars: int = 300, most: int = 100_000
) -> None:
    """List, forget and export with 10,000 turns and 100,000, each side cut to `chars`."""
    turns = [{side: t[side][:chars] for side in ("text", "reply")} for t in turns_in(folder)]

    async def measure(count: int) -> None:
        async with opened(postgres) as store:
            client = await user_with(store, turns, count)
            fact = await client.aremember("I take 100 mg of sertraline")
            await client.arecord("I take 100 mg of sertraline. What now?", "Sleep well.")
            lists = [await cost(store, client.alist(limit=200)) for _ in range(21)]
            for name, (read, cpu, clock) in {
                "list 200": sorted(lists, key=lambda each: each[1])[10],  # too quick to time once
                "forget": await cost(store, client.aforget([fact.id])),
                "export": await cost(store, client.aexport()),
            }.items():
                print(f"{count:,} turns, {name}: {read:.1f} MB, CPU {cpu:.4f} s, {clock:.3f} s")

    for count in (most // 10, most):
        asyncio.run(measure(count))


if __name__ == "__main__":
    app()
