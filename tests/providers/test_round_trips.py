"""What a provider sends that must be saved, or sent back to it, in a certain form."""

import json

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel, Field

from agent.models import chat_model, default_model
from hafiz.providers import schemas
from hafiz.providers.structured import JsonReply, ask
from hafiz.providers.surrogates import MendsItsStream
from tests.support.graphs import on
from tests.support.openai_mock import Ending, OpenAIMock, call
from tests.support.provider_mocks import EVERY, HOSTED, Gemini, Responses, using

pytestmark = pytest.mark.slow


def phases(request):
    said = [item for item in request["input"] if item.get("role") == "assistant"]
    return [(item["content"][0]["text"], item.get("phase")) for item in said]


@using(Responses)
async def test_a_reply_keeps_its_phase_even_if_its_text_is_rewritten(provider, turn, hafiz):
    provider.script("One.", "Two.")
    await turn("one")
    second = await turn("two")
    second.content = "Two. [1]"
    await hafiz.assistant.aupdate_state(on("a"), {"messages": [second]})
    await turn("three")
    assert phases(provider.requests[-1]) == [("One.", "final_answer"), ("Two. [1]", "final_answer")]


@using(Responses)
async def test_commentary_stays_apart_from_the_answer(provider, hafiz):
    said = [("I will look.", "commentary"), ("Bees.", "final_answer")]
    reply = AIMessage([{"type": "text", "text": text, "phase": phase} for text, phase in said])
    await hafiz.assistant.ainvoke({"messages": ["one", reply, "two"]}, on("a"))
    assert phases(provider.requests[-1]) == said


@using(Gemini)
@pytest.mark.parametrize("name", ["gemini-3.8-flash", "gemini-2.5-flash"])
async def test_gemini_gets_each_result_under_its_own_call_s_id(provider, name):
    calls = [{"id": id_, "name": "look", "args": {"at": id_}} for id_ in "ab"]
    results = [ToolMessage(id_, tool_call_id=id_) for id_ in "ba"]
    model = await chat_model(f"google_genai:{name}")
    request = model._prepare_request(
        [HumanMessage("Go"), AIMessage("", tool_calls=calls), *results]
    )
    _, asked, answered = (content.parts for content in request["contents"])
    sent = [(part.function_call.id, part.function_call.args["at"]) for part in asked]
    sent += [(p.function_response.id, p.function_response.response["output"]) for p in answered]
    assert sent == [(id_ if name == "gemini-3.8-flash" else None, id_) for id_ in "abba"]


class Order(BaseModel):
    item: str | int = Field(description="A name or a number")


class Orders(BaseModel):
    ids: str | list[str] = Field(description="One id or several")
    orders: list[Order]


@tool(args_schema=Orders)
def cancel(ids, orders):
    """Cancel orders."""


@using(Gemini)
async def test_gemini_takes_a_tool_with_a_described_union(provider):
    await (await chat_model(default_model())).bind_tools([cancel]).ainvoke("Go")
    assert "One id or several" in json.dumps(provider.requests[0])


HALF = "\ud83d"


@using(*HOSTED)  # Ollama is written in Go, whose JSON cannot hold one.
async def test_half_an_emoji_in_a_reply_or_a_call_is_replaced(provider, turn, hafiz):
    fact = json.dumps({"text": f"Keeps bees {HALF}", "quote": "I keep bees"})
    provider.script(call("remember", fact), f"Noted {HALF}", Ending("length", f"Cut {HALF}"))
    assert (await turn("I keep bees")).text == "Noted \ufffd"
    assert await hafiz.texts("semantic") == ["Keeps bees \ufffd"]
    assert (await turn("More")).text.startswith("Cut \ufffd")
    assert (await turn("Again")).text == "OK."


class Note(JsonReply):
    note: str


@using(OpenAIMock)
@pytest.mark.parametrize("text", [f'{{"note": "a{HALF}"}}', json.dumps({"note": f"a{HALF}"})])
async def test_half_an_emoji_in_a_form_is_replaced(provider, text):
    provider.script(text)
    filled = await ask(await chat_model(default_model()), Note, [HumanMessage("Go")])
    assert filled == Note(note="a\ufffd")


@using(*HOSTED)
async def test_no_chunk_of_a_stream_holds_half_an_emoji(provider):
    provider.script(f"A {HALF} day {HALF}")
    model = await chat_model(default_model())
    assert "".join([chunk.text async for chunk in model.astream("Go")]) == "A \ufffd day \ufffd"


async def test_halves_that_a_stream_sent_apart_are_joined():
    class Model(MendsItsStream, FakeListChatModel):  # which streams a character at a time
        pass

    model = Model(responses=[f"A{HALF}\ude00"])
    assert [chunk.text async for chunk in model.astream("Go") if chunk.text] == ["A", "😀"]


@using(*EVERY)
async def test_a_tool_s_schema_is_built_once_and_sent_unchanged(provider, hafiz, monkeypatch):
    await hafiz.say("one")
    with monkeypatch.context() as patch:
        patch.delattr("langchain_core.utils.function_calling._format_tool_to_openai_function")
        await hafiz.say("two")
    monkeypatch.setattr("hafiz.providers.calls.declaration", lambda tool: tool)
    await hafiz.say("three")
    first, second, by_langchain = (request["tools"] for request in provider.requests)
    assert first == second == by_langchain


def test_a_changed_tool_gets_a_new_schema():
    changed = cancel.model_copy()
    schemas.declaration(changed)
    changed.description = "Cancel one."
    assert schemas.declaration(changed)["function"]["description"] == "Cancel one."
