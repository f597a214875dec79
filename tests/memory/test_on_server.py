"""The commands, the example and background reflection, against a real server."""

import asyncio
import json
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from hafiz.cli import chat
from tests.support.openai_mock import OpenAIMock, text_of
from tests.support.sdk import new_thread
from tests.support.server import ROOT, Server, free_port

pytestmark = pytest.mark.slow


def learns_the_first_turn(request):
    if "tools" in request:
        return "OK."
    if "lesson" in json.loads(text_of(request, "user")):
        return '{"impersonal": true}'
    turn = json.loads(text_of(request, "user"))["turns"][0]
    found = {"turn": turn["id"], "quote": turn["user"], "text": turn["user"]}
    if turn["user"].startswith("Always"):
        lesson = {"turn": turn["id"], "text": "Ask for the receipt.", "when": "A refund is wanted"}
        lesson |= {"examples": ["Can I return this?"], "for_team": True}
        return json.dumps({"rules": [found], "lessons": [lesson]})
    return json.dumps({"facts": [found]})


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


async def act(client, user, action, **arguments):
    request = {"action": action} | arguments
    return await client.runs.wait(None, "memory", input=request, context={"user_id": user})


async def texts(client, user, kind):
    return [each["text"] for each in (await act(client, user, "list", kind=kind))["memories"]]


def test_chat_starts_its_own_server_and_remembers_across_restarts(tmp_path):
    nobody = Server(tmp_path, env={"HAFIZ_DATA_DIR": str(tmp_path / "data")})
    first = nobody.cli("chat", input="اسمي سارة وأعمل في الهندسة\nRemember [red]tea\x1b[2J\n")
    assert "[remembered: [red]tea[2J]" in first.stdout
    assert f"studio/?baseUrl={nobody.url}" in first.stderr
    questions = "ما اسمي وما مهنتي؟\nHow many days of annual leave do I get?\n/clear\n"
    second = nobody.cli("chat", "--samples", input=questions)
    assert "«اسمي سارة وأعمل في الهندسة»" in second.stdout
    assert re.search(r"(?s)a year\..* (\[\d+\])\n\n- \1 leave.md", second.stdout)
    assert "Memory is kept" in second.stdout


def test_chat_moves_aside_if_another_program_has_the_default_port(server, mock, monkeypatch):
    monkeypatch.setattr(chat, "DEFAULT_URL", server.url)
    assert chat._port_to_start(server.url) is None
    assert chat._port_to_start(mock.url) is None  # an address that the user chose
    monkeypatch.setattr(chat, "DEFAULT_URL", mock.url)
    assert chat._port_to_start(mock.url) not in (None, urlsplit(mock.url).port)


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
    exported = json.loads((tmp_path / "mine.json").read_text(encoding="utf-8"))
    assert [each["thread_id"] for each in exported["conversations"]] == [first["thread_id"]]
    imported = run(server, "memory", "import", tmp_path / "mine.json", "--user", "copy")
    assert imported["result"] == {"imported": 4, "unchanged": 0}
    [other] = run(server, "memory", "add", "fact", "I row", "--user", "copy")["memories"]
    run(server, "memory", "forget", fact["id"], other["id"], "--user", "copy")
    assert not re.search("Shiraz|I row", server.cli("memory", "list", "--user", "copy").stdout)

    run(server, "memory", "rate", "down", "--thread", "x" * 999, "--comment", "Be brief", *me)
    plan = ("fact", "Plan: gold", "--key", "plan", "--until", "2999-01-01", "--for-user", me[1])
    run(server, "memory", "add", *plan)
    listed = server.cli("memory", "list", *me).stdout
    for shown in ("Shiraz", "reply: ", "lesson .*Be brief", "account .*Plan: gold", "key: plan"):
        assert re.search(shown, listed), listed


async def test_proposals_are_shown_and_decided_from_the_command_line(server):
    client, me = server.client(), ("--user", "shopper")
    thread = await new_thread(client)
    await send(client, thread, "Always be brief", user_id="shopper", model="openai:mock")
    async with asyncio.timeout(120):
        while not (proposed := (await act(client, "x", "list", for_team=True))["memories"]):
            pass
    waiting = server.cli("review", "list", *me).stdout
    assert re.search("Always be brief.*the receipt.*A refund.*return this", waiting, re.DOTALL)

    [rule] = (await act(client, "shopper", "list", kind="rule"))["memories"]
    assert run(server, "memory", "reject", rule["id"], *me)["memories"][0]["status"] == "rejected"
    run(server, "review", "approve", proposed[0]["id"], *me)
    [lesson] = run(server, "memory", "list", "--team")["memories"]
    assert (lesson["status"], lesson["when"]) == ("active", "A refund is wanted")
    assert run(server, "memory", "forget", "--team", lesson["id"])["result"]["forgotten"]


async def test_the_last_reply_is_rated_unless_it_was_private(server):
    client = server.client()
    thread = await new_thread(client)
    await send(client, thread, "Hello", user_id="rater")
    last = (await send(client, thread, "Good morning", user_id="rater"))["messages"][-1]["id"]
    rated = await act(client, "rater", "rate", thread_id=thread, rating="up")
    assert rated["result"] == {"thread": thread, "reply": last, "rating": "up"}

    await send(client, thread, "Between us", user_id="rater", learn=False)
    for user in ("rater", "someone else"):
        with pytest.raises(Exception, match="cannot be rated"):
            await act(client, user, "rate", thread_id=thread, rating="down")
    [rating] = (await act(client, "rater", "export"))["ratings"]
    assert (rating["question"], rating["rating"]) == ("Good morning", "up")
    await act(client, "rater", "rate", thread_id=thread, message_id=last, rating=None)
    assert (await act(client, "rater", "export"))["ratings"] == []


async def test_a_fork_hides_what_was_edited_away(server):
    client = server.client()
    thread = await new_thread(client)
    await send(client, thread, "Remember that I keep bees", user_id="editor")
    checkpoint = (await client.threads.get_state(thread))["checkpoint"]
    await send(client, thread, "Remember that I take 50 mg", user_id="editor")
    edited = {"messages": [{"role": "user", "content": "Remember that I take 5 mg"}]}
    await client.runs.wait(
        thread, "assistant", input=edited, checkpoint=checkpoint, context={"user_id": "editor"}
    )
    assert await texts(client, "editor", "fact") == ["I keep bees", "I take 5 mg"]
    assert "50 mg" not in str(await texts(client, "editor", "episodic"))


async def test_an_export_has_the_conversations_less_what_was_forgotten(server):
    client = server.client()
    thread = await new_thread(client)
    for text in ("Remember that I keep bees", "Remember that I have psoriasis"):
        await send(client, thread, text, user_id="leaver")
        await act(client, "leaver", "rate", thread_id=thread, rating="up")
    *_, fact = (await act(client, "leaver", "list", kind="fact"))["memories"]
    await act(client, "leaver", "forget", id=fact["id"])
    exported = run(server, "users", "export", "leaver")
    assert "psoriasis" not in str(exported)
    assert all("I keep bees" in str(exported[part]) for part in ("ratings", "conversations"))


async def test_a_crons_prompt_is_not_stored(server):
    client = server.client()
    thread = await new_thread(client)
    message = {"messages": [{"role": "user", "content": "Remember that I keep wasps"}]}
    cron = await client.crons.create_for_thread(
        thread, "assistant", schedule="* * * * * *", input=message, context={"user_id": "timed"}
    )
    async with asyncio.timeout(180):
        while not await client.runs.list(thread, status="success"):  # noqa: ASYNC110
            await asyncio.sleep(0.5)
    await client.crons.delete(cron["cron_id"])
    assert (await client.threads.get_state(thread))["values"]["owner"] == "timed"
    assert (await act(client, "timed", "list"))["memories"] == []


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


async def test_one_reflection_waits_for_each_user_and_erase_drops_it(tmp_path, mock):
    async def waiting():
        threads = await client.threads.search(limit=100)
        runs = [
            r for t in threads for r in await client.runs.list(t["thread_id"], status="pending")
        ]
        return sorted(run["metadata"]["owner"] for run in runs)

    with Server(tmp_path, env=mock.env | {"HAFIZ_REFLECT_AFTER_SECONDS": "3600"}) as server:
        client = server.client()
        mine, theirs, unused, console = [await new_thread(client) for _ in "1234"]
        await send(client, mine, "zero", user_id="al", model="offline")
        assert await waiting() == []
        for text in ("one", "two"):
            await send(client, mine, text, user_id="al")
        copy = (await client.threads.copy(mine))["thread_id"]
        await send(client, copy, "three", user_id="al")
        await send(client, theirs, "hello", user_id="alice")
        assert await waiting() == ["al", "alice"]
        await client.crons.create("assistant", schedule="0 0 1 1 *", metadata={"owner": "al"})

        for action in ("export", "erase"):
            await client.runs.wait(
                console, "memory", input={"action": action}, context={"user_id": "al"}
            )
        async with asyncio.timeout(120):  # the thread that ran `erase` goes once that run ends
            while console in (left := {t["thread_id"] for t in await client.threads.search()}):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        assert {theirs, unused} <= left
        assert not {mine, copy} & left
        assert await waiting() == ["alice"]
        assert await client.crons.search() == []
