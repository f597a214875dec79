"""Errors as each provider really sends them: inside a 200 stream, or under a misleading status."""

import json
import time

import pytest
from langchain_core.messages import HumanMessage

from agent.models import chat_model, default_model
from hafiz.providers.failures import (
    ModelBusy,
    ModelFailure,
    ModelNotSetUp,
    ModelTimedOut,
    PromptTooLong,
)
from hafiz.providers.structured import JsonReply, ask_with_ending
from tests.support.graphs import on
from tests.support.openai_mock import Drip, Error, OpenAIMock, StreamError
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
streamed = pytest.mark.parametrize("turn", ["streamed"], indirect=True)


def cases(names, rows):
    return pytest.mark.parametrize(f"provider, {names}", rows, indirect=["provider"])


def in_openai_streams(code):
    forms = [(OpenAIMock, "error"), *((Responses, f) for f in ("error", "flat", "failed"))]
    return [(provider, StreamError(code, form=form)) for provider, form in forms]


@streamed
@cases(
    "error",
    [
        *in_openai_streams("rate_limit_exceeded"),
        *in_openai_streams("server_is_overloaded"),
        *in_openai_streams("server_error"),
        (OpenAIMock, StreamError(502)),
        (Claude, StreamError("overloaded_error")),
        (Claude, StreamError("api_error")),
        (Claude, StreamError("rate_limit_error")),
        (Gemini, StreamError(503)),
        (Gemini, StreamError(429)),
        (Ollama, StreamError("")),
    ],
)
async def test_a_passing_error_inside_a_stream_is_tried_again(provider, turn, configure, error):
    configure(HAFIZ_MODEL_RETRIES=1)
    provider.script(error, "You get 26 days.")
    assert (await turn("How many days?")).text == "You get 26 days."


@streamed
@cases(
    "error, kind",
    [
        *((*case, PromptTooLong) for case in in_openai_streams("context_length_exceeded")),
        *((*case, ModelNotSetUp) for case in in_openai_streams("insufficient_quota")),
        (Claude, StreamError("invalid_request_error"), ModelFailure),
    ],
)
async def test_a_lasting_error_inside_a_stream_is_named(provider, turn, configure, error, kind):
    configure(HAFIZ_MODEL_RETRIES=1)
    provider.script(error)
    with pytest.raises(ModelFailure) as failure:
        await turn("Hello")
    assert (failure.type, failure.value.rejected) == (kind, kind is not ModelNotSetUp)
    assert len(provider.requests) == 1


@streamed
@using(Claude)
async def test_an_overload_that_lasts_is_named(provider, turn):
    provider.script(StreamError("overloaded_error"))
    with pytest.raises(ModelBusy, match="overloaded"):
        await turn("Hello")


@streamed
@cases(
    "kind",
    [(p, kind) for p in EVERY for kind in ("empty", "ping") if (p, kind) != (Ollama, "ping")],
)
async def test_a_stream_that_says_nothing_times_out(provider, turn, configure, kind):
    await turn("Load the client")
    configure(HAFIZ_MODEL_TIMEOUT=0.5)
    provider.script(Drip(kind))
    with pytest.raises(ModelTimedOut):
        await turn("Hello")


@using(*EVERY)
@pytest.mark.parametrize("protocol", ["messages", "events"])
@pytest.mark.filterwarnings("ignore:`astream_events")
async def test_a_model_may_think_for_longer_than_the_timeout(provider, hafiz, configure, protocol):
    await hafiz.say("Load the client")
    configure(HAFIZ_MODEL_TIMEOUT=1)
    provider.script(Drip("thinking", seconds=1.5))
    arguments = {"messages": ["Think"]}, on("a")
    if protocol == "messages":
        stream = hafiz.assistant.astream(*arguments, stream_mode="messages")
    else:
        stream = await hafiz.assistant.astream_events(*arguments, version="v3")
    async for _ in stream:
        pass
    assert (await hafiz.state("a"))["messages"][-1].text == "Late."


FILTERED = [
    (Azure, Error(400, "The prompt triggered our content management policy.", "content_filter")),
    (OpenAIMock, Error(400, "Your prompt was flagged.", "invalid_prompt")),
    (Responses, Error(400, "Your prompt was flagged.", "invalid_prompt")),
    (Claude, Error(400, "Output blocked by content filtering policy", "invalid_request_error")),
]


@streamed
@cases("error", [*FILTERED, *in_openai_streams("invalid_prompt")])
async def test_a_filtered_prompt_is_a_refusal_and_is_never_sent_again(provider, turn, hafiz, error):
    await turn("Hello")
    provider.script(error)
    reply = await turn("Something about zanzibarite")
    assert "refused" in reply.text
    assert reply.response_metadata["incomplete"] == "refusal"
    await turn("Something else")
    assert "zanzibarite" not in json.dumps(provider.requests[-1]) + await hafiz.everything_stored()
    assert "Hello" in json.dumps(provider.requests[-1])


class Score(JsonReply):
    score: float


@cases("error", FILTERED)
async def test_a_filtered_form_is_a_refusal(provider, error):
    provider.script(error)
    model = await chat_model(default_model())
    assert await ask_with_ending(model, Score, [HumanMessage("Grade")]) == (None, "refusal")


def turning_down(word, error):
    return lambda request: error if word in json.dumps(request) else "OK."


@using(*EVERY)
async def test_a_prompt_rejected_for_an_unknown_reason_does_not_end_the_thread(provider, turn):
    provider.reply = turning_down("zanzibarite", Error(400, "Content risk"))
    await turn("Hello")
    with pytest.raises(ModelFailure, match="Content risk"):
        await turn("Something about zanzibarite")
    assert (await turn("Something else")).text == "OK."
    provider.requests.clear()
    await turn("And more")
    [request] = map(json.dumps, provider.requests)
    assert "Hello" in request
    assert "Something else" in request


@using(OpenAIMock)
async def test_a_refusal_also_drops_the_unanswered_turn_that_may_have_caused_it(provider, turn):
    provider.script(Error(400))
    provider.reply = turning_down("zanzibarite", Error(400, "Flagged", "invalid_prompt"))
    with pytest.raises(ModelFailure):
        await turn("Something about zanzibarite")
    assert "refused" in (await turn("Hello?")).text
    assert (await turn("Hello")).text == "OK."


@using(*HOSTED)
async def test_a_wrong_key_is_named(provider, turn, configure):
    configure(**{name: "wrong-key" for name in provider.env if name.endswith("_API_KEY")})
    with pytest.raises(ModelNotSetUp, match="rejected the API key") as failure:
        await turn("Hello")
    assert not failure.value.rejected


@streamed
@cases(
    "error",
    [
        *((provider, Error(429, wait=1.2)) for provider in (OpenAIMock, Claude, Gemini)),
        (Responses, StreamError("rate_limit_exceeded", "Please try again in 1.2s.", "failed")),
    ],
)
async def test_the_wait_that_a_provider_asks_for_is_kept(provider, turn, configure, error):
    configure(HAFIZ_MODEL_RETRIES=1)
    times = []

    def limited(request):
        times.append(time.monotonic())
        return "OK." if times[-1] - times[0] >= 1.2 else error

    provider.reply = limited
    assert (await turn("Hello")).text == "OK."


@using(Gemini)
async def test_a_wait_of_minutes_is_not_sat_out(provider, hafiz, configure):
    configure(HAFIZ_MODEL_RETRIES=1)
    provider.script(Error(429, wait=300))
    with pytest.raises(ModelBusy):
        await hafiz.say("Hello")
