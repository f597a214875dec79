"""Each provider through its own client package, over the wire, streamed and not."""

import asyncio
import json
import re
import sys
import threading
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from agent.models import chat_model, default_model
from hafiz.providers.failures import ModelFailure
from hafiz.providers.structured import JsonReply, ask
from hafiz.providers.transcript import in_provider_shape
from tests.support.graphs import on
from tests.support.openai_mock import KEY, Ending, Error, OpenAIMock, call, validate_turns
from tests.support.provider_mocks import (
    EVERY,
    HOSTED,
    Azure,
    Claude,
    Gemini,
    Ollama,
    Responses,
    using,
)

pytestmark = pytest.mark.slow

FACT = {"text": "Keeps bees", "quote": "I keep bees"}


@using(*EVERY)
async def test_tools_are_called_over_several_turns(provider, turn, hafiz):
    both = [call("remember", **FACT), call("search_memory", query="bees")]
    provider.script(both, "Noted.", call("search_memory", query="pets"), "Bees.", "Bye.")
    replies = [await turn(text) for text in ("I keep bees", "What do I keep?", "Thanks")]
    assert [reply.text for reply in replies] == ["Noted.", "Bees.", "Bye."]
    assert not any("incomplete" in reply.response_metadata for reply in replies)
    assert await hafiz.texts("semantic") == ["Keeps bees"]


@pytest.mark.parametrize(
    ("provider", "reasoning"),
    [(Claude, '"signature"'), (Responses, '"encrypted_content"')],
    indirect=["provider"],
)
async def test_reasoning_is_sent_back_within_its_turn_only(provider, reasoning, turn):
    provider.script(call("search_memory", query="a"), call("search_memory", query="b"), "No.")
    await turn("one")
    await turn("two")
    assert [json.dumps(each).count(reasoning) for each in provider.requests] == [0, 1, 2, 0]


@using(Claude, Gemini)
async def test_a_turn_goes_on_after_its_own_past_has_changed(provider, turn, hafiz):
    """Forgetting takes a memory out of the search result that the model has reasoned on."""
    provider.script(call("remember", **FACT), "Noted.")
    await turn("I keep bees", "first")
    [fact] = await hafiz.memory("list", kind="semantic")
    provider.script(call("search_memory", query="bees"), call("forget", id=fact["id"]))
    provider.script('{"repeating": []}', "Gone.")
    assert (await turn("Forget that I keep bees")).text == "Gone."
    assert await hafiz.texts("semantic") == []


async def test_a_thread_moves_from_any_provider_to_any_other(turn, configure):
    for kind in [*EVERY, *reversed(EVERY), Claude, Responses, Gemini]:
        with kind() as mock:
            configure(**mock.env, HAFIZ_RERANKER="off")
            mock.script(call("search_memory", query="bees"), "Done.")
            assert (await turn("Look")).text == "Done."


class Score(JsonReply):
    score: float
    notes: list[str] = []  # noqa: RUF012


@using(*EVERY)
async def test_json_is_asked_for_by_its_schema(provider, configure):
    if provider.env["HAFIZ_MODEL"] == "openai:mock":
        configure(HAFIZ_STRUCTURED_OUTPUT=True)
    provider.script('{"score": 0.5, "notes": []}')
    prompt = [SystemMessage("Grade it."), HumanMessage("This")]
    assert await ask(await chat_model(default_model()), Score, prompt) == Score(score=0.5)
    assert '"notes"' in json.dumps(provider.requests[0])
    assert not provider.requests[0].get("tools")


@using(*EVERY)
async def test_a_summary_that_is_not_whole_replaces_nothing(provider, hafiz, configure):
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=20)
    await hafiz.say("a long first message " * 5, "a")
    provider.script(Ending("length", "The user said"))
    await hafiz.say("Go on", "a")
    assert "a long first message" in json.dumps(provider.requests[-1])


@using(*EVERY)
async def test_what_is_kept_beside_a_message_is_not_sent(provider, hafiz):
    await hafiz.send(HumanMessage("Hello", additional_kwargs={"private": "zanzibarite"}))
    assert not re.search('zanzibarite|"(typed|notes|recalled)"', json.dumps(provider.requests))


@using(*EVERY)
async def test_a_client_s_system_message_and_greeting_are_taken(provider, hafiz):
    seeded = [AIMessage("Welcome!"), "one", "two", SystemMessage("Rhyme."), "three"]
    await hafiz.assistant.ainvoke({"messages": seeded}, on("a"))
    assert "Rhyme." in json.dumps(provider.requests[0])


@using(*EVERY)
async def test_a_reply_at_the_length_limit_says_so_and_calls_no_tool(provider, turn, hafiz):
    provider.script(Ending("length", "The first half"), Ending("length", call("remember", **FACT)))
    reply = await turn("Tell me")
    assert reply.text.startswith("The first half\n\n(This reply is incomplete")
    assert reply.response_metadata["incomplete"] == "length"
    assert "incomplete" in (await turn("I keep bees")).text
    assert await hafiz.texts("semantic") == []
    assert (await turn("Go on")).text == "OK."


@using(*EVERY)
@pytest.mark.parametrize("turn", ["streamed"], indirect=True)
async def test_a_stream_that_just_ends_is_not_a_whole_reply(provider, turn):
    provider.script(Ending("cut", "You get 2"))
    reply = await turn("How many days?")
    assert reply.text.startswith("You get 2\n\n(This reply is incomplete")
    assert reply.response_metadata["incomplete"] == "cut_off"
    assert (await turn("Again")).text == "OK."


@using(*EVERY)
async def test_an_empty_reply_is_not_a_whole_reply(provider, turn):
    provider.script("")
    reply = await turn("چند روز مرخصی دارم؟")
    assert reply.response_metadata["incomplete"] == "cut_off"
    assert "ناقص" in reply.text


@using(*HOSTED)
@pytest.mark.parametrize("ending", [Ending("refusal", "I can't."), Ending("content_filter")])
async def test_a_refused_prompt_is_named_and_never_sent_again(provider, turn, ending):
    await turn("Hello")
    provider.script(ending)
    reply = await turn("Something about zanzibarite")
    assert "refused" in reply.text
    assert reply.response_metadata["incomplete"] == "refusal"
    for thread in ("a", "b"):
        await turn("What did I say? Something?", thread)
        assert "zanzibarite" not in json.dumps(provider.requests[-1])
        assert "Hello" in json.dumps(provider.requests[-1]) or thread == "b"


@using(*EVERY)
async def test_a_rejected_prompt_is_never_recalled(provider, turn, hafiz):
    provider.script(Error(400, "Your prompt was flagged"))
    with pytest.raises(ModelFailure, match="flagged"):
        await turn("Something about zanzibarite")
    assert "zanzibarite" not in await hafiz.everything_stored()


SPENT = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("provider", "error", "is_spent"),
    [
        (OpenAIMock, Error(429, SPENT, "insufficient_quota"), True),
        (OpenAIMock, Error(402, "Insufficient credits"), True),
        (Responses, Error(429, SPENT, "insufficient_quota"), True),
        (Claude, Error(400, "Your credit balance is too low to access the Anthropic API."), True),
        (Gemini, Error(429, f"{SPENT} GenerateRequestsPerDayPerProjectPerModel"), True),
        (Gemini, Error(429, f"{SPENT} GenerateRequestsPerMinutePerProjectPerModel"), False),
        (Claude, Error(429, "This request would exceed your rate limit."), False),
    ],
    indirect=["provider"],
)
async def test_only_a_limit_that_passes_says_to_try_again(provider, hafiz, error, is_spent):
    provider.script(error)
    with pytest.raises(ModelFailure, match="billing" if is_spent else "rate limit") as failure:
        await hafiz.say("Hello")
    assert ("again" in str(failure.value)) != is_spent
    assert not failure.value.rejected


@using(*EVERY)
async def test_the_timeout_holds_and_the_thread_goes_on(provider, turn, configure):
    configure(HAFIZ_MODEL_TIMEOUT=0.2)
    release = threading.Event()
    provider.script(lambda request: release.wait(20) and "Late.")
    with pytest.raises(ModelFailure, match="timed out"):
        await turn("one")
    release.set()
    configure(HAFIZ_MODEL_TIMEOUT=60)
    assert (await turn("two")).text == "OK."


@using(*EVERY)
@pytest.mark.parametrize("fault", ["silence", "stall", "500"])
async def test_a_call_that_hangs_or_fails_is_tried_again(provider, turn, configure, fault):
    await turn("Load the client, which would otherwise count against the timeout")
    configure(HAFIZ_MODEL_TIMEOUT=0.5, HAFIZ_MODEL_RETRIES=2)
    faults = {
        "silence": lambda request: provider.closed.wait(20) and "Late.",
        "stall": Ending("stall", "You get 2"),
        "500": Error(500),
    }
    provider.script(faults[fault], "You get 26 days.")
    assert (await turn("How many days?")).text == "You get 26 days."


@using(*EVERY)
async def test_a_call_is_made_no_more_often_than_the_setting_says(provider, hafiz, configure):
    configure(HAFIZ_MODEL_RETRIES=1)
    provider.script(Error(503), Error(503), Error(400))
    for calls in (2, 3):  # A 400 would only come again.
        with pytest.raises(ModelFailure):
            await hafiz.say("Hello")
        assert len(provider.requests) == calls


@using(*HOSTED)
async def test_no_connection_pool_holds_a_crowd_back(provider):
    everyone = threading.Barrier(120, timeout=30)
    provider.reply = lambda request: str(everyone.wait())
    model = await chat_model(default_model())
    replies = await asyncio.gather(*(model.ainvoke("Hello") for _ in range(120)))
    assert len({reply.text for reply in replies}) == 120


@using(Azure)
async def test_an_azure_deployment_is_told_its_model_if_its_name_does_not(provider, hafiz):
    with pytest.raises(ModelFailure, match="azure_openai:MODEL@DEPLOYMENT"):
        await hafiz.say("Hello", model="azure_openai:prod")
    assert "/v1/responses" in provider.rejected.pop()
    assert await hafiz.say("Hello", model="azure_openai:gpt-5.6-terra@prod") == "OK."
    assert provider.requests[-1]["model"] == "prod"


@using(Azure)
async def test_an_older_azure_model_keeps_its_api_and_names_its_filter(provider, turn, configure):
    configure(HAFIZ_MODEL="azure_openai:gpt-4o")
    provider.script("Hi.", Ending("content_filter"))
    assert (await turn("Hello")).text == "Hi."
    assert (await turn("Something else")).response_metadata["incomplete"] == "refusal"


@using(Responses)
@pytest.mark.parametrize("name", ["gpt-5.6-terra", "openai:gpt-5.4-pro"])
async def test_nothing_is_stored_however_the_responses_api_is_chosen(provider, hafiz, name):
    await hafiz.say("Hello", model=name)
    assert provider.requests[0]["store"] is False


@using(Responses, Azure, Claude)
async def test_each_call_reads_from_the_cache_all_that_has_not_changed(provider, turn):
    search = [call("search_memory", query=word) for word in ("bees", "hives", "honey")]
    provider.script("Hello.", "Yes.", *search, "Bees.", "Welcome.", "Bye.")
    for word in ("one", "two", "three", "four", "five"):
        reply = await turn(f"{word} " * 1200)
    cached = [usage.read + usage.written for usage in provider.usage]
    read = [usage.read for usage in provider.usage]
    assert read[1:6] == cached[:5]
    assert read[6:] == [cached[2], cached[6]]  # The third turn's notes are gone by the fourth.
    assert cached[0] < cached[1] < cached[2] < cached[3] < cached[4] < cached[5]
    assert reply.usage_metadata["input_token_details"]["cache_read"] == read[-1]
    assert "cache_control" not in str(reply.content)


@using(Responses, Claude)
async def test_cache_marks_can_be_turned_off(provider, hafiz, configure):
    configure(HAFIZ_CACHE_MARKS=False)
    await hafiz.say("Hello")
    assert not re.search("prompt_cache|cache_control", json.dumps(provider.requests))


@using(*EVERY)
async def test_a_server_that_is_down_and_an_unknown_model_are_named(provider, hafiz):
    provider.script(Error(404, "No such model"))
    with pytest.raises(ModelFailure, match="was not found"):
        await hafiz.say("Hello")
    provider.__exit__()
    with pytest.raises(ModelFailure, match="could not be reached"):
        await hafiz.say("Hello")


@using(*HOSTED)
async def test_no_provider_s_key_is_repeated(provider, hafiz):
    provider.script(Error(400, f"Bad request from {KEY}"))
    with pytest.raises(ModelFailure, match="from <key>"):
        await hafiz.say("Hello")


@using(Ollama)
async def test_ollama_is_never_given_more_than_its_context(provider, hafiz, configure):
    assert await hafiz.say("word " * 3_900) == "OK."
    configure(HAFIZ_OLLAMA_CONTEXT=4096)
    with pytest.raises(ModelFailure, match="HAFIZ_OLLAMA_CONTEXT"):
        await hafiz.say("word " * 3_900)


@using(Ollama)
async def test_ollama_by_the_openai_route_gets_its_context(provider, hafiz, configure, monkeypatch):
    url = provider.env["OLLAMA_HOST"]
    monkeypatch.setattr("hafiz.providers.connect._OLLAMA_PORT", urlsplit(url).port)
    configure(HAFIZ_MODEL="openai:gemma4", OPENAI_BASE_URL=f"{url}/v1/")
    assert await hafiz.say("word " * 3_900) == "OK."
    assert provider.requests[-1]["options"]["num_ctx"] == 32_768


async def test_gemini_by_the_openai_route_is_told_of_its_own(hafiz, openai):
    openai.script(call("search_memory", query="bees"))
    with pytest.raises(ModelFailure, match="google_genai:"):
        await hafiz.say("Hello", model="openai:gemini-3.8-flash")
    assert openai.rejected.pop().startswith("missing a thought_signature")


async def test_a_missing_package_is_named_with_its_extra(configure, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_anthropic", None)
    monkeypatch.delitem(sys.modules, "hafiz.providers.clients.anthropic", raising=False)
    with pytest.raises(ModelFailure, match="uv sync --extra anthropic"):
        await chat_model("anthropic:claude-fable-5-2")


PIECES = {
    "system": [SystemMessage("Be brief.")],
    "user": [HumanMessage("Hello")],
    "reply": [AIMessage("Hi")],
    "empty": [AIMessage("")],
    "refused": [AIMessage("No.", response_metadata={"incomplete": "refusal"})],
    "tool": [
        AIMessage("", tool_calls=[{"id": "1", "name": "look", "args": {}}]),
        ToolMessage("Found", tool_call_id="1"),
    ],
}


@given(st.lists(st.sampled_from(sorted(PIECES)), max_size=10))
def test_any_history_is_sent_in_turns_that_alternate(pieces):
    last = HumanMessage("Now")
    sent, _ = in_provider_shape([*(m for piece in pieces for m in PIECES[piece]), last], "model")
    validate_turns({"human": "user"}.get(message.type, message.type) for message in sent)
    assert sent[-1] is last
