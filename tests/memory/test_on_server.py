"""The commands, the example and background reflection, against a real server."""

import asyncio
import json
import re
import subprocess
import sys

import pytest

from hafiz.cli import chat
from tests.support.openai_mock import OpenAIMock, text_of
from tests.support.server import ROOT, Server, free_port

pytestmark = pytest.mark.slow


def learns_the_first_turn(request):
    if "tools" in request:
        return "OK."
    turn, text = re.search(r'\[(\w+)\] \S+ user said: "(.*?)"', text_of(request, "user")).groups()
    return json.dumps({"facts": [{"turn": turn, "quote": text, "text": text}]})


@pytest.fixture(scope="module")
def mock():
    with OpenAIMock(learns_the_first_turn) as mock:
        yield mock


@pytest.fixture(scope="module")
def server(tmp_path_factory, mock):
    env = mock.env | {"HAFIZ_MODEL": "offline", "HAFIZ_REFLECT_AFTER_SECONDS": "1"}
    with Server(tmp_path_factory.mktemp("memory"), env=env) as server:
        yield server


def run(server, *args):
    done = server.cli(*args, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


async def send(client, thread, text, **context):
    message = {"messages": [{"role": "user", "content": text}]}
    return await client.runs.wait(thread, "assistant", input=message, context=context)


def test_chat_starts_its_own_server_and_remembers_across_restarts(tmp_path):
    nobody = Server(tmp_path, env={"HAFIZ_DATA_DIR": str(tmp_path / "data")})
    first = nobody.cli("chat", input="اسمي سارة وأعمل في الهندسة\nRemember [red]tea\x1b[2J\n")
    assert "[remembered: [red]tea[2J]" in first.stdout
    assert f"studio/?baseUrl={nobody.url}" in first.stderr
    questions = "ما اسمي وما مهنتي؟\nHow many days of annual leave do I get?\n/clear\n"
    second = nobody.cli("chat", "--samples", input=questions)
    assert "«اسمي سارة وأعمل في الهندسة»" in second.stdout
    assert re.search(r"a year\. (\[\d+\])\n\n- \1 leave.md", second.stdout)
    assert "Memory is kept" in second.stdout


def test_chat_moves_aside_if_another_program_has_the_default_port(server, mock, monkeypatch):
    monkeypatch.setattr(chat, "_start", lambda port, stack: f"started on {port}")
    monkeypatch.setattr(chat, "DEFAULT_URL", server.url)
    assert chat._ensure_server(server.url, None) == server.url
    assert chat._ensure_server(mock.url, None) == mock.url  # an address that the user chose
    monkeypatch.setattr(chat, "DEFAULT_URL", mock.url)
    assert chat._ensure_server(mock.url, None).startswith("started on")


def test_say_and_the_memory_commands(server, tmp_path):
    me = ("--user", "a.b@x.org")
    first = run(server, "say", "Remember that I live in Tehran", "--thread", "x" * 999, *me)
    second = run(server, "say", "Where do I live?", "--thread", "x" * 999, *me)
    assert first["thread_id"] == second["thread_id"]
    assert "Tehran" in second["reply"]

    fact = run(server, "memory", "search", "my home", *me)["memories"][0]
    run(server, "memory", "edit", fact["revision"], "I live in Shiraz", *me)
    history = server.cli("memory", "history", *me).stdout
    assert re.search(r"to \d{4}.*Tehran.*to now.*Shiraz", history, re.DOTALL)

    assert server.cli("memory", "export", tmp_path / "mine.json", *me).returncode == 0
    imported = run(server, "memory", "import", tmp_path / "mine.json", "--user", "copy")
    assert imported["result"] == {"imported": 4, "unchanged": 0}
    run(server, "memory", "forget", fact["id"], "--user", "copy")
    assert "Shiraz" not in server.cli("memory", "list", "--user", "copy").stdout
    assert "Shiraz" in server.cli("memory", "list", *me).stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["say", " "], "empty"),
        (["say", "Hello", "--url", f"http://127.0.0.1:{free_port()}"], "No server answers"),
        (["memory", "erase"], "--yes"),
        (["memory", "erase", "--yes", "--user", "nobody"], "Nothing is stored"),
    ],
    ids=["empty", "no server", "unconfirmed", "unknown user"],
)
def test_a_failure_is_one_line(server, args, cause):
    done = server.cli(*args)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in line


def test_the_example_runs(server):
    command, env = [sys.executable, ROOT / "examples/remember.py"], {"HAFIZ_URL": server.url}
    assert "«اسمي سارة" in subprocess.check_output(command, env=server.env | env, encoding="utf-8")


async def test_reflection_runs_by_itself_once_the_thread_is_quiet(server):
    client = server.client()
    thread = (await client.threads.create())["thread_id"]
    await send(client, thread, "I am vegan", user_id="quiet", model="openai:mock")
    request = {"input": {"action": "list", "kind": "semantic"}, "context": {"user_id": "quiet"}}
    async with asyncio.timeout(120):
        while not (facts := (await client.runs.wait(None, "memory", **request))["memories"]):
            pass
    assert [(f["text"], f["source"]["thread"]) for f in facts] == [("I am vegan", thread)]


async def test_each_turn_replaces_the_queued_reflection_and_erase_drops_it(tmp_path):
    with Server(tmp_path, env={"HAFIZ_REFLECT_AFTER_SECONDS": "3600"}) as server:
        client = server.client()
        mine, theirs, unused, console = [
            (await client.threads.create())["thread_id"] for _ in "1234"
        ]
        for text in ("one", "two", "three"):
            await send(client, mine, text, user_id="al")
        [reflection] = await client.threads.search(metadata={"graph_id": "reflect"})
        assert len(await client.runs.list(reflection["thread_id"], status="pending")) == 1
        copy = (await client.threads.copy(mine))["thread_id"]
        await send(client, copy, "four", user_id="al")
        assert len(await client.threads.search(metadata={"graph_id": "reflect"})) == 2
        await send(client, theirs, "hello", user_id="alice")
        await client.crons.create("assistant", schedule="0 0 1 1 *", metadata={"owner": "al"})

        for action in ("export", "erase"):
            await client.runs.wait(
                console, "memory", input={"action": action}, context={"user_id": "al"}
            )
        async with asyncio.timeout(120):  # the thread that ran `erase` goes once that run ends
            while console in (left := {t["thread_id"] for t in await client.threads.search()}):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        assert {theirs, unused} <= left
        assert not {mine, reflection["thread_id"]} & left
        assert await client.crons.search() == []
