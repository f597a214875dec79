"""The door, the limits and off-boarding, which Aegra reaches by other paths than the platform."""

import asyncio

import httpx
import jwt
import pytest
from langgraph_sdk.errors import APIStatusError, PermissionDeniedError, RateLimitError

from deploy.processes import free_ports
from store_config.identity import BLOCKED
from tests.scale.aegra.cluster import MOCK, Process, eventually, message, settings

QUEUED = 3


@pytest.fixture(scope="module")
def server(services, mock, tmp_path_factory):
    env = settings(services, mock) | {
        "HAFIZ_MAX_QUEUED_RUNS": str(QUEUED),
        "HAFIZ_AUTH_JWKS_URL": f"http://127.0.0.1:{free_ports(1)[0]}/keys",
        "CRON_POLL_INTERVAL_SECONDS": "1",
        "CRON_ALLOW_SECONDS_SCHEDULE": "true",
    }
    with Process(tmp_path_factory.mktemp("limited"), env) as process:
        yield process


async def test_what_is_too_large_is_refused_before_it_is_a_run(server):
    async with server.connect("large") as user:
        thread, huge = await user.thread(), message("x" * 5_000_000)
        for request in (
            user.sdk.runs.create(thread, "assistant", input=huge),
            user.sdk.threads.update_state(thread, huge),
        ):
            with pytest.raises(APIStatusError) as refusal:
                await request
            assert refusal.value.status_code == 413
        assert await user.sdk.runs.list(thread) == []


@pytest.mark.parametrize("has_thread", [True, False])
async def test_a_full_queue_is_a_429_until_there_is_room(server, gate, has_thread):
    async with server.connect(f"flooder {has_thread}") as user:

        async def enqueue():
            thread = await user.thread() if has_thread else None
            options = {"input": message("Hello"), "context": {"model": MOCK, "learn": False}}
            try:
                await user.sdk.runs.create(thread, "assistant", **options)
            except RateLimitError as refusal:
                assert refusal.response.headers["Retry-After"] == "2"
                return False
            return True

        assert sum(await asyncio.gather(*(enqueue() for _ in range(10)))) == QUEUED
        await asyncio.sleep(2.1)
        assert not await enqueue()
        gate.open()
        await eventually(enqueue)


async def test_keys_that_cannot_be_fetched_are_a_503(server):
    header = jwt.utils.base64url_encode(b'{"alg": "RS256", "kid": "1"}').decode()
    async with httpx.AsyncClient(trust_env=False) as client:
        headers = {"Authorization": f"Bearer {header}.e30.AAAA"}
        answer = await client.post(f"{server.url}/threads", json={}, headers=headers)
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "10")


async def test_an_admin_blocks_and_erases_a_user_without_their_token(server):
    name = "leaver.سارة@example.org"
    async with server.connect(name) as leaver, server.connect("root", admin=True) as admin:
        await leaver.run("assistant", message("I keep bees"), thread=await leaver.thread())
        await leaver.sdk.crons.create("memory", schedule="* * * * * *", input={"action": "list"})
        await admin.sdk.store.put_item(BLOCKED, name, {"by": "root"})
        with pytest.raises(PermissionDeniedError, match="blocked"):
            await leaver.sdk.threads.search()

        async def cron_skipped():
            return "Cron run creation failed" in server.log.read_text()

        await eventually(cron_skipped)
        erased = await admin.run("memory", {"action": "erase", "for_user": name})
        assert erased["result"]["erased"]["threads"]
        await admin.sdk.store.delete_item(BLOCKED, name)
        assert await leaver.sdk.threads.search() == []
        assert await leaver.sdk.crons.search() == []
