"""What the server tests share: a model that can be made to wait, and short calls of the SDK."""

import asyncio
import json
import threading
import time
from collections import defaultdict

import httpx
import jwt

from tests.support.features import has
from tests.support.openai_mock import call, text_of
from tests.support.server import ROOT

SECRET = "a-secret-of-at-least-thirty-two-bytes"
LIGHT = {"HAFIZ_RERANKER": "off"}
HANDBOOK = {"source": "leave.md", "text": "Every employee gets 26 days of annual leave."}
QUESTION = "How many days of annual leave does every employee get?"
EVERY_SECOND = "* * * * * *"
APPROVE = {"resume": {"decisions": [{"type": "approve"}]}}


class Model:
    """Replies for the mock. It echoes, unless the message starts with one of these words:

    `hold NAME` waits for `release("hold NAME")`, and `tool NAME JSON` calls a tool.
    """

    def __init__(self):
        self._reached = defaultdict(threading.Event)
        self._released = defaultdict(threading.Event)

    def __call__(self, request):
        last = request["messages"][-1]
        said = text_of({"messages": [last]}).partition("\n\n<notes>")[0]
        if said.startswith("hold "):
            name = " ".join(said.split()[:2])
            self._reached[name].set()
            self._released[name].wait(120)
        if last["role"] == "tool":
            return f"The tool said: {said}"
        if said.startswith("tool "):
            return call(*said.split(" ", 2)[1:])
        return f"Re: {said}"

    async def reached(self, said):
        assert await asyncio.to_thread(self._reached[said].wait, 120)

    def release(self, said):
        self._released[said].set()


def tool(name, **arguments):
    """The message that makes `Model` call a tool."""
    return f"tool {name} {json.dumps(arguments, ensure_ascii=False)}"


def token(user, scope=""):
    return jwt.encode({"sub": user, "scope": scope, "exp": time.time() + 3600}, SECRET)


def message(text):
    return {"messages": [{"role": "user", "content": text}]}


async def new_thread(client, **options):
    return (await client.threads.create(**options))["thread_id"]


async def say(client, thread, text, **options):
    """One turn. Returns the reply."""
    state = await client.runs.wait(thread, "assistant", input=message(text), **options)
    return state["messages"][-1]["content"]


async def start(client, thread, text, **options):
    """Queue one turn. Returns the run's id."""
    run = await client.runs.create(thread, "assistant", input=message(text), **options)
    return run["run_id"]


async def transcript(client, thread):
    values = (await client.threads.get_state(thread))["values"]
    return [each["content"] for each in values.get("messages", [])]


def echoed(*texts):
    """The transcript of these turns."""
    return [line for text in texts for line in (text, f"Re: {text}")]


async def memory(client, user, action, **arguments):
    input = {"action": action, **arguments}
    return await client.runs.wait(None, "memory", input=input, context={"user_id": user})


async def first_cron_run(client, thread, cron):
    """The thread's values once its cron has run. The cron is then deleted."""

    async def ended():
        runs = await client.runs.list(thread)
        return [run for run in runs if run["status"] not in ("pending", "running")]

    await until(ended)
    await client.crons.delete(cron["cron_id"])
    return await client.runs.join(thread, (await client.runs.list(thread))[0]["run_id"])


async def until(condition):
    """Poll an async function until it returns something true."""
    async with asyncio.timeout(120):
        while not (result := await condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return result


def assert_clients_served(server, bearer="any"):
    """The page, every one of its files, and /v1/models, unless they were deleted."""
    static, headers = ROOT / "hafiz/web/static", {"Authorization": f"Bearer {bearer}"}
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http:
        if has("hafiz/web"):
            assert http.get("/chat").content == (static / "index.html").read_bytes()
            for file in static.glob("**/[!.]*.*"):
                served = http.get(f"/chat/static/{file.relative_to(static).as_posix()}")
                assert served.content == file.read_bytes(), file
            assert "javascript" in http.get("/chat/static/scripts/main.js").headers["content-type"]
        if has("hafiz/openai"):
            models = http.get("/v1/models", headers=headers).json()["data"]
            assert [each["id"] for each in models] == ["assistant", "assistant-private"]
