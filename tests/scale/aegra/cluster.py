"""Aegra processes on one database, and ways to talk to them."""

import asyncio
import random
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import jwt
import psycopg
from langgraph.store.base import PutOp

from deploy.processes import HOST, free_ports
from deploy.services import aegra
from hafiz.client import connect
from tests.support.openai_mock import MODEL, text_of

SECRET = "a secret for tests, of at least thirty-two bytes"
MOCK = f"openai:{MODEL}"
JOBS = 4  # runs at once in a process: few, so that a flood could starve others if it were able to
PATIENCE = 240


def token(user, admin=False):
    claims = {"sub": user, "exp": datetime.now(UTC) + timedelta(hours=1)}
    return jwt.encode(claims | {"scope": "admin" if admin else ""}, SECRET, "HS256")


class Process:
    def __init__(self, folder, env, factory="deploy.server:create_app"):
        self.log, self._env, self._factory = folder / "aegra.log", env, factory
        self._stack = ExitStack()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()

    def start(self):
        [port] = free_ports(1)
        self.url = f"http://{HOST}:{port}"
        self.child = self._stack.enter_context(aegra(port, self._env, self.log, self._factory))
        return self

    def kill(self):
        self.child.kill()
        self._stack.close()

    def connect(self, user, admin=False):
        return connect(self.url, token(user, admin))


def settings(databases, mock):
    """The offline model by default, the mock for runs that ask for it, and quick recovery."""
    return {
        **databases,
        **mock.env,
        "HAFIZ_MODEL": "offline",
        "HAFIZ_ALLOWED_MODELS": MOCK,
        "HAFIZ_AUTH_SECRET": SECRET,
        "HAFIZ_REFLECT_AFTER_SECONDS": "3",
        "HAFIZ_REQUIRE_REVIEW": "failed",
        "N_JOBS_PER_WORKER": str(JOBS),
        "LEASE_DURATION_SECONDS": "20",
        "HEARTBEAT_INTERVAL_SECONDS": "2",
        "REAPER_INTERVAL_SECONDS": "2",
        "STUCK_PENDING_THRESHOLD_SECONDS": "10",
    }


class Gate:
    """A reply for the mock that keeps the model thinking until the test opens it."""

    def __init__(self):
        self.reached, self._open = 0, threading.Event()

    def __call__(self, request):
        self.reached += 1
        self._open.wait(PATIENCE)
        said = text_of(request, "user").partition("\n\n<notes>")[0]
        return f"re {said.splitlines()[-1]}"

    def open(self):
        self._open.set()

    async def until_reached(self, times=1):
        async def reached():
            return self.reached >= times

        await eventually(reached)


def message(text):
    return {"messages": [{"role": "user", "content": text}]}


async def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (result := await check()):
        assert time.monotonic() < deadline, f"{check.__name__} never came true"
        await asyncio.sleep(0.2)
    return result


async def said(user, thread, role="human"):
    state = await user.sdk.threads.get_state(thread)
    return [m["content"] for m in state["values"].get("messages", []) if m["type"] == role]


async def memories(user, **request):
    return (await user.run("memory", {"action": "list", **request}))["memories"]


async def expire_history(user):
    """Talk in a thread, let its `keep_latest` TTL run out, and return the thread."""
    ttl = {"ttl": 0.001, "strategy": "keep_latest"}
    thread = (await user.sdk.http.post("/threads", json={"ttl": ttl}))["thread_id"]
    for text in ("one", "two"):
        await user.run("assistant", message(text), thread=thread, learn=False)

    async def pruned():
        return (await user.sdk.http.post("/threads/prune", json={}))["pruned"]

    await eventually(pruned)
    return thread


async def nearest_of_a_small_user(database_url, kind):
    """Search for 10 of one user's 30 rows, in a table where 1,500 nearer ones are other users'."""
    rng = random.Random(0)

    def embed(texts):
        return [[rng.gauss(text == "mine", 0.3) - 0.5 for _ in range(8)] for text in texts]

    index = {"dims": 8, "embed": embed, "fields": ["text"]}
    async with kind.from_conn_string(database_url, index=index) as store:
        await store.setup()
        rows = [("me", "mine")] * 30 + [(f"user{n % 20}", "theirs") for n in range(1500)]
        await store.abatch(
            [PutOp(("users", who), str(n), {"text": text}) for n, (who, text) in enumerate(rows)]
        )
        # Take a vector index if there is one, as the planner does once the table is large.
        await store.conn.execute("SET enable_sort = off")
        return await store.asearch(("users", "me"), query="theirs", limit=10)


def new_database(url):
    name = f"test_{uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    return f"{url.rpartition('/')[0]}/{name}"


async def streamed_refusal(user):
    """What a client that streams is told when it asks for something that does not exist."""
    stream = user.sdk.runs.stream(None, "memory", input={"action": "forget", "id": "nothing"})
    [error] = [part.data async for part in stream if part.event == "error"]
    return error["message"]
