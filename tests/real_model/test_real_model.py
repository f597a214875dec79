"""A real model behind a real OpenAI-compatible server. docs/benchmarks.md says how to run this."""

import json
import os
import re
import shutil

import pytest

from hafiz.client import connect
from hafiz.samples import HANDBOOK
from tests.support.server import ROOT, Server

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    env = {
        "OPENAI_BASE_URL": os.environ["REAL_MODEL_URL"],
        "HAFIZ_MODEL": f"openai:{os.environ.get('REAL_MODEL', 'smollm3')}",
        "HAFIZ_MODEL_TIMEOUT": "600",
        "HAFIZ_STRUCTURED_OUTPUT": "true",
        "HAFIZ_REFLECT_AFTER_SECONDS": "0",
    }
    with Server(tmp_path_factory.mktemp("server"), env=env) as running:
        assert running.cli("ingest", "--samples").returncode == 0
        yield running
    assert "Traceback" not in running.log


async def test_the_assistant_streams_the_cited_answer_that_it_keeps(server):
    async with connect(server.url) as client:
        thread = await client.thread()
        parts = [
            part
            async for part in client.sdk.runs.stream(
                thread,
                "assistant",
                input={"messages": "How many days of annual leave do I get?"},
                context=client.context(),
                stream_mode="messages-tuple",
            )
        ]
        reply = (await client.sdk.threads.get_state(thread))["values"]["messages"][-1]
    assert [part.data for part in parts if part.event == "error"] == []
    chunks = [part.data[0] for part in parts if part.event == "messages"]
    pieces = [chunk["content"] for chunk in chunks if chunk["id"] == reply["id"]]
    assert len(list(filter(None, pieces))) > 1
    assert reply["content"].startswith("".join(pieces).partition("[")[0].strip())
    assert "26" in reply["content"]
    assert reply["additional_kwargs"]["citations"][0]["source"] == "leave.md"


@pytest.mark.parametrize(
    ("question", "fact"),
    [
        ("How often are laptops replaced?", "three|3"),
        ("How much is the pension contribution?", None),
    ],
)
async def test_the_rag_graph_answers_what_it_can_and_no_more(server, question, fact):
    async with connect(server.url) as client:
        output = await client.run("rag", {"question": question})
    assert output["status"] == ("answered" if fact else "abstained")
    assert bool(output["citations"]) == bool(fact)
    assert re.search(fact or "don't know", output["answer"])


def test_most_of_the_example_conversations_end_right(server, tmp_path):
    shutil.copytree(HANDBOOK, tmp_path / "corpus")
    shutil.copy(ROOT / "examples/conversations/conversations.jsonl", tmp_path)
    result = json.loads(server.cli("eval", tmp_path, "--concurrency", 1, "--json").stdout)
    assert result["failed"] == 0
    assert result["accuracy"] > 0.6
