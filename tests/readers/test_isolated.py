"""A file that is slow or large to read is killed, and holds up nobody else."""

import asyncio
import base64

import psutil
import pytest

from hafiz.readers.base import Unreadable
from hafiz.readers.isolated import read_isolated
from tests.readers.builders import docx, paragraph
from tests.support.clients import api, eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def heavy():
    return docx("<w:p><w:r><w:t>a</w:t></w:r></w:p>" * 300_000)


def read(data, suffix=".docx", mime_type="", user="sara", seconds=60, megabytes=2000):
    return read_isolated(data, suffix, mime_type, user=user, seconds=seconds, megabytes=megabytes)


def readers(pid=None):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        try:
            found += [child] * ("hafiz.readers.isolated" in child.cmdline())
        except psutil.Error:
            continue
    return found


async def test_a_file_comes_back_with_its_date_or_its_fault():
    content, date = await read(docx(paragraph("Updated: 2026-03-01") + paragraph("مرخصی")))
    assert (content.text, date) == ("Updated: 2026-03-01\n\nمرخصی", "2026-03-01")
    assert (await read(b"Hello", ".log\0", "text/plain"))[0].text == "Hello"
    with pytest.raises(Unreadable, match="damaged"):
        await read(b"Hello")


@pytest.mark.parametrize(
    ("cap", "cause"), [({"seconds": 1}, "over 1 seconds"), ({"megabytes": 60}, "over 60 MB")]
)
async def test_a_reader_is_killed_at_its_cap(heavy, cap, cause):
    with pytest.raises(Unreadable, match=cause):
        await read(heavy, **cap)
    assert readers() == []


async def test_one_user_s_files_take_one_reader_which_cancelling_ends(heavy):
    slow = asyncio.gather(*(read(heavy) for _ in range(6)))
    assert (await read(b"Hello", ".txt", user="omar"))[0].text == "Hello"
    [reader] = readers()
    slow.cancel()
    with pytest.raises(asyncio.CancelledError):
        await slow
    await asyncio.to_thread(reader.wait, 2)
    assert readers() == []


def test_stop_ends_the_reader_under_langgraph_dev(open_server, user, heavy):
    def attach(data, path):
        file = {"type": "file", "base64": base64.b64encode(data).decode(), "filename": "a.docx"}
        message = {"role": "user", "content": [file | {"mime_type": "x/y"}]}
        body = {"assistant_id": "assistant", "input": {"messages": [message]}}
        return api(open_server, None, "POST", path, json=body | {"context": {"user_id": user}})

    thread = api(open_server, None, "POST", "/threads", json={}).json()["thread_id"]
    run = attach(heavy, f"/threads/{thread}/runs").json()["run_id"]
    [reader] = eventually(lambda: readers(open_server.process.pid))
    api(open_server, None, "POST", f"/threads/{thread}/runs/{run}/cancel?wait=1")
    reader.wait(2)
    assert "4827" in attach(docx(paragraph("4827")), f"/threads/{thread}/runs/wait").text
