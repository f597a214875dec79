"""Sizes, queue limits, blocking and a full disk, on a real server."""

import asyncio
import json
import sys
import uuid

import httpx
import jwt
import pytest
from langgraph_sdk.errors import PermissionDeniedError, RateLimitError

from hafiz.server.ports import free_port
from store_config.identity import BLOCKED
from tests.support.sdk import (
    EVERY_SECOND,
    SECRET,
    message,
    new_thread,
    say,
    start,
    token,
    transcript,
    until,
)

pytestmark = pytest.mark.slow

QUEUED, RATE = 8, 20
SERVER_ENV = {
    "HAFIZ_AUTH_SECRET": SECRET,
    "HAFIZ_AUTH_JWKS_URL": f"http://127.0.0.1:{free_port()}/keys",
    "HAFIZ_MAX_QUEUED_RUNS": str(QUEUED),
    "HAFIZ_MAX_RUNS_PER_MINUTE": str(RATE),
    "CRON_SCHEDULER_SLEEP_TIME": "1",
}
PAGE = "http://localhost:3000"


def http(server, bearer):
    headers = {"Authorization": f"Bearer {bearer}", "Origin": PAGE}
    return httpx.AsyncClient(base_url=server.url, headers=headers, trust_env=False, timeout=60)


def stored(server):
    return sum(path.stat().st_size for path in server.data_dir.glob("*.sqlite*"))


async def test_what_is_too_large_is_refused_by_every_route_and_never_stored(server):
    thread = await new_thread(server.client(token("large")))
    huge = message("x" * 5_000_000)
    run = {"assistant_id": "assistant", "input": huge}
    requests = {
        f"/threads/{thread}/runs/wait": run,
        f"/threads/{thread}/runs/stream": run,
        f"/threads/{thread}/runs": run | {"input": message("x" * 20_001)},
        "/runs": run | {"input": message("Hello"), "metadata": huge},
        "/runs/stream": run | {"input": {"items": ["x" * 27_000_000]}},
        "/runs/batch": [run],
        "/runs/crons": run | {"schedule": "0 0 1 1 *"},
        f"/threads/{thread}/state": {"values": huge},
        "/threads": {"metadata": huge},
    }
    before = stored(server)
    async with http(server, token("large")) as client:
        for path, body in requests.items():
            answer = await client.post(path, json=body)
            assert answer.status_code == 413, path
            assert "limit" in answer.text or "over 1,000,000" in answer.text
        assert (await client.post("/runs", json=run)).headers["access-control-allow-origin"] == PAGE

        async def of_no_stated_length():
            yield json.dumps({"metadata": huge}).encode()

        assert (await client.post("/threads", content=of_no_stated_length())).status_code == 413
    assert stored(server) - before < 15_000


async def test_deep_nesting_and_far_pages_are_refused_with_their_limit(server):
    def call(value):
        params = f'{{"name": "memory", "arguments": {{"action": "list", "x": {value}}}}}'
        return f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'

    async with http(server, token("deep")) as client:
        client.headers["Accept"] = "application/json, text/event-stream"
        for depth, status in {90: 200, 300: 422, 100_000: 422}.items():
            answer = await client.post("/mcp", content=call("[" * depth + "]" * depth))
            assert (answer.status_code, "100 levels" in answer.text) == (status, status == 422)
        assert (await client.post("/mcp", content=call(10**30))).status_code == 422
        for depth, status in {98: 200, 99: 422, 252: 422}.items():
            body = f'{{"metadata": {{"x": {"[" * depth + "]" * depth}}}}}'
            assert (await client.post("/threads", content=body)).status_code == status
        for path in ("/store/items/search", "/store/namespaces"):
            for page in ({"offset": 2**63}, {"offset": 1e30}, {"limit": 2**63}):
                answer = await client.post(path, json={"namespace_prefix": []} | page)
                assert (answer.status_code, "1,000,000,000" in answer.text) == (422, True)
        answer = await client.get(f"/threads/{uuid.uuid4()}/runs?offset={10**30}")
        assert answer.status_code == 422


async def test_a_turn_that_the_assistant_would_refuse_is_never_stored(server):
    user, other = server.client(token("verbose")), server.client(token("curious"))
    text = {"type": "text-plain", "text": "x" * 5_000_000, "mime_type": "text/plain"}
    image = {"type": "image", "base64": "AAAA" * 100_000, "mime_type": "image/png"}
    history = [{"role": role, "content": "x" * 16_000} for role in ["user", "assistant"] * 5]
    named = [each | {"id": f"m{n}"} for n, each in enumerate(history)]
    empty = await new_thread(user)
    used = (await user.threads.create(graph_id="assistant"))["thread_id"]
    await user.threads.update_state(used, {"messages": named[:6]}, as_node="model")
    inputs = [message([text]), message([image] * 9), {"messages": [*history, "Hi"]}]
    resent = {"messages": [*named[:8], "Again"]}
    tries = [(user, empty, each) for each in inputs]
    tries += [(user, thread, resent) for thread in (None, empty, str(uuid.uuid4()))]

    for caller, thread, input in [*tries, (other, used, resent)]:
        with pytest.raises(httpx.HTTPStatusError) as refusal:
            await caller.runs.create(thread, "assistant", input=input, if_not_exists="create")
        assert refusal.value.response.status_code == 413
    assert await user.runs.list(empty) == []
    await user.runs.wait(used, "assistant", input=resent)  # It holds most of that already.
    assert "Again" in await transcript(user, used)


@pytest.mark.parametrize("threads", ["none", "one", "many"])
async def test_a_full_queue_refuses_its_user_alone_until_there_is_room(server, model, threads):
    flooder, hold = server.client(token(f"flooder {threads}")), f"hold {threads}"
    one = str(uuid.uuid4())

    def enqueue():
        thread = {"none": None, "one": one, "many": str(uuid.uuid4())}[threads]
        return start(flooder, thread, hold, if_not_exists="create")

    answers = await asyncio.gather(*(enqueue() for _ in range(30)), return_exceptions=True)
    refused = [each for each in answers if isinstance(each, RateLimitError)]
    assert len(refused) == 30 - QUEUED
    assert refused[0].response.headers["Retry-After"] == "2"
    assert "HAFIZ_MAX_QUEUED_RUNS" in str(refused[0])
    await asyncio.sleep(2.1)  # So that the server asks again whether they have ended.
    with pytest.raises(RateLimitError):
        await enqueue()
    assert "Hello" in await say(server.client(token(f"other {threads}")), None, "Hello")

    model.release(hold)

    async def admitted():
        return isinstance((await asyncio.gather(enqueue(), return_exceptions=True))[0], str)

    await until(admitted)


async def test_delayed_runs_count_and_mcp_is_no_way_round(server):
    user = server.client(token("patient"))
    for _ in range(QUEUED):
        await start(user, None, "later", after_seconds=3600)
    call = {"name": "assistant", "arguments": message("Hello")}
    async with http(server, token("patient")) as client:
        answer = await client.post(
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            headers={"Accept": "application/json, text/event-stream"},
        )
    assert answer.is_error
    assert "POST /runs/wait 429" in server.log


async def test_the_rate_counts_a_user_s_turns_and_not_the_reflections_they_queue(server):
    user = server.client(token("talker"))
    for _ in range(RATE):
        await say(user, await new_thread(user), "I keep bees")
        await asyncio.sleep(1.1 / QUEUED)  # A run holds its place for a second at least.
    assert await user.threads.count(metadata={"graph_id": "reflect"}) == 1
    with pytest.raises(httpx.HTTPStatusError, match="HAFIZ_MAX_RUNS_PER_MINUTE") as refusal:
        await say(user, None, "One more")
    assert 0 < int(refusal.value.response.headers["Retry-After"]) <= 60


async def test_keys_that_cannot_be_fetched_are_a_503_without_a_traceback(server):
    header = jwt.utils.base64url_encode(b'{"alg": "RS256", "kid": "1"}').decode()
    async with http(server, f"{header}.e30.AAAA") as client:
        answer = await client.post("/threads", json={})
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "10")
    assert "HAFIZ_AUTH_JWKS_URL" in answer.json()["detail"]
    assert "PyJWKClient" not in server.log


async def test_a_block_stops_an_old_token_and_a_cron_and_outlasts_a_crash(server):
    name = "leaver.سارة@example.org"
    leaver, admin = server.client(token(name)), server.client(token("root", "admin"))
    thread = await new_thread(leaver)
    job = {"schedule": EVERY_SECOND, "input": {"action": "list"}, "enabled": False}
    cron = await leaver.crons.create_for_thread(thread, "memory", **job)
    for caller, user in ((leaver, "root"), (admin, "root")):
        with pytest.raises(PermissionDeniedError):
            await caller.store.put_item(BLOCKED, user, {})
    await leaver.crons.update(cron["cron_id"], enabled=True)

    await admin.store.put_item(BLOCKED, name, {})

    for _ in range(2):
        with pytest.raises(PermissionDeniedError, match="blocked"):
            await leaver.threads.get(thread)
        with pytest.raises(PermissionDeniedError, match="blocked"):
            await leaver.store.delete_item(BLOCKED, name)
        if not _:
            server.kill()
            server.start()

    async def skipped():
        return "Error scheduling cron run" in server.log

    await until(skipped)
    await admin.store.delete_item(BLOCKED, name)
    await until(lambda: leaver.runs.list(thread, status="success"))
    await leaver.crons.delete(cron["cron_id"])


@pytest.mark.skipif(sys.platform != "linux", reason="limits the server's files with prlimit")
async def test_a_full_disk_is_named_and_loses_nothing(server, model):
    resource = pytest.importorskip("resource")
    user = server.client(token("writer"))
    thread = await new_thread(user)
    await say(user, thread, "before")
    before = await transcript(user, thread)

    async def streamed():
        parts = user.runs.stream(await new_thread(user), "assistant", input=message("hold disk2"))
        return [part.data async for part in parts if part.event == "error"]

    under_way = asyncio.gather(say(user, None, "hold disk1"), streamed(), return_exceptions=True)
    await model.reached("hold disk1")
    await model.reached("hold disk2")
    limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, limit[1]))
    try:
        model.release("hold disk1")
        model.release("hold disk2")
        assert ["disk is full" in str(each) for each in await under_way] == [True, True]
        for caller in (user, server.client(token("newcomer"))):
            with pytest.raises(httpx.HTTPStatusError, match="disk is full") as refusal:
                await new_thread(caller)
            assert refusal.value.response.status_code == 507
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
    assert await transcript(user, thread) == before
    assert "after" in await say(user, thread, "after")
