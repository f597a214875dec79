"""Up to thread format 3, a summary replaced messages. What the checkpoints hold comes back."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langgraph.types import Overwrite

from hafiz.server.history import rebuilt
from tests.support.graphs import on
from tests.support.openai_mock import text_of

AT = "2026-01-05T09:00:00+00:00"


def turn(word):
    return [HumanMessage(word, id=word), AIMessage("OK.", id=f"re-{word}")]


def summary(name):
    return HumanMessage(name, id=name, additional_kwargs={"lc_source": "summarization"})


async def write(hafiz, *updates):
    """Each update as a checkpoint of format 3."""
    old = {"version": 3, "turn": {"message": "last", "started_at": AT}}
    for messages in updates:
        await hafiz.assistant.aupdate_state(on("a"), old | {"messages": messages}, as_node="model")


async def summarised_twice(hafiz):
    await write(
        hafiz,
        turn("cleared"),
        Overwrite([]),
        [SystemMessage("rules", id="rules"), *turn("one"), *turn("two")],
        Overwrite([summary("first"), SystemMessage("rules", id="rules"), *turn("two")]),
        [*turn("three"), *turn("removed")],
        [RemoveMessage(each.id) for each in turn("removed")],
        Overwrite([summary("second"), SystemMessage("rules", id="rules")]),
        turn("last"),
    )


def questions(messages):
    return [each.text for each in messages if each.type == "human"]


async def test_the_next_turn_recovers_all_but_what_was_cleared_or_removed(hafiz, openai):
    await summarised_twice(hafiz)
    state = await hafiz.send("next", "a")
    assert questions(state["messages"]) == ["one", "two", "three", "last", "next"]
    assert [each.text for each in state["messages"] if each.type == "system"] == ["rules"]
    assert "last\n\n<sent>Monday 2026-01-05 09:00</sent>" in text_of(openai.requests[-1])


async def test_recovered_replies_are_not_streamed_as_new_ones(hafiz, openai):
    await summarised_twice(hafiz)
    openai.script("New.")
    stream = hafiz.assistant.astream({"messages": ["next"]}, on("a"), stream_mode="messages")
    assert "".join([token.text async for token, _ in stream]) == "New."


async def test_an_edit_of_a_replaced_turn_brings_no_later_one_back(hafiz, openai):
    await summarised_twice(hafiz)
    edit = [*(RemoveMessage(each.id) for each in turn("last")), HumanMessage("instead", id="two")]
    state = await hafiz.assistant.ainvoke({"messages": edit}, on("a"))
    assert questions(state["messages"]) == ["one", "instead"]


@pytest.mark.parametrize("version", [3, 4], ids=["as it was", "resumed since"])
async def test_pruning_keeps_what_it_would_otherwise_destroy(hafiz, version):
    await summarised_twice(hafiz)
    if version == 4:
        await hafiz.assistant.aupdate_state(on("a"), {"version": 4, "turn": {"format": 3}})
    saver, channels = hafiz.assistant.checkpointer, {"assistant": hafiz.assistant.channels}
    kept = await rebuilt(saver, await saver.aget_tuple(on("a")), "assistant", channels)
    assert questions(kept["messages"]) == ["one", "two", "three", "last"]


async def test_a_summary_whose_turns_are_gone_stays(hafiz, openai):
    await write(hafiz, [summary("all that is left"), *turn("last")])
    state = await hafiz.send("next", "a")
    assert questions(state["messages"]) == ["all that is left", "last", "next"]
    assert "all that is left" in text_of(openai.requests[-1])
