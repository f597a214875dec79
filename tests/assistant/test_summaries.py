"""A summary shortens the model's request, and never the conversation."""

from datetime import UTC, datetime, timedelta

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage

from agent.context import Context
from agent.middleware.guard import Guard
from agent.middleware.history import History
from agent.middleware.model import ChooseModel
from agent.models import OfflineModel
from agent.state import State
from hafiz.conversations.channel import Messages
from tests.support.graphs import attach, on
from tests.support.openai_mock import Error, call, text_of

SAID = [f"Item {word}. {'filler ' * 30}" for word in ("one", "two", "three", "four", "five")]


def is_summary(request):
    return "<conversation>" in text_of(request)


def keeping_items(request):
    """A model whose summary keeps each word that follows "Item"."""
    if not is_summary(request):
        return "OK."
    return " ".join(f"Item {each.split()[0]}" for each in text_of(request).split("Item ")[1:])


class Talk:
    """One thread of an assistant without memory. Its view blanks the words in `hidden`."""

    def __init__(self, store, model):
        self.hidden, self.model = [], model
        graph = create_agent(
            OfflineModel(),
            middleware=[Guard(), History(views=[self.view]), ChooseModel()],
            state_schema=State,
            context_schema=Context,
        )
        self.graph = attach(graph, store)

    async def view(self, messages, state, runtime):
        blank = {"content": "(forgotten)"}
        return [
            m.model_copy(update=blank) if any(word in m.text for word in self.hidden) else m
            for m in messages
        ]

    async def say(self, *messages):
        """The text of every request of this turn."""
        before = len(self.model.requests)
        await self.graph.ainvoke({"messages": list(messages)}, on("a"))
        return [text_of(each) for each in self.model.requests[before:]]

    async def state(self):
        return (await self.graph.aget_state(on("a"))).values


@pytest.fixture
def talk(store, openai, configure):
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=200, HAFIZ_MODEL_RETRIES=0)
    openai.reply = keeping_items
    return Talk(store, openai)


@pytest.fixture
async def summarised(talk):
    for text in SAID:
        await talk.say(text)
    assert "Item one." in (await talk.state())["summary"]["text"]
    return talk


async def test_the_thread_keeps_every_message_and_the_request_only_the_latest(summarised):
    [request] = await summarised.say("Go on")
    assert ("Item one." in request, SAID[0] in request, SAID[-1] in request) == (True, False, True)
    messages = (await summarised.state())["messages"]
    assert [each.text for each in messages[::2]] == [*SAID, "Go on"]
    assert (await summarised.say("And on"))[0].startswith(request.partition("\n\n<notes>")[0])


async def test_a_summary_is_written_again_once_when_a_view_changes(summarised):
    summarised.hidden = ["Item one."]
    rewrite, request = await summarised.say("Go on")
    assert "Item one" not in rewrite + request
    assert "Item two." in request
    assert len(await summarised.say("And on")) == 1


async def test_a_stale_summary_is_not_sent_when_its_rewrite_fails(summarised, openai):
    summarised.hidden = ["Item one."]
    openai.script(Error(500))
    _, request = await summarised.say("Go on")
    assert ("Item one" in request, SAID[1] in request) == (False, True)
    assert (await summarised.state())["summary"] is None


@pytest.mark.parametrize("edited", range(len(SAID)))
async def test_an_edit_brings_no_removed_turn_back(summarised, edited):
    asked, *later = (await summarised.state())["messages"][2 * edited :]
    edit = HumanMessage(f"Item instead. {'filler ' * 90}", id=asked.id)
    requests = await summarised.say(*(RemoveMessage(each.id) for each in later), edit)
    for number, text in enumerate(SAID):
        item = text.partition(" filler")[0]
        assert any(item in each for each in requests) == (item in requests[-1]) == (number < edited)
    messages = (await summarised.state())["messages"]
    assert [each.text for each in messages[::2]] == [*SAID[:edited], edit.text]


async def test_a_turn_that_a_client_removes_from_the_middle_leaves_the_summary(summarised):
    first = (await summarised.state())["messages"][:2]
    await summarised.graph.aupdate_state(
        on("a"), {"messages": [RemoveMessage(m.id) for m in first]}
    )
    assert "Item one" not in "".join(await summarised.say("Go on"))


async def test_clear_takes_the_summary_too(summarised):
    assert await summarised.say("/clear") == []
    assert "Item" not in str(await summarised.state())


@pytest.mark.parametrize("failure", [Error(500), "  "])
async def test_without_a_summary_the_request_has_the_history_that_fits(talk, openai, failure):
    openai.reply = lambda request: failure if is_summary(request) else "OK."
    for text in SAID:
        *_, request = await talk.say(text)
    assert all(text in request for text in SAID)
    for _ in range(2):
        *_, request = await talk.say("long " * 2_000)
    *_, request = await talk.say("Go on")
    assert (SAID[0] in request, "earlier turns are not shown" in request) == (False, True)


async def test_a_very_long_thread_is_summarised_in_a_few_calls_that_each_fit(talk):
    turns = [(HumanMessage(f"Item {n}. {'filler ' * 100}"), AIMessage("OK.")) for n in range(300)]
    await talk.say("Hello")
    await talk.graph.aupdate_state(on("a"), {"messages": [m for turn in turns for m in turn]})
    await talk.graph.aupdate_state(on("a"), {"turn": {}})  # or they would be this turn's input
    *parts, request = await talk.say("Go on")
    assert len(parts) == 8
    assert max(map(len, parts)) < 12_000
    assert all(f"Item {n}." in request for n in range(250, 300))


async def test_old_questions_are_dated_for_the_model_and_the_summariser(talk):
    await talk.say("My interview is tomorrow")
    [request] = await talk.say("Help me prepare")
    assert "<sent>" not in request

    then, [asked, *_] = datetime.now(UTC) - timedelta(days=9), (await talk.state())["messages"]
    assert datetime.fromisoformat(asked.additional_kwargs["at"]) > then + timedelta(days=8)
    asked.additional_kwargs["at"] = then.isoformat()
    await talk.graph.aupdate_state(on("a"), {"messages": [asked]})
    [request] = await talk.say("What should I do tonight?")
    assert f"tomorrow\n\n<sent>{then:%A %Y-%m-%d %H:%M}</sent>" in request
    summary, _ = await talk.say("filler " * 200)
    assert f"[{then:%A %Y-%m-%d %H:%M}] My interview is tomorrow" in summary


async def test_calls_stay_with_their_results_and_no_token_of_a_summary_streams(
    hafiz, openai, configure
):
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=300)

    def reply(request):
        if is_summary(request):
            return "ملخص"
        searching = request["messages"][-1]["role"] == "user"
        return [call("search_memory", query="شاي")] * searching or "حسنًا"

    openai.reply, streamed = reply, []
    for number in range(8):
        asked = {"messages": [f"رسالة رقم {number} " * (3 + number)]}
        streamed += [
            e async for e in hafiz.assistant.astream(asked, on("a"), stream_mode="messages")
        ]
    summaries = [text_of(request) for request in openai.requests if is_summary(request)]
    assert "رسالة رقم 0" in summaries[0]
    assert not any("\\u" in summary for summary in summaries)
    assert "ملخص" in text_of(openai.requests[-1])
    assert {token.type for token, _ in streamed} == {"AIMessageChunk", "tool"}
    assert not any("ملخص" in token.text for token, _ in streamed)


@pytest.mark.needs("agent/offline")
async def test_the_offline_model_keeps_a_summary_short(hafiz, configure):
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=200)
    for number in range(20):
        await hafiz.say(f"This is note number {number} of many.", "a")
    assert 0 < len((await hafiz.state("a"))["summary"]["text"]) < 200


def test_snapshots_add_up_to_a_fixed_multiple_of_the_thread():
    channel, since, stored = Messages().from_checkpoint(None), 0, 0
    for number in range(10_000):
        channel.update([[HumanMessage("Hi", id=str(number))]])
        if (since := since + 1) >= channel.snapshot_frequency:
            since, stored = 0, stored + len(channel.get())
    assert 10_000 < stored < 5 * 10_000
