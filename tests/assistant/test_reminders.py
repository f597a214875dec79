"""With HAFIZ_REMINDERS, a small model first chooses a tool, and then writes the reply."""

import importlib.util

import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import tool

from agent import graph
from hafiz.providers.small_models import next_step
from tests.support.graphs import attach, on
from tests.support.openai_mock import call, text_of


@pytest.fixture
def small(hafiz, configure):
    configure(HAFIZ_REMINDERS=True)
    restarted = importlib.util.module_from_spec(graph.__spec__)
    graph.__spec__.loader.exec_module(restarted)
    hafiz.assistant = attach(restarted.graph, hafiz.store)
    return hafiz


def arguments(request):
    functions = [each["function"] for each in request.get("tools") or []]
    return {each["name"]: list(each["parameters"]["properties"]) for each in functions}


def step(*turn, tools=()):
    request = type("Request", (), {"messages": list(turn), "tools": tools, "system_message": None})
    return next_step(request, turn, "Now: Monday", "en")


async def test_by_default_no_model_is_reminded(hafiz, openai):
    await hafiz.say("I keep bees.")
    assert "tool call" not in text_of(openai.requests[0], "user")
    assert "until" in arguments(openai.requests[0])["remember"]


async def test_a_save_keeps_the_users_own_words_and_the_reply_has_no_tools(small, openai):
    openai.script(call("remember", quote="من زنبور دارم."), "باشه.")
    state = await small.send("سلام. من زنبور دارم.")
    choosing, replying = openai.requests
    assert arguments(choosing)["remember"] == ["quote"]
    assert "call forget." in text_of(choosing, "user").partition("Message: سلام. من زنبور")[0]
    assert await small.texts("semantic") == ["من زنبور دارم."]
    assert not arguments(replying)
    assert [message["role"] for message in replying["messages"]] == ["system", "user"]
    assert "به فارسی پاسخ بده." in text_of(replying, "user").partition("Message:")[2]
    assert "<notes>\nNow:" not in text_of(choosing, "user") + text_of(replying, "user")
    assert "فارسی" not in str(state)


async def test_words_that_the_user_never_said_are_refused_and_may_be_tried_again(small, openai):
    openai.script(call("remember", quote="I keep goats."))
    await small.say("I keep bees.")
    assert await small.texts("semantic") == []
    assert "Not saved" in text_of(openai.requests[1], "tool")
    assert "remember" in arguments(openai.requests[1])


async def test_rules_are_repeated_where_the_reply_is_written(small, openai):
    await small.memory("add", kind="procedural", text="End with Salam.")
    openai.script(call("remember", quote="I keep bees."))
    await small.say("I keep bees.")
    assert "\nEnd with Salam." in text_of(openai.requests[1], "user").partition("Message:")[2]


@pytest.mark.parametrize("mode", ["values", "messages"])
async def test_a_copy_of_the_request_shows_no_notes(small, openai, mode):
    await small.say("My hive is called Clover.")
    openai.script(lambda request: text_of(request, "user"))
    stream = small.assistant.astream({"messages": ["And my hive?"]}, on("a"), stream_mode=mode)
    parts = [each async for each in stream]
    said = parts[-1]["messages"][-1].text if mode == "values" else "".join(p[0].text for p in parts)
    assert "Clover" in text_of(openai.requests[-1], "user")
    assert said.strip() == "Message: And my hive?"


@pytest.mark.parametrize("poor", [True, False])
def test_only_the_best_passages_are_shown_and_none_of_a_poor_search(poor):
    scores = {"A badge costs 40.": 0.9, "A new badge costs 50.": 0.8, "Lunch is free.": 0.1}
    passages = [{"n": 1, "source": "a.md", "text": t, "score": s} for t, s in scores.items()]
    found = {"citations": passages, "poor": poor}
    result = ToolMessage("{}", name="search_documents", artifact=found, tool_call_id="1")
    [sent] = step(HumanMessage("What does a badge cost?"), result).messages
    assert [text in sent.text for text in scores] == [not poor, not poor, False]
    assert ("have nothing" in sent.text) == poor


@pytest.mark.parametrize("has_more", [True, False])
def test_a_long_document_can_be_read_to_its_end(has_more):
    found = {"citations": [], "has_more": has_more}
    result = ToolMessage("{}", name="read_document", artifact=found, tool_call_id="1")
    assert bool(step(HumanMessage("Sum it up."), result, tools=[{}]).tools) == has_more


def test_an_applications_own_tools_stay_whole_and_may_follow_each_other():
    @tool
    def find_order(number: int, archived: bool = False):
        """Look an order up."""

    @tool
    def search_memory(query: str):
        """Search."""

    asked, tools = HumanMessage("Where is order 7?"), [find_order, search_memory]
    assert "fits the message: find_order." in step(asked, tools=tools).messages[0].text
    result = ToolMessage("Shipped.", name="find_order", tool_call_id="1")
    second = step(asked, result, tools=tools)
    assert (second.messages[-1], second.tools[0]) == (result, find_order)
