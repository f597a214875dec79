"""What a message taught does not outlive its being edited away."""

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage

from tests.support.graphs import attach, on
from tests.support.openai_mock import call, text_of

CAIRO, AMMAN = "I live in Cairo", "I live in Amman"


async def tell(hafiz, openai, text, config, *before, id=None, **arguments):
    openai.script(call("remember", text=text, quote=text, **arguments), "OK.")
    await hafiz.assistant.ainvoke({"messages": [*before, HumanMessage(text, id=id)]}, config)
    return (await hafiz.assistant.aget_state(on("t"))).config


async def checkpoint_before(hafiz, text):
    """The one that Agent Chat UI forks from."""
    history = [each async for each in hafiz.assistant.aget_state_history(on("t"))]
    return [s for s in history if text in str(s.values.get("messages"))][-1].parent_config


async def recalled(hafiz, openai):
    await hafiz.say("Where do I live?", learn=False)
    return text_of(openai.requests[-1])


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("how", ["fork", "same id"])
async def test_only_the_edited_message_is_recalled(hafiz, openai, is_first, how):
    if not is_first:
        await tell(hafiz, openai, "I like tea", on("t"))
    await tell(hafiz, openai, CAIRO, on("t"), id="m")
    if how == "fork":
        await tell(hafiz, openai, AMMAN, await checkpoint_before(hafiz, CAIRO))
    else:
        later = (await hafiz.state("t"))["messages"][-3:]
        await tell(hafiz, openai, AMMAN, on("t"), *(RemoveMessage(m.id) for m in later), id="m")
    assert "Cairo" not in text_of(openai.requests[-1])
    assert await hafiz.texts("semantic") == ["I like tea"] * (not is_first) + [AMMAN]
    assert "Cairo" not in await recalled(hafiz, openai) + str(await hafiz.memory("list"))


async def test_the_fact_that_a_removed_turn_replaced_holds_again(hafiz, openai):
    await tell(hafiz, openai, AMMAN, on("t"))
    [fact] = await hafiz.memory("list", kind="semantic")
    await tell(hafiz, openai, CAIRO, on("t"), replaces=fact["revision"])
    removals = [RemoveMessage(m.id) for m in (await hafiz.state("t"))["messages"][-4:]]
    await hafiz.assistant.ainvoke({"messages": [*removals, "Never mind"]}, on("t"))
    assert await hafiz.texts("semantic") == [AMMAN]


async def test_going_back_to_the_first_branch_brings_its_memories_back(hafiz, openai):
    first_branch = await tell(hafiz, openai, CAIRO, on("t"))
    await tell(hafiz, openai, AMMAN, await checkpoint_before(hafiz, CAIRO))
    await hafiz.assistant.ainvoke({"messages": ["Go on"]}, first_branch)
    assert await hafiz.texts("semantic") == [CAIRO]


@pytest.mark.parametrize("how", ["/clear", "summary", "deleted thread"])
async def test_losing_the_messages_in_another_way_keeps_memory(hafiz, openai, configure, how):
    await tell(hafiz, openai, CAIRO, on("t"))
    if how == "summary":
        configure(HAFIZ_SUMMARISE_AFTER_TOKENS=10)
    elif how == "deleted thread":
        hafiz.assistant = attach(hafiz.assistant, hafiz.store)
    for text in ("/clear" if how == "/clear" else "One", "Two", "Three"):
        state = await hafiz.send(text, "t")
    assert (CAIRO in str(state["messages"])) == (how == "summary")
    assert await hafiz.texts("semantic") == [CAIRO]
    assert (await hafiz.texts("episodic"))[0] == CAIRO


async def test_only_the_branch_in_use_counts_however_often_it_changes(hafiz, openai):
    branches = {CAIRO: await tell(hafiz, openai, CAIRO, on("t"))}
    branches[AMMAN] = await tell(hafiz, openai, AMMAN, await checkpoint_before(hafiz, CAIRO))
    for text in (CAIRO, AMMAN, CAIRO):
        await hafiz.assistant.ainvoke({"messages": ["Go on"]}, branches[text])
        assert await hafiz.texts("semantic") == [text]


async def test_a_turn_that_was_stopped_and_then_edited_leaves_nothing(hafiz, openai):
    openai.script(call("remember", text=CAIRO, quote=CAIRO))
    await hafiz.assistant.ainvoke({"messages": [CAIRO]}, on("t"), interrupt_after=["tools"])
    await tell(hafiz, openai, AMMAN, await checkpoint_before(hafiz, CAIRO))
    assert await hafiz.texts("semantic") == [AMMAN]


async def test_runs_without_a_thread_do_not_edit_each_other(hafiz, openai):
    graph = hafiz.assistant.copy({"checkpointer": None})
    first = await graph.ainvoke({"messages": ["Hello"]})
    openai.script(call("remember", text=CAIRO, quote=CAIRO))
    await graph.ainvoke({"messages": [CAIRO]})
    await graph.ainvoke({"messages": [*first["messages"], "Go on"]})
    assert await hafiz.texts("semantic") == [CAIRO]


async def test_a_turn_that_a_crash_lost_hides_nothing(hafiz, openai):
    await tell(hafiz, openai, "I like tea", on("t"))
    saver = hafiz.assistant.checkpointer
    kept = dict(saver.storage["t"][""])
    await tell(hafiz, openai, CAIRO, on("t"))
    saver.storage["t"][""] = kept
    await hafiz.say("Go on", "t")
    assert await hafiz.texts("semantic") == ["I like tea", CAIRO]


async def test_a_private_edit_takes_back_the_other_branch_and_adds_nothing(hafiz, openai):
    await tell(hafiz, openai, CAIRO, on("t"))
    fork = await checkpoint_before(hafiz, CAIRO)
    await hafiz.assistant.ainvoke({"messages": ["Where am I?"]}, fork, context={"learn": False})
    assert "Cairo" not in text_of(openai.requests[-1])
    assert await hafiz.memory("list") == []
    assert "Where am I" not in await hafiz.everything_stored()


@pytest.mark.parametrize(
    "unstored", [{"context": {"learn": False}}, {"interrupt_before": ["model"]}]
)
async def test_clearing_after_a_turn_that_was_never_stored_hides_nothing(hafiz, openai, unstored):
    await tell(hafiz, openai, CAIRO, on("t"))
    await hafiz.assistant.ainvoke({"messages": ["Hello"]}, on("t"), **unstored)
    for text in ("/clear", "Go on"):
        await hafiz.send(text, "t")
    assert await hafiz.texts("semantic") == [CAIRO]


async def test_an_edit_of_only_a_sign_is_an_edit(hafiz, openai):
    await tell(hafiz, openai, "My balance is 500", on("t"), id="m")
    removals = [RemoveMessage(m.id) for m in (await hafiz.state("t"))["messages"][1:]]
    await tell(hafiz, openai, "My balance is -500", on("t"), *removals, id="m")
    assert {each["text"] for each in await hafiz.memory("list")} == {"My balance is -500"}
