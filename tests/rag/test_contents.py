"""Opening and changing a collection costs what changed, and the reranker stops when it can."""

import copy
from base64 import b64decode

import pytest
from langgraph.runtime import Runtime

from agent.rag import access, collection, retrieval, snapshots
from hafiz_memory.store import read_all
from store_config.embeddings import embeddings
from tests.rag.indexes import Hosted
from tests.rag.support import ASK_LEAVE, HANDBOOK, LEAVE, Library

NAMESPACE = ("documents", "default", "all")
SNAPSHOT = ("documents", "default", "snapshot")
NEW_LEAVE = {"source": "leave.md", "text": LEAVE}
RULES = {f"rule-{n}": f"Garden rule number {n}." for n in range(30)}


@pytest.fixture
async def large(monkeypatch):
    """A collection that is large enough for a snapshot of several parts."""
    monkeypatch.setattr(collection, "_SAVE_AFTER", 20)
    monkeypatch.setattr(snapshots, "_PART", 2_000)
    library = Library(Hosted(index={"embed": embeddings, "dims": 384, "fields": ["text"]}))
    await library.add(RULES | HANDBOOK)
    assert len(await read_all(library.store, SNAPSHOT)) > 2
    return library


async def opened(store):
    """The collection, and the sources of the passages and manifests that opening it read."""
    store.read.clear()
    index = await collection.contents_of(Runtime(store=store), "default")
    return index, {item.value["source"] for item in store.read if item.namespace == NAMESPACE}


async def test_a_new_process_reads_only_what_changed_since_the_snapshot(large):
    await large.change({"remove": ["rule-2"]})
    await large.add({"new": "Zebras may graze."})
    index, read = await opened(copy.copy(large.store))
    assert read == {"new"}
    warm, _ = await opened(large.store)
    assert index.records == warm.records
    for query in ("zebras", "garden rule number 2"):
        assert index.keywords.search(query, 50) == pytest.approx(warm.keywords.search(query, 50))


@pytest.mark.parametrize("change", [{"remove": ["leave.md"]}, {"documents": [NEW_LEAVE]}])
async def test_the_snapshot_keeps_no_word_of_a_removed_passage(large, change):
    async def saved():
        parts = sorted(await read_all(large.store, SNAPSHOT), key=lambda part: int(part.key))
        return b"".join(b64decode(part.value["data"]) for part in parts)

    assert b"parental" in await saved()
    await large.change(change)
    assert (b"parental" in await saved(), b"garden" in await saved()) == (False, True)


async def test_a_running_process_reads_only_the_document_that_changed(large):
    await opened(other := copy.copy(large.store))
    await large.add({"new": "Zebras may graze."})
    index, read = await opened(other)
    assert read == {"new"}
    assert index.keywords.search("zebras", 1)


@pytest.mark.parametrize("fault", ["none", "cut off", "mixed", "other code"])
@pytest.mark.needs("agent/offline")
async def test_without_a_sound_snapshot_it_opens_whole_and_saves_one(large, monkeypatch, fault):
    parts = await read_all(large.store, SNAPSHOT)
    for part in {"none": parts, "cut off": parts[1:2]}.get(fault, []):
        await large.store.adelete(SNAPSHOT, part.key)
    if fault == "mixed":
        await large.store.aput(SNAPSHOT, "1", parts[1].value | {"id": "another"}, index=False)
    if fault == "other code":
        monkeypatch.setattr(snapshots, "_CODE", "another")
    assert (await opened(copy.copy(large.store)))[1] == {*RULES, *HANDBOOK}
    assert (await opened(restarted := copy.copy(large.store)))[1] == set()
    assert LEAVE in (await Library(restarted).ask(ASK_LEAVE))["answer"]


async def test_a_snapshot_does_not_hide_a_change_of_embedder(large, openai, configure):
    configure(HAFIZ_EMBEDDINGS="openai:text-embedding-3-large")
    assert (await opened(large.store))[0].outdated
    assert (await large.change({"reembed": True}))["reembedded"] == len(RULES) + 6
    index, read = await opened(copy.copy(large.store))
    assert (index.outdated, read) == (set(), set())


async def test_an_emptied_collection_leaves_no_snapshot_or_name(large):
    runtime = Runtime(store=large.store)
    assert await access.all_collections(runtime) == ["default"]
    await Library(copy.copy(large.store)).add({"a": "New"}, collection="a.b")
    await large.change({"keep": []})
    assert await access.all_collections(runtime) == ["a.b"]
    left = await read_all(large.store, NAMESPACE[:2])
    assert {item.namespace[-1] for item in left} == {"all~stamps"}


async def test_pruning_removes_what_an_interrupted_first_ingest_left(store):
    index = await collection.contents_of(Runtime(store=store), "default")
    await index.write({"key": {"source": "half.md", "heading": "", "text": "Never listed"}})
    await Library(copy.copy(store)).change({"keep": []})
    assert await read_all(store, NAMESPACE) == []


@pytest.mark.parametrize(("answer_at", "read"), [(2, 4), (5, 8), (None, 10)])
async def test_the_reranker_reads_on_until_it_meets_a_clear_answer(answer_at, read):
    found = [
        {"passage": {"source": "a", "text": text}, "similarity": 1 - n / 20, "keywords": 0.3}
        for n in range(10)
        for text in [LEAVE if n == answer_at else f"Cats nap {n} times."]
    ]
    ranking = await retrieval.ranked(ASK_LEAVE, found)
    assert [each.logit is not None for each in ranking] == [True] * read + [False] * (10 - read)
    assert (ranking[0].passage["text"] == LEAVE) == (answer_at is not None)
    scores = [each.passage["score"] for each in ranking]
    assert scores == sorted(scores, reverse=True)
