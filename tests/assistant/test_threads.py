"""Short-term memory: resuming, clearing and owning a thread."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from agent.access import Refused
from agent.conversation import count_tokens
from agent.state import recent
from hafiz.conversations.calls import with_every_call_answered
from tests.support import stand_in
from tests.support.features import has
from tests.support.graphs import on
from tests.support.openai_mock import text_of


def texts(state):
    return [message.text for message in state["messages"]]


async def test_a_thread_resumes_and_a_new_one_starts_empty(hafiz, openai):
    await hafiz.say("one", "a")
    assert texts(await hafiz.send("two", "a")) == ["one", "OK.", "two", "OK."]
    assert texts(await hafiz.send("three", "b")) == ["three", "OK."]
    assert len(openai.requests) == 3


async def test_clear_empties_the_thread_and_keeps_memory(hafiz, openai):
    openai.reply = stand_in.over_http
    assert (await hafiz.send("Remember that I like tea", "a"))["remembered"]
    cleared = await hafiz.send("/clear", "a")
    assert (cleared["messages"], cleared["remembered"]) == ([], [])
    assert not has("agent/rag") or cleared["sources"] == []
    await hafiz.say("What do I like?", "a")
    assert "I like tea" in text_of(openai.requests[-1])
    assert len((await hafiz.state("a"))["messages"]) == 2


async def test_a_client_can_clear_with_remove_message(hafiz, openai):
    await hafiz.say("one", "a")
    await hafiz.assistant.aupdate_state(on("a"), {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]})
    assert texts(await hafiz.send("two", "a")) == ["two", "OK."]


@pytest.mark.parametrize(
    ("message", "cause"), [("", "empty"), (" \n", "empty"), ("x" * 20_001, "limit is 20,000")]
)
async def test_a_refused_message_leaves_no_trace(hafiz, openai, message, cause):
    await hafiz.say("one", "a")
    with pytest.raises(Refused, match=cause):
        await hafiz.say(message, "a")
    assert texts(await hafiz.send("two", "a")) == ["one", "OK.", "two", "OK."]
    assert await hafiz.texts("episodic") == ["one", "two"]


async def test_a_refusal_takes_out_only_its_own_message_from_an_edited_thread(hafiz, openai):
    for text in ("one", "two"):
        state = await hafiz.send(text, "a")
    undo = [RemoveMessage(message.id) for message in state["messages"][-2:]]
    await hafiz.assistant.aupdate_state(on("a"), {"messages": undo})
    with pytest.raises(Refused):
        await hafiz.say(" ", "a")
    assert texts(await hafiz.state("a")) == ["one", "OK."]


async def test_a_malformed_message_leaves_the_thread_usable(hafiz, openai):
    await hafiz.say("one", "a")
    with pytest.raises(ValueError, match="role"):
        await hafiz.say({"text": "no role"}, "a")
    assert texts(await hafiz.send("two", "a")) == ["one", "OK.", "two", "OK."]


async def test_a_thread_stays_with_its_first_user(hafiz, openai):
    await hafiz.say("mine", "a", user_id="alice")
    with pytest.raises(Refused, match="another user"):
        await hafiz.say("intruding", "a", user_id="bob")
    assert texts(await hafiz.send("no context", "a")) == ["mine", "OK.", "no context", "OK."]
    assert await hafiz.texts("episodic", "alice") == ["mine", "no context"]


async def test_a_token_outranks_the_context(hafiz):
    await hafiz.say("mine", token_of="alice", user_id="bob")
    assert await hafiz.texts("episodic", "alice") == ["mine"]
    assert await hafiz.texts("episodic", "bob") == []


def test_arabic_script_counts_about_two_letters_a_token():
    assert count_tokens([HumanMessage("س" * 1000)]) == pytest.approx(500, abs=10)
    assert count_tokens([HumanMessage("s" * 1000)]) == pytest.approx(250, abs=10)


async def test_a_turn_after_an_unanswered_tool_call_is_accepted_by_openai(hafiz, openai):
    await hafiz.say("one", "a")
    dangling = AIMessage("", tool_calls=[{"name": "search_memory", "args": {}, "id": "lost"}])
    await hafiz.assistant.aupdate_state(on("a"), {"messages": [dangling]}, as_node="model")
    state = await hafiz.send("two", "a")
    assert [m.type for m in state["messages"]] == ["human", "ai", "ai", "human", "ai"]
    assert "interrupted" in text_of(openai.requests[-1], "tool")


ids = st.sampled_from("abc")
any_message = st.one_of(
    st.just(HumanMessage("hello")),
    st.sets(ids).map(
        lambda found: AIMessage("", tool_calls=[{"name": "t", "args": {}, "id": i} for i in found])
    ),
    ids.map(lambda i: ToolMessage("done", tool_call_id=i)),
)


@given(st.lists(any_message))
def test_repair_pairs_every_call_and_drops_no_speech(messages):
    repaired, waiting = with_every_call_answered(messages), set()
    for message in [*repaired, HumanMessage("end")]:
        if message.type == "tool":
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting
            waiting = {each["id"] for each in getattr(message, "tool_calls", [])}
    assert [m for m in repaired if m.type != "tool"] == [m for m in messages if m.type != "tool"]
    assert with_every_call_answered(repaired) == repaired


items = st.lists(st.sampled_from("abcdefg"))


@given(items, items, st.integers(1, 8))
def test_recent_keeps_the_latest_distinct_items_in_order(left, right, limit):
    seen = left + right
    by_last_use = sorted(set(seen), key=lambda item: -seen[::-1].index(item))
    assert recent(limit)(left, right) == by_last_use[-limit:]


@given(items, items, items, st.integers(1, 8))
def test_recent_does_not_depend_on_batching_or_replay(first, second, third, limit):
    merge = recent(limit)
    merged = merge(merge(first, second), third)
    assert merged == merge(first, second + third) == merge(merged, third)
