"""The template on plain `langgraph dev`, with no .env, no key and no --allow-blocking."""

import json
import subprocess
import sys

import httpx
import pytest
from langgraph_sdk import get_client

from tests.support.features import has
from tests.support.sdk import (
    SECRET,
    assert_clients_served,
    message,
    new_thread,
    say,
    token,
    transcript,
)
from tests.support.server import ROOT, Server

pytestmark = pytest.mark.slow

STATEMENTS = {
    "ar": ("اسمي سارة وأعمل في الهندسة", "ما اسمي وما مهنتي؟", "سارة"),
    "fa": ("اسم من نیلوفر است و معمار هستم", "اسم من چیست؟", "نیلوفر"),
    "en": ("My name is Ada and I am an engineer", "What is my name?", "Ada"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, stand_in_env):
    env = {} if has("agent/offline") else stand_in_env
    with Server(tmp_path_factory.mktemp("dev"), durable=False, env=env) as server:
        yield server


def test_the_config_is_valid():
    command = [sys.executable, "-m", "langgraph_cli", "validate"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "warning" not in (result.stdout + result.stderr).lower()


@pytest.mark.needs("agent/offline")
async def test_a_new_thread_recalls_after_a_restart_and_an_old_one_resumes(server, client):
    threads = {user: await new_thread(client) for user in STATEMENTS}
    for user, (statement, _, _) in STATEMENTS.items():
        await say(client, threads[user], statement, context={"user_id": user})
    server.stop()
    server.start()

    for user, (statement, question, name) in STATEMENTS.items():
        thread = await new_thread(client)
        reply = await say(client, thread, question, context={"user_id": user})
        assert [each for *_, each in STATEMENTS.values() if each in reply] == [name]
        asked, *_, answered = await transcript(client, thread)
        assert (asked, answered) == (question, reply)
        assert (await transcript(client, threads[user]))[0] == statement


def test_the_page_and_the_openai_endpoint_are_served(server):
    assert_clients_served(server)


async def test_the_reply_streams(client):
    thread = await new_thread(client)
    parts = client.runs.stream(
        thread, "assistant", input=message("Hello"), stream_mode="messages-tuple"
    )
    chunks = [part.data[0]["content"] async for part in parts if part.event == "messages"]
    assert "".join(chunks) == (await transcript(client, thread))[-1]


async def test_a_thread_forks_from_an_earlier_checkpoint(client):
    thread = await new_thread(client)
    await say(client, thread, "one")
    await say(client, thread, "two")
    history = await client.threads.get_history(thread, limit=100)
    second, first = [state["checkpoint"] for state in history if not state["next"]]

    await say(client, thread, "other", checkpoint=first)

    for checkpoint, said in ((None, ["one", "other"]), (second, ["one", "two"])):
        messages = (await client.threads.get_state(thread, checkpoint))["values"]["messages"]
        assert [each["content"] for each in messages if each["type"] == "human"] == said


@pytest.mark.needs("agent/offline")
async def test_a_thread_stays_with_its_first_user(client):
    thread = await new_thread(client)
    await say(client, thread, "I keep bees", context={"user_id": "first"})
    with pytest.raises(Exception, match="belongs to another user"):
        await say(client, thread, "What do I keep?", context={"user_id": "second"})
    assert "bees" in await say(client, thread, "What do I keep?")


async def test_studio_gets_a_description_schemas_and_a_connected_graph_for_each(server):
    studio = get_client(url=server.url, api_key=None, headers={"x-auth-scheme": "langsmith"})
    assistants = {each["graph_id"]: each for each in await studio.assistants.search()}
    assert assistants.keys() == json.loads((ROOT / "langgraph.json").read_bytes())["graphs"].keys()
    for name, assistant in assistants.items():
        assert assistant["description"], name
        schemas = await studio.assistants.get_schemas(assistant["assistant_id"])
        assert schemas["input_schema"], name
        assert schemas["output_schema"], name
        assert schemas["state_schema"], name
        if name not in ("report", "tenants"):  # which take no context
            fields = schemas["context_schema"]["properties"].values()
            assert all(field["description"] for field in fields)
        graph = await studio.assistants.get_graph(assistant["assistant_id"])
        linked = {edge[end] for edge in graph["edges"] for end in ("source", "target")}
        assert linked == {node["id"] for node in graph["nodes"]}, name
        if name == "assistant":
            assert list(schemas["input_schema"]["properties"]) == ["messages"]


async def test_with_a_secret_nothing_opens_without_a_token(server):
    server.stop()
    server.env["HAFIZ_AUTH_SECRET"] = SECRET
    server.start()
    sara = server.client(token("sara"))
    thread = await new_thread(sara)
    assert await say(sara, thread, "Hello")
    studio = {"x-auth-scheme": "langsmith"}
    async with httpx.AsyncClient(base_url=server.url, headers=studio, trust_env=False) as outsider:
        assert (await outsider.get(f"/threads/{thread}")).status_code == 401
        assert (await outsider.get(f"/internal/debug/thread/{thread}")).status_code == 404
