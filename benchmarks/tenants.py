"""What a turn costs with many tenants in the store, against one."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack
from typing import Any
from unittest.mock import patch

import typer
from langgraph.store.base import BaseStore, PutOp

from agent.rag.ingest import graph as ingest
from benchmarks.common import sqlite_store
from benchmarks.scripted import Scripted, calling
from hafiz_memory import Scope
from hafiz_memory.store import put, read_all, write
from store_config.embeddings import embeddings

USER = Scope("sara", "t0")
QUESTION = "How many days of leave do I get?"


async def fill(store: BaseStore, tenants: int) -> None:
    """One tenant gets ten documents, five facts and ten turns. The others get copies."""
    documents = [{"source": f"{n}.md", "text": f"Grade {n} has {20 + n} days."} for n in range(10)]
    graph: Any = ingest.copy({"store": store})
    await graph.ainvoke({"documents": documents}, context={"user_id": USER.identity})
    hafiz = Scripted(store)
    for n in range(5):
        await hafiz.act(USER.identity, "add", kind="semantic", text=f"Hive {n} has a new queen.")
    for n in range(10):
        await hafiz.say(USER.identity, f"I inspected hive {n} today.")
    items = await read_all(store, USER.shared())
    vector = await embeddings.aembed_query(QUESTION)

    async def free(texts: list[str]) -> list[list[float]]:
        return [vector] * len(texts)

    def copies(tenant: Scope) -> list[PutOp]:
        return [put(tenant.shared(*e.namespace[2:]), e.key, e.value) for e in items]

    with patch.object(type(embeddings), "aembed_documents", staticmethod(free)):
        for n in range(1, tenants):
            await write(store, copies(Scope(tenant=f"t{n}")))


async def measure(tenants: int, turns: int) -> None:
    async with AsyncExitStack() as stack:
        assistants = []
        for count in (1, tenants):
            await fill(store := await stack.enter_async_context(sqlite_store()), count)
            assistants.append(Scripted(store))
        for name, replies in (("A plain turn", 0), ("A turn that searches documents", 1)):
            seconds: list[list[float]] = [[], []]
            for n in range(turns):  # in turn, so that both meet the same load
                for side, hafiz in enumerate(assistants):
                    search = [calling("search_documents", question=QUESTION)] * replies
                    start = time.process_time()
                    await hafiz.say(USER.identity, f"{QUESTION} ({name} {n} {side})", *search)
                    seconds[side].append(time.process_time() - start)
            one, many = (statistics.median(each) * 1000 for each in seconds)
            print(f"{name}: {one:.0f} ms with 1, {many:.0f} ms with {tenants:,}: {many / one:.2f}x")


def main(tenants: int = 1000, turns: int = 20) -> None:
    """Print the median CPU time of a turn."""
    asyncio.run(measure(tenants, turns))


if __name__ == "__main__":
    typer.run(main)
