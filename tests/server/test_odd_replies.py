"""Replies that the platform's own encoders cannot take as they come."""

import json

import httpx
import pytest

from tests.support.openai_mock import call
from tests.support.sdk import message, new_thread, transcript

pytestmark = pytest.mark.slow

HALF_AN_EMOJI = "Nice \ud83d day"


@pytest.mark.parametrize("mode", ["messages-tuple", "messages", "events", "values"])
async def test_half_an_emoji_streams_and_is_saved(client, mock, mode):
    thread = await new_thread(client)
    mock.script(call("search_memory", json.dumps({"query": HALF_AN_EMOJI})), HALF_AN_EMOJI)
    parts = client.runs.stream(thread, "assistant", input=message("Hello"), stream_mode=mode)
    assert [part.data async for part in parts if part.event == "error"] == []
    assert (await transcript(client, thread))[-1] == "Nice \ufffd day"


@pytest.mark.needs("hafiz/openai")
async def test_half_an_emoji_streams_to_a_client_of_openai_s_api(server, mock):
    mock.script(HALF_AN_EMOJI)
    request = message("Hello") | {"model": "assistant", "stream": True}
    async with httpx.AsyncClient(base_url=server.url, trust_env=False, timeout=60) as http:
        answer = await http.post("/v1/chat/completions", json=request)
    assert "day" in answer.text
    assert '"error"' not in answer.text
