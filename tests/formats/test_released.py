"""Data that a release wrote must open, whole, in every later one. Never rewrite an archive.

To add this release's: uv run python -m tests.formats.test_released NAME
"""

import asyncio
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from hafiz.client import connect
from tests.support.server import Server

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).with_name("released")
SAID = ["اسمي سارة وأعمل في الهندسة", "Remember that I live in Tehran", "From now on be brief"]
DOCUMENT = {"source": "leave.md", "text": "# Leave\n\nEvery employee gets 26 days of annual leave."}
UNANSWERABLE = "How many parking spaces does every employee get?"
REJECT = {"decisions": [{"type": "reject"}]}


def message(text):
    return {"messages": [{"role": "user", "content": text}]}


async def write(url):
    async with connect(url, user="sara@example.org") as sara:
        for text in SAID:
            await sara.run("assistant", message(text), thread=await sara.thread("chat"))
        [fact] = (await sara.run("memory", {"action": "list", "kind": "semantic"}))["memories"]
        edit = {"action": "edit", "revision": fact["revision"], "text": "I live in Shiraz"}
        await sara.run("memory", edit)
        items = [{"text": "چای دوست دارم", "at": "2024-03-01T09:00:00", "ref": "diary:1"}]
        await sara.run("memory", {"action": "import", "items": items})
        await sara.run("ingest", {"documents": [DOCUMENT]})
        for graph, asked in (
            ("assistant", message(UNANSWERABLE)),
            ("rag", {"question": UNANSWERABLE}),
        ):
            paused = await sara.run(
                graph, asked, thread=await sara.thread(graph), human_review=True
            )
            assert paused["__interrupt__"]


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("*.tar.xz")), ids=lambda path: path.name)
async def test_a_released_data_folder_opens_whole(tmp_path, archive):
    server = Server(tmp_path)
    with tarfile.open(archive) as files:
        files.extractall(server.data_dir, filter="data")
    with server:
        async with connect(server.url, user="sara@example.org") as sara:

            async def memory(action, **arguments):
                return (await sara.run("memory", {"action": action, **arguments}))["memories"]

            history = [revision["text"] for revision in await memory("history")]
            assert history == ["I live in Tehran", "I live in Shiraz", SAID[2]]
            assert (await memory("search", query="tea"))[0]["ref"] == "diary:1"

            chat = await sara.run(
                "assistant", message("ما اسمي؟"), thread=await sara.thread("chat")
            )
            assert [m["content"] for m in chat["messages"] if m["type"] == "human"][:-1] == SAID
            assert SAID[0] in chat["messages"][-1]["content"]

            answer = await sara.run("rag", {"question": "How many days of annual leave do I get?"})
            assert answer["citations"][0]["source"] == "leave.md"

            resume = {"command": {"resume": REJECT}}
            rag = await sara.sdk.runs.wait(await sara.thread("rag"), "rag", **resume)
            assert rag["status"] == "abstained"
            turn = await sara.sdk.runs.wait(await sara.thread("assistant"), "assistant", **resume)
            assert [m["type"] for m in turn["messages"]] == ["human", "ai", "tool", "ai"]


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        with Server(home, env={"HAFIZ_REFLECT_AFTER_SECONDS": "0"}) as server:
            asyncio.run(write(server.url))
        RELEASED.mkdir(exist_ok=True)
        with tarfile.open(RELEASED / f"{sys.argv[1]}.tar.xz", "x:xz") as files:
            for database in sorted(server.data_dir.glob("*.sqlite*")):
                files.add(database, database.name, filter=anonymous)
