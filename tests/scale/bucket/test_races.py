"""Two writers on one thread: one is told, and nobody's finished turn is lost."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from structlog.testing import capture_logs

from store_config.bucket import BucketSaver, ConflictError, head
from tests.scale.bucket.echo import THREAD, echo, say, transcript, turns


class Held(BucketSaver):
    """Reads the thread and stores its input, then waits before its first checkpoint."""

    def __init__(self, store):
        super().__init__(store)
        self.waiting, self.go = asyncio.Event(), asyncio.Event()

    async def aput(self, *args):
        self.waiting.set()
        await self.go.wait()
        return await super().aput(*args)


@pytest.mark.parametrize("durability", ["exit", "sync"])
async def test_four_processes_race(endpoint, prefix, store, durability):
    command = [sys.executable, "-m", "tests.scale.bucket.echo", endpoint, prefix]
    with ExitStack() as stack:
        racers = []
        for name in "wxyz":
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            racer = subprocess.Popen([*command, name, durability, "5"], **pipes)  # noqa: ASYNC220
            racers.append(stack.enter_context(racer))
            stack.callback(racer.kill)
        for racer in racers:
            assert racer.stdout.readline() == "ready\n"
        for racer in racers:
            racer.stdin.close()
        reports = [json.loads(racer.stdout.readlines()[-1]) for racer in racers]

    lines = await transcript(store)
    kept = [text for report in reports for text in report["kept"]]
    assert len(kept) == 20
    assert any(report["refused"] for report in reports), "the writers never met"
    assert len(lines) == len(set(lines))
    for text in kept:
        assert lines[lines.index(text) + 1] == f"re {text}"
    if durability == "exit":  # a turn is one checkpoint, so a refused one leaves nothing
        assert len(lines) == 40


@pytest.mark.parametrize("winner", [0, 1])
@pytest.mark.parametrize("earlier", ["", "a"])
async def test_the_stale_writer_is_refused_and_leaves_no_trace(saver, store, earlier, winner):
    await say(saver, *earlier)
    writers = [Held(store), Held(store)]
    runs = []
    for text, writer in zip("xy", writers, strict=True):
        runs.append(asyncio.create_task(say(writer, text)))
        await writer.waiting.wait()

    writers[winner].go.set()
    await runs[winner]
    writers[1 - winner].go.set()
    with capture_logs() as logs, pytest.raises(ConflictError, match="send this again"):
        await runs[1 - winner]

    assert [entry["event"] for entry in logs] == ["bucket_stale_writer"]
    assert await transcript(store) == turns(*earlier, "xy"[winner])
    assert len([saved async for saved in saver.alist(THREAD)]) == 3 * (len(earlier) + 1)


async def test_a_fork_becomes_the_head_and_the_old_branch_stays(saver, store):
    await say(saver, "a")
    early = (await echo(saver).aget_state(THREAD)).config
    await say(saver, "b")
    late = (await echo(saver).aget_state(THREAD)).config

    await say(saver, "c", config=early)
    assert await transcript(store) == turns("a", "c")
    await echo(saver).aupdate_state(early, {"lines": ["edit"]})
    assert await transcript(store) == [*turns("a"), "edit"]
    assert await transcript(store, late) == turns("a", "b")


async def test_a_lost_swap_is_retried_and_logged_until_the_attempts_run_out(saver, monkeypatch):
    async def always_beaten(*_):
        return False

    monkeypatch.setattr(head, "_swap", always_beaten)
    monkeypatch.setattr(head, "_FIRST_PAUSE", 0)
    with capture_logs() as logs, pytest.raises(ConflictError, match="8 attempts"):
        await say(saver, "a")
    assert [entry["attempt"] for entry in logs] == list(range(8))


async def test_a_swap_whose_reply_was_lost_counts_once(saver, store, monkeypatch):
    swap = head._swap

    async def lands_but_reports_a_conflict(*args):
        await swap(*args)
        return False

    monkeypatch.setattr(head, "_swap", lands_but_reports_a_conflict)
    await say(saver, "a", "b")
    assert await transcript(store) == turns("a", "b")
