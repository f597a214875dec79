"""The documents as the assistant uses them."""

import pytest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agent.graph import graph
from tests.rag.support import APPROVE, ASK_LEAVE, LAPTOPS, LEAVE, draft, edit, model, step_of
from tests.support.graphs import attach, on
from tests.support.openai_mock import call, text_of

DOUBTFUL = "Staff receive 26 days of paid holiday yearly [1]."


@pytest.fixture
def assistant(library):
    return attach(graph, library.store)


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def relaying(*questions, **steps):
    """A model that searches for these questions, and then repeats what the tool said."""
    rag = model(**steps)

    def reply(request):
        if step_of(request):
            return rag(request)
        searches = [call("search_documents", question=question) for question in questions]
        return text_of(request, "tool") or searches

    return reply


async def test_the_tool_gives_the_answer_with_its_sources(assistant):
    output = await assistant.ainvoke(say("How often are laptops replaced?"), on("t"))
    [result] = [message for message in output["messages"] if isinstance(message, ToolMessage)]
    assert result.text == f"{LAPTOPS} [1]\n\n[1] it/equipment.pdf, Equipment, p. 2"
    assert result.artifact["status"] == "answered"
    assert result.text in output["messages"][-1].text
    assert output["sources"] == ["it/equipment.pdf"]


async def test_a_follow_up_passed_on_as_typed_is_understood(assistant):
    await assistant.ainvoke(say("How long is parental leave?"), on("t"))
    output = await assistant.ainvoke(say("When must it be requested?"), on("t"))
    assert "a month ahead" in output["messages"][-1].text


@pytest.mark.parametrize(
    ("user", "collection", "offered"),
    [("ann", "default", True), ("ann", "empty", False), ("bob", "default", False)],
)
async def test_it_is_offered_only_with_something_to_read(
    assistant, openai, configure, user, collection, offered
):
    configure(HAFIZ_COLLECTION_READERS='{"default": ["ann"]}')
    await assistant.ainvoke(say("Hi"), on("t", token_of=user), context={"collection": collection})
    assert ("search_documents" in str(openai.requests[0])) == offered


async def test_calling_the_hidden_tool_opens_nothing(assistant, openai, configure):
    configure(HAFIZ_COLLECTION_READERS='{"default": ["ann"]}')
    openai.reply = relaying(ASK_LEAVE)
    output = await assistant.ainvoke(say(ASK_LEAVE), on("t", token_of="bob"))
    assert "limited to certain users" in output["messages"][-1].text
    assert LEAVE not in str(output)


async def test_a_review_is_streamed_only_once_it_is_answered(assistant, openai):
    openai.reply = relaying(ASK_LEAVE, Draft=draft(DOUBTFUL), Verdict={"faithfulness": 0.4})

    async def streamed(given, **options):
        chunks = assistant.astream(
            given, on("t"), stream_mode="messages", subgraphs=True, **options
        )
        return "".join([message.text async for _, (message, _) in chunks])

    assert await streamed(say(ASK_LEAVE), context={"human_review": True}) == ""
    assert await streamed(Command(resume=edit("It is [42]."))) == ""
    assert DOUBTFUL in await streamed(Command(resume=APPROVE))
    assert [step_of(request) for request in openai.requests].count("Draft") == 1


async def test_two_searches_at_once_have_a_review_each(assistant, openai, configure):
    configure(HAFIZ_REQUIRE_REVIEW="all")
    openai.reply = relaying(ASK_LEAVE, "How often are laptops replaced?")
    output = await assistant.ainvoke(say("Leave? Laptops?"), on("t"))
    for pause in list(output["__interrupt__"]):
        output = await assistant.ainvoke(Command(resume={pause.id: APPROVE}), on("t"))
    assert LEAVE in output["messages"][-1].text
    assert LAPTOPS in output["messages"][-1].text
