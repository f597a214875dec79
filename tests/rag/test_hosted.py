"""The limits of the hosted platform's store, met through its real client."""

import asyncio
import runpy

import pytest

from agent.rag.index import Index
from hafiz_memory.formats import Format
from hafiz_memory.store import nearest, read_all
from store_config import embeddings
from tests.support.graphs import Hafiz
from tests.support.grpc_store import grpc_store
from tests.support.openai_mock import call, text_of

NOTES = Format("note", embedder=embeddings.embeddings)


@pytest.fixture
async def store():
    # The server loads the file anew by its path, so its embedder is not the graphs' own object.
    async with grpc_store(runpy.run_path(embeddings.__file__)["embeddings"]) as hosted:
        yield hosted


async def test_a_batch_of_records_is_embedded_in_one_request(store, openai, configure):
    configure(HAFIZ_EMBEDDINGS="openai:text-embedding-3-small")
    index = await Index(store, ("notes", "all"), NOTES).refresh()
    await index.write({str(n): {"text": f"Hosted passage {n}"} for n in range(64)})
    assert (openai.embedding_requests, len(openai.embedded)) == (1, 64)
    assert len(await nearest(store, index.namespace, "passage", 100)) == 64


async def test_large_reads_and_writes_succeed_and_fail_nobody_else(store):
    index = await Index(store, ("notes", "all"), NOTES).refresh()
    await index.write({str(n): {"text": f"Note {n}", "more": "x" * 150_000} for n in range(30)})
    await store.aput(("other",), "key", {"small": True})
    reading = asyncio.gather(
        *(read_all(store, index.namespace) for _ in range(3)),
        *(nearest(store, index.namespace, f"note {n}", 40) for n in range(3)),
    )
    while not reading.done():
        assert await store.aget(("other",), "key")
    assert [len({item.key for item in items}) for items in reading.result()] == [30] * 6


async def test_a_user_is_remembered_and_erased(store, openai):
    hafiz = Hafiz(store)
    openai.script(call("remember", text="Keeps bees", quote="I keep bees"), "Noted.")
    await hafiz.say("I keep bees")
    await hafiz.say("My hives stand in the orchard")
    await hafiz.say("Where are my beehives?")
    assert "Keeps bees" in text_of(openai.requests[-1], "system")
    assert "orchard" in text_of(openai.requests[-1], "user")
    await hafiz.memory("erase")
    assert "bees" not in await hafiz.everything_stored()
