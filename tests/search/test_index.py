"""The keyword index, and its mirror of the store."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.migrations import Format
from agent.records import read_all
from agent.search.index import Index
from agent.search.keywords import KeywordIndex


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
    return Index(store, ("notes", "all"), Format("note"), lambda record: record["note"])


async def test_each_process_sees_the_others_writes_and_deletes(store):
    one, two = await process(store).refresh(), await process(store).refresh()
    await two.write({"a": {"note": "apples"}})
    await one.write({"b": {"note": "pears"}})
    assert list((await one.refresh()).keywords.search("apples", 5)) == ["a"]
    await one.write({"a": None})
    assert list((await two.refresh()).records) == ["b"]
    assert two.keywords.search("apples", 5) == {}


async def test_a_process_does_not_reload_after_its_own_write(store):
    mirror = await process(store).refresh()
    await mirror.write({"a": {"note": "apples"}})
    before = mirror.records
    assert (await mirror.refresh()).records is before


async def test_stamps_stay_few_over_many_restarts(store):
    watcher = await process(store).refresh()
    for number in range(40):
        await (await process(store).refresh()).write({str(number): {"note": "x"}})
    assert len(await read_all(store, ("notes", "all~stamps"))) <= 17
    assert len((await watcher.refresh()).records) == 40


async def test_read_all_has_no_page_size(store):
    for number in range(20_001):
        store.put(("many",), str(number), {}, index=False)
    assert len(await read_all(store, ("many",))) == 20_001
