"""The keyword index, and its mirror of the store."""

import asyncio
import random
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore

from agent.migrations import Format
from agent.rag import index as changes
from agent.rag.index import Index
from agent.rag.keywords import KeywordIndex
from hafiz_memory.store import read_all, read_items
from tests.rag.indexes import Hosted


def index_of(texts):
    index = KeywordIndex()
    for key, text in texts.items():
        index.add(key, text)
    return index


def test_keywords_match_through_affixes_and_spelling():
    index = index_of({"leave": "وللموظفين إجازاتهم السنوية", "books": "کتاب‌های کتابخانه"})
    assert list(index.search("اجازات الموظف", 1)) == ["leave"]
    assert list(index.search("كتاب", 5)) == ["books"]
    assert index.search("zebra", 5) == {}


text = st.lists(st.sampled_from(["tea", "teapot", "چای", "a"]), min_size=1).map(" ".join)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.none() | text)), text)
def test_an_edited_index_scores_like_a_fresh_one(edits, query):
    edited, final = KeywordIndex(), {}
    for key, value in edits:
        if value:
            edited.add(key, value)
            final[key] = value
        else:
            edited.remove(key)
            final.pop(key, None)
    assert edited.search(query, 9) == pytest.approx(index_of(final).search(query, 9))


def process(store):
    return Index(store, ("notes", "all"), Format("note"))


async def test_each_process_sees_the_others_writes_and_deletes(store):
    one, two = await process(store).refresh(), await process(store).refresh()
    await two.write({"a": {"text": "apples"}})
    await one.write({"b": {"text": "pears"}})
    assert (await one.refresh()).records["a"]["text"] == "apples"
    await one.write({"a": None})
    assert list((await two.refresh()).records) == ["b"]


async def test_a_process_does_not_reload_after_its_own_write(store):
    mirror = await process(store).refresh()
    await mirror.write({"a": {"text": "apples"}})
    before = mirror.records
    assert (await mirror.refresh()).records is before


async def test_stamps_stay_few_over_many_restarts(store):
    watcher = await process(store).refresh()
    for number in range(40):
        await (await process(store).refresh()).write({str(number): {"text": "x"}})
    assert len(await read_all(store, ("notes", "all~stamps"))) <= 17
    assert len((await watcher.refresh()).records) == 40


async def test_read_all_has_no_page_size(store):
    for number in range(20_001):
        store.put(("many",), str(number), {}, index=False)
    assert len(await read_all(store, ("many",))) == 20_001


@given(st.dictionaries(st.sampled_from("abcd"), text), st.sampled_from("abcd"), text)
def test_a_loaded_index_goes_on_like_the_one_that_was_dumped(texts, removed, query):
    index = index_of(texts | {removed: "secret"})
    index.remove(removed)
    assert b"secret" not in index.dump()
    loaded = KeywordIndex.load(index.dump())
    loaded.add("e", "tea cup")
    final = {key: value for key, value in texts.items() if key != removed} | {"e": "tea cup"}
    assert loaded.search(query, 9) == pytest.approx(index_of(final).search(query, 9))


async def test_a_process_reads_only_what_another_changed():
    store = Hosted()
    one, two = await process(store).refresh(), await process(store).refresh()
    await one.write({str(n): {"text": "x"} for n in range(300)})
    assert len((await two.refresh()).records) == 300
    await one.write({"0": None, "1": {"text": "y"}})
    store.read.clear()
    assert (await two.refresh()).records == one.records
    assert [item.key for item in store.read if item.namespace == one.namespace] == ["1"]


step = st.tuples(st.integers(0, 2), st.sampled_from(["put", "delete", "read", "erase", "restart"]))


@given(st.lists(st.tuples(step, st.sampled_from("abc")), min_size=10, max_size=40))
def test_processes_agree_after_any_writes_erasures_and_restarts(steps):
    async def play():
        store = InMemoryStore()
        processes = [process(store) for _ in range(3)]
        for number, ((who, action), key) in enumerate(steps):
            if action == "restart":
                processes[who] = process(store)
            elif action == "erase":
                for item in await read_all(store, ("notes",)):
                    await store.adelete(item.namespace, item.key)
            index = await processes[who].refresh(force=action == "erase")
            if action in ("put", "delete", "erase"):
                await index.write({key: None if action == "delete" else {"text": str(number)}})
        stored = {item.key: item.value for item in await read_all(store, ("notes", "all"))}
        for index in processes:
            assert (await index.refresh()).records == stored

    with patch.multiple(changes, _MAX_STAMPS=3, _MAX_KEYS=3):
        asyncio.run(play())


@pytest.mark.parametrize("sizes", [[10] * 100 + [90_000] * 100, [400_000] * 20])
async def test_every_read_fits_a_hosted_store_s_reply(sizes):
    store = Hosted()
    for number, size in enumerate(sizes):
        store.put(("large",), str(number), {"text": "x" * size})
    keys = [item.key for item in await read_all(store, ("large",))]
    assert len(keys) == len(sizes)
    assert all((await read_items(store, ("large",), keys)).values())


async def test_read_all_finds_what_pages_in_an_unsteady_order_skip():
    class Unsteady(InMemoryStore):
        async def abatch(self, ops):
            """Each 50 items were written at the same time, and come in any order."""
            [search] = ops
            dice = random.Random(f"{search.offset} {search.limit}")
            items = self.search(search.namespace_prefix, limit=1000)
            items.sort(key=lambda item: (int(item.key) // 50, dice.random()))
            return [items[search.offset : search.offset + search.limit]]

    store = Unsteady()
    for number in range(500):
        store.put(("tied",), str(number), {})
    assert len(await read_all(store, ("tied",))) == 500
