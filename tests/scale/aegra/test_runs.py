"""Runs on two processes that share one database."""

import asyncio

import psycopg
import pytest
from langgraph_sdk.errors import ConflictError

from tests.scale.aegra import cluster
from tests.scale.aegra.cluster import MOCK, eventually, memories, message, said
from tests.support.openai_mock import call

QUIET = {"model": MOCK, "learn": False}


async def start(user, thread, text, context=QUIET, **options):
    run = await user.sdk.runs.create(
        thread, "assistant", input=message(text), context=context, **options
    )
    return run["run_id"]


async def outcome(user, thread, run):
    async def ended():
        status = (await user.sdk.runs.get(thread, run))["status"]
        return status not in ("pending", "running") and status

    return await eventually(ended)


async def test_twenty_turns_on_one_thread_are_kept_and_starve_nobody(join, gate):
    user, other = await join(), await join()
    thread = await user[0].thread()
    texts = [f"turn {n}" for n in range(20)]
    runs = await asyncio.gather(*(start(user[n % 2], thread, texts[n]) for n in range(20)))
    await gate.until_reached()

    # Nineteen runs wait, which is more than both processes have workers.
    for each in other:
        reply = await each.run("assistant", message("hello"), thread=await each.thread())
        assert reply["messages"][-1]["type"] == "ai"
    assert gate.reached == 1

    gate.open()
    assert [await outcome(user[0], thread, run) for run in runs] == ["success"] * 20
    asked = await said(user[1], thread)
    assert sorted(asked) == sorted(texts)
    assert await said(user[1], thread, "ai") == [f"re {text}" for text in asked]


async def test_a_busy_thread_rejects_interrupts_or_queues_as_asked(join, gate):
    here, there = await join()
    thread = await here.thread()
    first = await start(here, thread, "first")
    await gate.until_reached()
    with pytest.raises(ConflictError):
        await start(there, thread, "rejected", multitask_strategy="reject")
    second = await start(there, thread, "second", multitask_strategy="interrupt")
    assert await outcome(here, thread, first) == "interrupted"
    later = [await start(user, thread, text) for user, text in [(here, "3rd"), (there, "4th")]]
    gate.open()
    assert [await outcome(here, thread, run) for run in [second, *later]] == ["success"] * 3
    assert await said(here, thread) == ["first", "second", "3rd", "4th"]


async def test_a_delayed_run_waits_and_holds_nothing_up(join):
    here, there = await join()
    thread = await here.thread()
    distant = await start(here, thread, "in an hour", after_seconds=3600)
    soon = await start(there, thread, "soon", after_seconds=1)
    assert await outcome(here, thread, soon) == "success"
    assert (await here.sdk.runs.get(thread, distant))["status"] == "pending"
    assert await said(here, thread) == ["soon"]


async def test_an_expired_history_goes_and_the_conversation_stays(join):
    here, there = await join()
    thread = await cluster.expire_history(here)
    assert await said(there, thread) == ["one", "two"]
    assert len(await there.sdk.threads.get_history(thread)) == 1
    await there.run("assistant", message("three"), thread=thread, learn=False)
    assert await said(here, thread) == ["one", "two", "three"]


async def test_a_stream_names_the_cause_of_a_refusal(join):
    assert "'nothing'" in await cluster.streamed_refusal((await join())[0])


async def test_the_other_process_finishes_a_killed_ones_run(pair, join, services, mock, gate):
    user = await join()
    thread = await user[0].thread()
    mock.script(call("remember", text="I keep bees.", quote="I keep bees"))
    run = await start(user[0], thread, "I keep bees", {"model": MOCK})
    await gate.until_reached()  # the fact is saved, and the model is being asked for its reply
    queued = await start(user[0], thread, "and then?")

    with psycopg.connect(services["DATABASE_URL"]) as db:
        [worker] = db.execute("SELECT claimed_by FROM runs WHERE run_id = %s", [run]).fetchone()
    [doomed] = [n for n in (0, 1) if f"-{pair[n].child.pid}-worker" in worker]
    survivor = user[1 - doomed]
    pair[doomed].kill()
    try:
        gate.open()
        assert await outcome(survivor, thread, run) == "success"
        assert await outcome(survivor, thread, queued) == "success"
    finally:
        pair[doomed].start()

    assert await said(survivor, thread) == ["I keep bees", "and then?"]
    assert await said(survivor, thread, "ai") == ["", "re I keep bees", "re and then?"]
    assert sorted(each["kind"] for each in await memories(survivor)) == ["episodic", "semantic"]
