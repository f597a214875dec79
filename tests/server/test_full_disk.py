"""On a full disk, users can still read, export and erase."""

import asyncio
import os
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.features import has
from tests.support.openai_mock import OpenAIMock
from tests.support.sdk import LIGHT, Model, new_thread, say, transcript, until
from tests.support.server import Server

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]

SARA, OMAR = ({"context": {"user_id": name}} for name in ("sara", "omar"))


@pytest.fixture
def env():
    with OpenAIMock(Model()) as mock:
        yield mock.env | LIGHT | {"HAFIZ_REFLECT_AFTER_SECONDS": "0"}


def memory(client, action, who):
    return client.runs.wait(None, "memory", input={"action": action}, **who)


async def can_read(client, thread):
    assert "zanzibarite" in str(await transcript(client, thread))
    assert await client.threads.get_history(thread)
    assert thread in [each["thread_id"] for each in await client.threads.search()]
    for action in ("list", "export", "overview"):
        assert "zanzibarite" in str(await memory(client, action, SARA))


@pytest.mark.parametrize("durable", [True, False])
async def test_reading_goes_on_when_nothing_can_be_written(tmp_path, env, durable):
    import resource

    with Server(tmp_path, durable, env) as server:
        client = server.client()
        thread, other = await new_thread(client), await new_thread(client)
        await say(client, thread, "I collect zanzibarite", **SARA)
        await say(client, other, "Hello", **OMAR)
        limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, limit[1]))
        with pytest.raises(httpx.HTTPStatusError, match="disk is full"):
            await client.threads.delete(other)
        await can_read(client, thread)
        if has("hafiz/web"):
            page = await client.http.post("/chat/api/memory?user=sara", json={"action": "overview"})
            assert "zanzibarite" in str(page)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)


class OnSmallDisk(Server):
    """Its data folder is a file system of 24 MB, which only its own process sees."""

    def start(self):
        self.data_dir.mkdir()
        self.launcher = [
            "unshare",
            "-rm",
            "sh",
            "-c",
            'mount -t tmpfs -o size=24m x "$0" && exec "$@"',
        ]
        self.launcher.append(str(self.data_dir))
        if subprocess.run([*self.launcher, "true"], capture_output=True, check=False).returncode:
            pytest.skip("This system lets no user mount a file system")
        return super().start()

    @property
    def disk(self):
        return Path(f"/proc/{self.process.pid}/root{self.data_dir}")

    def fill(self):
        with suppress(OSError), (self.disk / "filler").open("ab", buffering=0) as file:
            while True:
                file.write(bytes(4096))


async def test_a_user_is_erased_from_a_disk_with_no_byte_free(tmp_path, env):
    with OnSmallDisk(tmp_path, env=env) as server:
        client = server.client()
        thread, other = await new_thread(client), await new_thread(client)
        await say(client, thread, "I collect zanzibarite", **SARA)
        await say(client, other, "I keep bees", **OMAR)
        for n in range(30):  # Too much to rewrite in the room that the reserve gives.
            noise = {"noise": random.Random(n).randbytes(100_000).hex()}
            await client.store.put_item(["bulk"], str(n), noise, index=False)
        await until(lambda: asyncio.to_thread(os.path.exists, server.disk / "reserve"))
        server.fill()
        with pytest.raises(httpx.HTTPStatusError, match="disk is full"):
            for _ in range(1000):  # The log has some room of its own.
                await new_thread(client, metadata={"note": "x" * 2000})

        assert "zanzibarite" in str(await memory(client, "export", SARA))
        await memory(client, "erase", SARA)
        assert [
            f.name for f in server.disk.glob("*.sqlite*") if b"zanzibarite" in f.read_bytes()
        ] == []
        assert "scrub_put_off" in server.log
        assert "I keep bees" in str(await transcript(client, other))
        (server.disk / "filler").unlink()
        assert "again" in await say(client, other, "again", **OMAR)


async def test_langgraph_dev_takes_no_turn_that_it_cannot_save_and_still_erases(tmp_path, env):
    with OnSmallDisk(tmp_path, durable=False, env=env) as server:
        client = server.client()
        thread, other = await new_thread(client), await new_thread(client)
        await say(client, thread, "I collect zanzibarite", **SARA)
        await say(client, other, "I keep bees", **OMAR)
        await until(lambda: asyncio.to_thread(os.path.exists, server.disk / "reserve"))
        await asyncio.sleep(1)  # It saves twice a second.
        server.fill()
        with pytest.raises(httpx.HTTPStatusError, match="disk is full"):
            for _ in range(20):
                await say(client, other, "more", **OMAR)

        await can_read(client, thread)
        await memory(client, "erase", SARA)
        assert [f.name for f in server.disk.iterdir() if b"zanzibarite" in f.read_bytes()] == []
        (server.disk / "filler").unlink()
        assert "again" in await say(client, other, "again", **OMAR)
