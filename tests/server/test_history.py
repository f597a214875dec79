"""History, forks, copies, rollback and expiry on SQLite, where `messages` is stored as changes."""

import asyncio
import json
import secrets
import sqlite3
import subprocess
import sys
from contextlib import closing
from uuid import uuid4

import httpx
import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph_sdk.errors import NotFoundError

from hafiz.server import files
from tests.support.sdk import (
    EVERY_SECOND,
    HANDBOOK,
    QUESTION,
    echoed,
    first_cron_run,
    new_thread,
    say,
    start,
    tool,
    transcript,
    until,
)

pytestmark = pytest.mark.slow

SOON = 0.03  # minutes
SERVER_ENV = {"LANGGRAPH_THREAD_TTL": json.dumps({"sweep_interval_minutes": 0.005})}


async def conversation(client, *texts, **options):
    thread = await new_thread(client)
    for text in texts:
        await say(client, thread, text, **options)
    return thread


async def turn_ends(client, thread):
    history = await client.threads.get_history(thread, limit=200)
    return [
        state
        for state in reversed(history)
        if state["values"].get("messages") and not state["next"]
    ]


async def is_pruned(client, thread):
    return len(await client.threads.get_history(thread)) == 1


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
async def test_a_fork_sees_only_its_own_past(client, durability):
    thread = await conversation(client, "one", "two", durability=durability)
    first, second = await turn_ends(client, thread)
    assert [len(state["values"]["messages"]) for state in (first, second)] == [2, 4]

    await say(client, thread, "other", checkpoint=first["checkpoint"], durability=durability)

    assert await transcript(client, thread) == echoed("one", "other")
    original = await client.threads.get_state(thread, second["checkpoint"])
    assert [each["content"] for each in original["values"]["messages"]] == echoed("one", "two")


async def test_a_copy_has_the_history_and_outlives_its_source(client):
    source = await conversation(client, "one", "two")
    copy = (await client.threads.copy(source))["thread_id"]
    await client.threads.delete(source)
    await say(client, copy, "three")
    assert await transcript(client, copy) == echoed("one", "two", "three")
    assert len(await turn_ends(client, copy)) == 3


async def test_a_rolled_back_turn_leaves_no_trace(client, model):
    thread = await conversation(client, "one")
    await start(client, thread, "hold rollback")
    await model.reached("hold rollback")
    await say(client, thread, "two", multitask_strategy="rollback")
    assert await transcript(client, thread) == echoed("one", "two")
    assert "rollback" not in str([s["values"] for s in await turn_ends(client, thread)])


async def test_deleting_a_run_keeps_what_later_turns_are_built_on(client):
    thread = await conversation(client, "one", "two", "three")
    last, middle, _ = [run["run_id"] for run in await client.runs.list(thread)]
    await client.runs.delete(thread, middle)
    assert await transcript(client, thread) == echoed("one", "two", "three")

    with pytest.raises(NotFoundError):
        await client.runs.delete(await new_thread(client), last)
    assert await transcript(client, thread) == echoed("one", "two", "three")

    await client.runs.delete(thread, last)
    assert await transcript(client, thread) == echoed("one", "two")


async def test_simultaneous_deletions_remove_the_right_threads(client):
    threads = [await new_thread(client) for _ in range(40)]
    await asyncio.gather(*map(client.threads.delete, threads[::2]))
    left = await client.threads.search(ids=threads, limit=40)
    assert {thread["thread_id"] for thread in left} == set(threads[1::2])


async def test_a_thread_deleted_during_a_run_leaves_nothing_to_claim(client, model):
    thread = await conversation(client, "private")
    await start(client, thread, "hold deletion")
    await model.reached("hold deletion")
    await client.threads.delete(thread)
    model.release("hold deletion")
    await conversation(client, "meanwhile", "the held run ends")

    await new_thread(client, thread_id=thread, graph_id="assistant")
    assert await client.threads.get_history(thread) == []


@pytest.mark.parametrize("durability", ["async", "exit"])
async def test_a_deleted_thread_s_run_stops_and_spares_the_next_holder(client, model, durability):
    thread, said = await new_thread(client), f"hold reuse-{durability}"
    await start(client, thread, said, context={"user_id": "first"}, durability=durability)
    await model.reached(said)
    await client.threads.delete(thread)
    await new_thread(client, thread_id=thread)

    async with asyncio.timeout(60):  # The model still holds the first run.
        await say(client, thread, "mine", context={"user_id": "second"})

    model.release(said)
    assert await transcript(client, thread) == echoed("mine")
    assert said not in str(await client.threads.get_history(thread, limit=100))


@pytest.mark.parametrize("durability", ["async", "exit"])
async def test_a_thread_is_idle_again_after_its_run_is_rolled_back(client, model, durability):
    thread, said = await conversation(client, "one"), f"hold undo-{durability}"
    run = await start(client, thread, said, durability=durability)
    await model.reached(said)
    await client.runs.cancel(thread, run, action="rollback")
    await until(lambda: client.threads.search(ids=[thread], status="idle"))
    assert await transcript(client, thread) == echoed("one")


@pytest.mark.needs("agent/rag")
async def test_cancelling_a_queued_run_does_not_hide_a_pending_review(client):
    context = {"collection": "waiting", "human_review": True}
    await client.runs.wait(None, "ingest", input={"documents": [HANDBOOK]}, context=context)
    thread = await new_thread(client)
    await say(client, thread, tool("search_documents", question=QUESTION), context=context)
    await client.runs.cancel(thread, await start(client, thread, "later", after_seconds=3600))
    assert (await client.threads.get(thread))["status"] == "interrupted"


@pytest.mark.parametrize("update", [{"messages": [{"role": "me", "content": "x"}]}, {"version": 9}])
async def test_an_update_that_the_state_rejects_does_not_ruin_the_thread(client, update):
    thread = await conversation(client, "one")
    with pytest.raises(Exception, match=r"message type|version 9"):
        await client.runs.wait(thread, "assistant", command={"update": update})
    assert await transcript(client, thread) == echoed("one")
    await say(client, thread, "two")
    assert await transcript(client, thread) == echoed("one", "two")


async def test_keep_latest_drops_the_history_and_keeps_the_conversation(client):
    thread, untouched = await conversation(client, "one", "two"), await conversation(client, "one")
    await client.threads.update(thread, metadata={}, ttl={"ttl": SOON, "strategy": "keep_latest"})

    await until(lambda: is_pruned(client, thread))
    assert await transcript(client, thread) == echoed("one", "two")
    await say(client, thread, "three")
    await until(lambda: is_pruned(client, thread))
    assert await transcript(client, thread) == echoed("one", "two", "three")
    assert len(await client.threads.get_history(untouched)) > 1


async def test_keep_latest_leaves_a_newer_release_s_thread_and_goes_on(server, client):
    newer, other = await conversation(client, "one"), await conversation(client, "one")
    serde = JsonPlusSerializer()
    query = "SELECT checkpoint_id, type, checkpoint FROM checkpoints WHERE thread_id = ? ORDER BY 1"
    with closing(sqlite3.connect(server.data_dir / files.THREADS, isolation_level=None)) as db:
        latest, *stored = db.execute(query, [newer]).fetchall()[-1]
        checkpoint = serde.loads_typed(stored)
        checkpoint["channel_values"]["version"] += 1
        db.execute(
            "UPDATE checkpoints SET type = ?, checkpoint = ? WHERE checkpoint_id = ?",
            [*serde.dumps_typed(checkpoint), latest],
        )
        before = db.execute(query, [newer]).fetchall()
        for thread in (newer, other):
            ttl = {"ttl": SOON, "strategy": "keep_latest"}
            await client.threads.update(thread, metadata={}, ttl=ttl)
        await until(lambda: is_pruned(client, other))
        assert db.execute(query, [newer]).fetchall() == before
    await client.threads.delete(newer)


@pytest.mark.needs("agent/rag")
async def test_keep_latest_keeps_a_pending_review(client):
    context = {"collection": "expiring", "human_review": True}
    await client.runs.wait(None, "ingest", input={"documents": [HANDBOOK]}, context=context)
    thread = await new_thread(client, ttl={"ttl": SOON, "strategy": "keep_latest"})
    asking = tool("search_documents", question=QUESTION)
    await say(client, thread, asking, context=context)

    await until(lambda: is_pruned(client, thread))

    assert (await client.threads.get_state(thread))["interrupts"]
    edit = {"type": "edit", "edited_action": {"args": {"draft": "It is 26 days [1]"}}}
    command = {"resume": {"decisions": [edit]}}
    await client.runs.wait(thread, "assistant", command=command, context=context)
    lines = await transcript(client, thread)
    assert lines[0] == asking
    assert "It is 26 days" in lines[-1]


def test_a_row_that_json_cannot_hold_is_saved_without_that_part(server):
    """No request can bring such a value, but a graph can make one."""
    script = """if True:
        import json, sys
        from hafiz.server.rows import dump
        sys.stderr.buffer.write(dump({"kept": 1, "deep": json.loads("[" * 300 + "]" * 300)}))"""
    env = server.env | {"REDIS_URI": "unused", "DATABASE_URI": "unused"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=True)
    assert b'{"kept":1,"deep":[[' in done.stderr


async def test_expired_threads_and_items_are_deleted(client):
    thread = await new_thread(client, ttl={"ttl": SOON, "strategy": "delete"})
    await client.store.put_item(["notes"], "brief", {"n": 1}, ttl=SOON)
    await client.store.put_item(["notes"], "lasting", {"n": 2})

    async def expired():
        items = (await client.store.search_items(["notes"], refresh_ttl=False))["items"]
        keys = [item["key"] for item in items]
        return keys == ["lasting"] and not await client.threads.search(ids=[thread])

    await until(expired)


async def test_a_cron_on_the_open_server_runs_as_the_user_that_it_names(client):
    thread = await new_thread(client, metadata={"owner": "sara"})
    job = {"input": {"action": "list"}, "context": {"user_id": "sara"}}
    cron = await client.crons.create_for_thread(thread, "memory", schedule=EVERY_SECOND, **job)
    assert (await first_cron_run(client, thread, cron))["user"] == "sara"


async def test_deleting_gives_the_disk_space_back(server, client):
    def size():
        return sum(file.stat().st_size for file in server.data_dir.glob("*.sqlite*"))

    async def shrunk():
        return size() < before + 2_500_000

    before, thread = size(), await new_thread(client)
    for n in range(8):
        ballast = {"ballast": secrets.token_hex(500_000)}
        await client.store.put_item(["ballast"], str(n), ballast, index=False)
        await say(client, thread, "one", metadata={"note": secrets.token_hex(50_000)})
    assert size() > before + 12_000_000
    await client.threads.delete(thread)
    for n in range(8):
        await client.store.delete_item(["ballast"], str(n))
    await until(shrunk)


async def test_operations_on_all_threads_reach_each_one(client):
    assistant = (await client.assistants.create("assistant"))["assistant_id"]
    threads = [await new_thread(client) for _ in range(2)]
    runs = [await start(client, thread, "later", after_seconds=3600) for thread in threads]
    await client.runs.cancel_many(status="pending")
    for thread, run in zip(threads, runs, strict=True):
        assert (await client.runs.get(thread, run))["status"] == "interrupted"
        await client.runs.wait(thread, assistant, input={"messages": "one"})
    assert await client.threads.count(metadata={"assistant_id": assistant}) == 2
    await client.assistants.delete(assistant, delete_threads=True)
    assert await client.threads.search(ids=threads) == []
    with pytest.raises(NotFoundError):
        await client.threads.delete(str(uuid4()))


async def summarised_by_an_old_release(client):
    """A thread of format 3, with more checkpoints since its summary than one page lists."""
    thread = await new_thread(client, graph_id="assistant", metadata={"owner": "sara"})
    extras = {"lc_source": "summarization"}
    summary = {"type": "human", "content": "A summary", "additional_kwargs": extras}
    turns = [[("user", text), ("ai", "OK.")] for text in ("zanzibarite", "later")]
    replacing = [{"type": "remove", "id": "__remove_all__", "content": ""}, summary]
    for messages in [turns[0], replacing, *[[]] * 100, turns[1]]:
        values = {"messages": messages, "version": 3, "owner": "sara"}
        await client.threads.update_state(thread, values, as_node="model")
    return thread


@pytest.mark.needs("hafiz/web")
async def test_the_page_reads_an_old_summarised_thread_whole_through_the_api(server, client):
    """As on any server that does not bring such turns back as it starts."""
    thread = await summarised_by_an_old_release(client)
    url = f"{server.url}/chat/api/threads"
    async with httpx.AsyncClient(trust_env=False, params={"user": "sara"}, timeout=60) as page:
        shown = (await page.get(f"{url}/{thread}")).json()
        found = (await page.get(url, params={"query": "zanzibarite"})).json()
    assert [turn["text"] for turn in shown["turns"]] == ["zanzibarite", "later"]
    assert [each["id"] for each in found["threads"]] == [thread]


async def test_keep_latest_first_recovers_what_an_old_summary_replaced(client):
    thread = await summarised_by_an_old_release(client)
    await client.threads.update(thread, metadata={}, ttl={"ttl": SOON, "strategy": "keep_latest"})
    await until(lambda: is_pruned(client, thread))
    assert await transcript(client, thread) == ["zanzibarite", "OK.", "later", "OK."]
    [row] = await client.threads.search(ids=[thread])
    assert row["values"]["messages"][0]["content"] == "zanzibarite"
