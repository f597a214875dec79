"""A real model behind a real OpenAI-compatible server. docs/benchmarks.md says how to run this.

The default model is far too weak to answer well, and that is the point: streaming must work,
nothing may crash, and a reply that ignores the format must end in an abstention.
"""

import os
import re

import pytest

from hafiz.client import connect
from tests.support.server import Server

URL = os.environ.get("REAL_MODEL_URL")
MODEL = os.environ.get("REAL_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    env = {
        "OPENAI_BASE_URL": URL,
        "HAFIZ_MODEL": f"openai:{MODEL}",
        "HAFIZ_MODEL_TIMEOUT": "1200",
        "HAFIZ_REFLECT_AFTER_SECONDS": "0",
    }
    with Server(tmp_path_factory.mktemp("server"), env=env) as running:
        assert running.cli("ingest", "--samples").returncode == 0
        yield running
    assert "Traceback" not in running.log


async def test_the_assistant_streams_the_reply_that_it_keeps(server):
    async with connect(server.url) as client:
        thread = await client.thread()
        parts = [
            part
            async for part in client.sdk.runs.stream(
                thread,
                "assistant",
                input={"messages": "What is the capital of France?"},
                context=client.context(),
                stream_mode="messages-tuple",
            )
        ]
        reply = (await client.sdk.threads.get_state(thread))["values"]["messages"][-1]
    assert [part.data for part in parts if part.event == "error"] == []
    chunks = [part.data[0] for part in parts if part.event == "messages"]
    pieces = [chunk["content"] for chunk in chunks if chunk["id"] == reply["id"]]
    print(f"{len(pieces)} pieces: {reply['content'][:200]!r}")
    assert len(list(filter(None, pieces))) > 1
    assert "".join(pieces) == reply["content"]


@pytest.mark.parametrize(
    ("mode", "question", "fact"),
    [
        ("linear", "How many days of annual leave do I get?", "26"),
        ("adaptive", "كم يبلغ بدل السفر اليومي؟", "60|٦٠"),
        ("agentic", "How often are laptops replaced?", "three|3"),
        ("adaptive", "How much is the pension contribution?", None),
    ],
)
async def test_an_answer_is_cited_and_true_or_else_not_given(server, mode, question, fact):
    async with connect(server.url) as client:
        output = await client.run("rag", {"question": question}, mode=mode, max_retries=0)
    print({key: output[key] for key in ("status", "llm_calls", "trace", "answer")})
    assert output["llm_calls"] > 0 or fact is None
    if output["status"] == "answered":
        assert fact is not None
        assert re.search(fact, output["answer"])
        assert output["citations"]
    else:
        assert output["answer"]
        assert output["citations"] == []
