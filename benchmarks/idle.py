"""The memory of a server at rest, after it has ingested, answered and remembered."""

import asyncio
import os
import time
from tempfile import TemporaryDirectory

import benchmarks.common  # noqa: F401  (it turns tracing and hosted models off)
from benchmarks.server import running
from hafiz.client import connect
from tests.support.openai_mock import OpenAIMock

LEAVE = {"source": "leave.md", "text": "Every employee gets 26 days of annual leave."}


async def use(url: str) -> None:
    async with connect(url) as server:
        await server.run("ingest", {"documents": [LEAVE]})
        await server.run("rag", {"question": "How many days of annual leave do I get?"})
        await server.run("assistant", {"messages": "I live in Tehran."})


def measure(title: str) -> None:
    with TemporaryDirectory() as folder, running(folder) as server:
        asyncio.run(use(server.url))
        time.sleep(3)
        print(f"{title}: {server.megabytes():,} MB, started in {server.seconds:.1f} s")


if __name__ == "__main__":
    measure("local models")
    with OpenAIMock() as mock:
        hosted = {"HAFIZ_EMBEDDINGS": "openai:text-embedding-3-small", "HAFIZ_RERANKER": "off"}
        os.environ |= mock.env | hosted
        measure("hosted models, no reranker")
