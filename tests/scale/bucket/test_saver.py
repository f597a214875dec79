"""The checkpointer contract, and delta history through everything that removes or copies."""

from uuid import uuid4

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from store_config.bucket import BucketSaver
from tests.scale.bucket.echo import THREAD, State, echo, say, transcript, turns


async def keys(store):
    return [meta["path"] for meta in await store.list().collect_async()]


async def test_every_capability_conforms(saver):
    @checkpointer_test(name="bucket")
    async def factory():
        yield saver

    results = (await validate(factory)).results
    assert [failure for result in results.values() for failure in result.failures] == []
    assert all(result.passed and result.tests_passed for result in results.values())


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
async def test_history_is_rebuilt_across_snapshots(saver, store, durability):
    await say(saver, *"abcdefghi", durability=durability)
    assert await transcript(store) == turns(*"abcdefghi")


async def test_an_interrupt_is_resumed_by_another_process(saver, store):
    await say(saver, "a", "ask")
    await echo(BucketSaver(store)).ainvoke(Command(resume="yes"), THREAD)
    assert await transcript(store) == [*turns("a"), "ask", "yes"]


async def test_a_subgraph_is_resumed_and_replayed(saver):
    inner = echo(True)
    graph = StateGraph(State).add_node("inner", inner).add_edge(START, "inner").compile(saver)
    await graph.ainvoke({"lines": ["ask"]}, THREAD)
    before = (await graph.aget_state(THREAD)).config
    assert (await graph.ainvoke(Command(resume="yes"), THREAD))["lines"][-1] == "yes"
    assert "__interrupt__" in await graph.ainvoke(None, before)
    assert (await graph.ainvoke(Command(resume="no"), THREAD))["lines"][-1] == "no"


async def test_pruning_at_any_point_keeps_the_conversation(saver, store):
    said = []
    for text in "abcdefghi":
        await say(saver, text)
        said += turns(text)
        if text in "cg":
            await echo(saver).aupdate_state(THREAD, {"lines": ["note"]})
            said.append("note")
        await saver.aprune(["thread"])
        assert await transcript(store) == said
    history = [state.values["lines"] async for state in echo(saver).aget_state_history(THREAD)]
    assert len(history) < 12  # of 29
    assert all(lines and lines == said[: len(lines)] for lines in history)


async def test_a_copy_has_the_history_and_goes_its_own_way(saver, store):
    copy = {"configurable": {"thread_id": "copy"}}
    await say(saver, "a", "b")
    await saver.acopy_thread("thread", "copy")
    await saver.adelete_thread("thread")
    await say(saver, "c", config=copy)
    assert await transcript(store, copy) == turns("a", "b", "c")


@pytest.mark.parametrize("earlier", ["", "ab"])
async def test_a_rolled_back_run_leaves_none_of_its_words(saver, store, earlier):
    run_id = str(uuid4())
    await say(saver, *earlier)
    await say(saver, "regretted", config={**THREAD, "metadata": {"run_id": run_id}})
    await saver.adelete_for_runs([run_id])
    for key in await keys(store):
        assert b"regretted" not in bytes(store.get(key).bytes())
    await say(saver, "c")
    assert await transcript(store) == turns(*earlier, "c")


async def test_deleting_a_thread_leaves_no_object(saver, store):
    await say(saver, "a", config={**THREAD, "metadata": {"run_id": str(uuid4())}})
    await saver.adelete_thread("thread")
    assert await keys(store) == []


async def test_any_thread_id_is_a_thread_of_its_own(saver, store):
    names = ["a", "a/b", "a%2Fb", "..", "سارة", "ab", "x" * 2000]
    for name in names:
        await say(saver, name, config={"configurable": {"thread_id": name}})
    await saver.adelete_thread("a")
    for name in names[1:]:
        assert await transcript(store, {"configurable": {"thread_id": name}}) == turns(name)
    listed = {saved.config["configurable"]["thread_id"] async for saved in saver.alist(None)}
    assert listed == set(names[1:])
