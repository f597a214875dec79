"""The real-model path, through ChatOpenAI and over the wire."""

import json
import threading

import pytest
from langchain_core.messages import HumanMessage

from agent.access import Refused
from agent.models import chat_model, default_model
from hafiz.providers.failures import ModelBusy, ModelFailure, ModelNotSetUp, ModelTimedOut
from hafiz.providers.structured import JsonReply, ask, parse
from hafiz_memory.reflect import Reflection
from tests.support.graphs import on
from tests.support.openai_mock import KEY, Error, call, text_of


@pytest.mark.parametrize(
    ("env", "name"),
    [
        ({}, "offline"),
        ({"OPENAI_API_KEY": ""}, "offline"),
        ({"OPENAI_API_KEY": KEY}, "openai:gpt-5.4-mini"),
        ({"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}, "openai:gpt-5.4-mini"),
        ({"OPENAI_API_KEY": KEY, "HAFIZ_MODEL": "offline"}, "offline"),
    ],
)
def test_the_default_model(configure, env, name):
    configure(**env)
    assert default_model() == name


async def test_a_key_alone_connects_a_real_model(hafiz, openai, configure):
    configure(HAFIZ_MODEL="")
    assert await hafiz.say("Hello") == "OK."
    assert openai.requests[0]["model"] == "gpt-5.4-mini"


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"OPENAI_API_KEY": "sk-wrong"}, "rejected the API key"),
        ({"HAFIZ_MODEL": "openai:nonesuch"}, "nonesuch was not found"),
        ({"HAFIZ_MODEL": "nonesuch"}, "Cannot set up the model 'nonesuch'"),
        ({"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}, "needs OPENAI_API_KEY"),
    ],
)
async def test_a_wrong_setting_is_named_and_never_falls_back(hafiz, openai, configure, env, cause):
    configure(**env)
    with pytest.raises(ModelNotSetUp, match=cause) as failure:
        await hafiz.say("Hello")
    assert "sk-wrong" not in str(failure.value)


async def test_a_429_is_retried_then_reported_and_the_thread_goes_on(hafiz, openai):
    openai.script(Error(429), "Second try.", *[Error(429)] * 3)
    assert await hafiz.say("one", "a") == "Second try."
    with pytest.raises(ModelBusy, match="rate limit"):
        await hafiz.say("two", "a")
    assert await hafiz.say("three", "a") == "OK."
    assert "two" in text_of(openai.requests[-1], "user")
    outcomes = [episode["outcome"] for episode in await hafiz.memory("list")]
    assert outcomes == ["answered", "failed", "answered"]


async def test_a_timeout_is_reported_and_the_thread_goes_on(hafiz, openai, configure):
    configure(HAFIZ_MODEL_TIMEOUT=0.2, HAFIZ_MODEL_RETRIES=0)
    release = threading.Event()
    openai.reply = lambda request: release.wait(60) and "Late."
    with pytest.raises(ModelTimedOut, match="timed out"):
        await hafiz.say("one", "a")
    release.set()
    configure(HAFIZ_MODEL_TIMEOUT=60)
    assert await hafiz.say("two", "a") == "Late."


async def test_a_summary_and_a_form_are_tried_again_too(hafiz, openai, configure):
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=20)
    await hafiz.say("a long first message " * 5, "a")
    openai.script(Error(500), "A summary.", "OK.", Error(500), '{"score": 1}')
    await hafiz.say("Go on", "a")
    assert "A summary." in str(openai.requests[-1])
    model = await chat_model("openai:mock")
    assert await ask(model, Verdict, [HumanMessage("Grade")]) == Verdict(score=1)


async def test_spent_quota_is_not_tried_again(hafiz, openai):
    openai.script(Error(429, "Pay up", "insufficient_quota"))
    with pytest.raises(ModelNotSetUp, match="billing"):
        await hafiz.say("Hello")


async def test_the_timeout_also_covers_the_wait_for_a_streams_first_token(openai, configure):
    configure(HAFIZ_MODEL_TIMEOUT=600)
    assert (await chat_model("openai:mock")).stream_chunk_timeout == 600


async def test_a_providers_error_is_passed_on_without_the_key(hafiz, openai):
    openai.script(Error(400, f"No tools for {KEY}"))
    with pytest.raises(ModelFailure, match="No tools for <key>"):
        await hafiz.say("Hello")


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        (call("remember", text="no quote"), "quote"),
        (call("remember", "not JSON"), "not valid JSON"),
        (call("teleport", to="Mars"), "not a valid tool"),
        (call("forget", id="nonesuch"), "No memory has the id"),
    ],
)
async def test_the_model_is_told_of_a_bad_tool_call(hafiz, openai, bad, advice):
    openai.script(bad, "Sorry.")
    assert await hafiz.say("one", "a") == "Sorry."
    assert advice in text_of(openai.requests[1], "tool")
    assert await hafiz.say("two", "a") == "OK."


async def test_a_model_that_loops_is_stopped(hafiz, openai):
    openai.reply = lambda request: call("search_memory", query="again")
    assert "limit" in await hafiz.say("one", "a")
    assert len(openai.requests) == 8
    openai.reply = lambda request: "Done."
    assert await hafiz.say("two", "a") == "Done."


async def test_only_the_answer_streams(hafiz, openai, configure):
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=20)
    await hafiz.say("a long first message " * 5, "a")
    openai.script("A hidden summary.", "Two words.")
    stream = hafiz.assistant.astream({"messages": ["Go on"]}, on("a"), stream_mode="messages")
    chunks = [m.text async for m, _ in stream if m.type == "AIMessageChunk" and m.text]
    assert chunks == ["Two", " ", "words."]


async def test_an_authenticated_caller_may_choose_only_allowed_models(hafiz, openai, configure):
    with pytest.raises(Refused, match="not allowed"):
        await hafiz.say("Hello", token_of="alice", model="openai:gpt-5.5")
    assert openai.requests == []
    configure(HAFIZ_ALLOWED_MODELS="offline, openai:gpt-5.5")
    await hafiz.say("Hello", token_of="alice", model="openai:gpt-5.5")
    assert openai.requests[0]["model"] == "gpt-5.5"


async def test_a_run_that_the_server_resumes_may_use_only_allowed_models(hafiz, openai, configure):
    """It has no token, and what it takes from the thread its owner may have written."""
    configure(HAFIZ_AUTH_SECRET="s" * 32)
    config = {"configurable": {"thread_id": "a", "graph_id": "assistant"}}
    context = {"user_id": "alice", "model": "openai:gpt-5.5"}
    with pytest.raises(Refused, match="not allowed"):
        await hafiz.assistant.ainvoke({"messages": ["Hello"]}, config, context=context)
    assert openai.requests == []


@pytest.mark.parametrize("structured", [True, False])
async def test_a_form_is_sent_as_a_strict_schema_where_the_model_has_it(
    openai, configure, structured
):
    configure(HAFIZ_STRUCTURED_OUTPUT=structured)
    openai.script(json.dumps({"duplicates": [["a", "b"]]}), "I would rather not.")
    model, prompt = await chat_model("openai:mock", offline=None), [HumanMessage("Reflect")]
    assert await ask(model, Reflection, prompt) == Reflection(duplicates=[["a", "b"]])
    assert await ask(model, Reflection, prompt) is None
    schema = openai.requests[0].get("response_format", {}).get("json_schema", {})
    assert schema.get("strict", False) is structured


class Verdict(JsonReply):
    score: float
    note: str = ""


@pytest.mark.parametrize(
    "text",
    [
        '{"score": 0.5, "note": "بند ۲"}',
        'Here you go:\n```json\n{"score": 0.5, "note": "بند ۲",}\n```',
        '{"score": ۰٫۵، "note": "بند ۲"}',
        '{"score": "٠.٥", "note": "بند ۲"}',
        "{“score”: 0.5, “note”: “بند ۲”}",
        "{'score': 0.5, 'note': 'بند ۲'}",
        '<think>{"score": 1}</think>{"result": {"score": 0.5, "note": "بند ۲"}}',
    ],
)
def test_model_output_is_read_forgivingly(text):
    assert parse(text, Verdict) == Verdict(score=0.5, note="بند ۲")


@pytest.mark.parametrize(
    "text", ["", "yes", "{}", '{"score": "high"}', '{"score": 0.5, "note": "cu']
)
def test_output_that_ignores_the_format_is_none(text):
    assert parse(text, Verdict) is None
