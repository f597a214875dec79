"""After `hafiz memory erase`, the user's words are in no file of the data folder."""

import asyncio
import sqlite3
from contextlib import closing

import httpx
import pytest

from hafiz.server import files
from hafiz.server.launch import running
from tests.support.openai_mock import text_of
from tests.support.sdk import LIGHT, memory, message, new_thread, say, start, tool
from tests.support.server import Server

pytestmark = pytest.mark.slow

WORDS = {"gone": ["zanzibarite", "زعفران"], "stays": ["kilimanjaro", "بابونه"]}


def files_with(folder, words):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path.name for path in paths for word in words if word.encode() in path.read_bytes()}


def vector_owners(folder):
    with closing(sqlite3.connect(folder / files.STORE)) as db:
        return {row[0].split(".")[1] for row in db.execute("SELECT prefix FROM store_vectors")}


async def live(client, user):
    """Leave words in facts, episodes, checkpoints, metadata, a copy, runs, a cron and the queue."""
    text, context = f"I collect {' and '.join(WORDS[user])}", {"context": {"user_id": user}}
    thread = await new_thread(client, metadata={"owner": user, "title": text})
    await say(client, thread, tool("remember", text=text, quote=text), **context)
    await say(client, await new_thread(client), f"{text}. " * 300, **context)
    await say(client, None, text, **context)
    await client.threads.copy(thread)
    items = [{"text": f"{text} {n}", "at": "2026-01-01", "ref": str(n)} for n in range(60)]
    await memory(client, user, "import", items=items)
    await client.runs.wait(
        await new_thread(client), "memory", input={"action": "export"}, **context
    )
    await start(client, thread, text, after_seconds=3600, **context)
    await client.crons.create(
        "assistant", schedule="0 0 1 1 *", input={"note": text}, metadata={"owner": user}
    )


async def test_erased_words_are_in_no_file_even_while_the_server_runs(tmp_path, configure, mock):
    configure(**LIGHT, **mock.env)
    server = Server(tmp_path, env=LIGHT | mock.env)
    with running(server.port, server.data_dir):
        client = server.client()
        for user in WORDS:
            await live(client, user)
        with (server.data_dir / files.LOG).open("a", encoding="utf-8") as log:
            log.write(f"An error that quotes {WORDS['gone'][0]}\n")
        assert {files.LOG, "threads.sqlite-wal"} <= files_with(server.data_dir, WORDS["gone"])

        erased = server.cli("memory", "erase", "--user=gone", "--yes")

        assert erased.returncode == 0, erased.stderr
        assert files_with(server.data_dir, WORDS["gone"]) == set()
        assert {files.THREADS, files.STORE} <= files_with(server.data_dir, WORDS["stays"])
        assert vector_owners(server.data_dir) == {"stays"}
        await say(client, None, "What do I collect?", context={"user_id": "gone"})
        assert WORDS["gone"][0] not in text_of(mock.requests[-1])
    assert files_with(server.data_dir, WORDS["stays"]) == {files.THREADS, files.STORE}  # No pickle.
    assert files_with(server.data_dir, WORDS["gone"]) == set()


async def test_erasure_stops_what_is_in_flight_though_nothing_names_its_owner(
    server, client, model
):
    gone, stays = {"user_id": "in flight"}, {"user_id": "bystander"}
    first, other = await new_thread(client), await new_thread(client)
    await start(client, first, "hold first zanzibarite", context=gone)
    others = await start(client, other, "hold other", context=stays)
    await start(client, None, "zanzibarite", context=gone, after_seconds=3600)
    await client.crons.create("assistant", schedule="0 0 1 1 *", context=gone)
    for context in (gone, stays):
        await client.assistants.create("assistant", context=context, name=context["user_id"])
    call = {"name": "assistant", "arguments": message("hold mcp zanzibarite"), "context": gone}
    async with httpx.AsyncClient(base_url=server.url, trust_env=False, timeout=60) as http:
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        accept = {"Accept": "application/json, text/event-stream"}
        mcp = asyncio.create_task(http.post("/mcp", json=body, headers=accept))
        for held in ("hold first", "hold other", "hold mcp"):
            await model.reached(held)

        erased = (await memory(client, "in flight", "erase"))["result"]["erased"]

        for held in ("hold first", "hold other", "hold mcp"):
            model.release(held)
        await mcp
    assert (erased["threads"], erased["crons"], erased["assistants"]) == (3, 1, 1)
    assert (await client.runs.join(other, others))["messages"][-1]["content"] == "Re: hold other"
    assert await client.assistants.search(name="bystander")
    assert (await memory(client, "in flight", "export"))["memories"] == []
    assert files_with(server.data_dir, ["zanzibarite"]) == set()


async def test_what_is_forgotten_is_in_neither_the_store_nor_its_log(tmp_path):
    with Server(tmp_path, env=LIGHT) as server:
        client = server.client()
        said = [{"text": "I collect zanzibarite crystals. Hello!"}, {"text": "Off to kilimanjaro"}]
        await memory(client, "sara", "import", items=said)
        [turn, _] = (await memory(client, "sara", "list"))["memories"]
        await memory(client, "sara", "forget", id=turn["id"], only="I collect zanzibarite crystals")
        assert not any("store" in name for name in files_with(server.data_dir, ["zanzibarite"]))
        assert any("store" in name for name in files_with(server.data_dir, ["kilimanjaro"]))
