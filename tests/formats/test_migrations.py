"""The recipe in docs/migrations.md, and refusing data from a newer release."""

from typing import NotRequired

import pytest
from langchain.tools import ToolRuntime, tool
from langgraph.types import Command, interrupt
from structlog.testing import capture_logs

from agent.context import Context
from agent.migrations import ASSISTANT_STATE
from agent.state import State
from hafiz_memory.errors import NewerData
from hafiz_memory.migrations import MEMORY
from tests.support.docs import assistant_with, recipe
from tests.support.graphs import new_saver, on
from tests.support.openai_mock import call, text_of

RECIPE = recipe("migrations.md", "Add, rename or remove a field")


class OldState(State):
    city: NotRequired[str]
    mood: NotRequired[str]


@tool
async def confirm(runtime: ToolRuntime[Context, State]) -> str:
    """Wait for a person."""
    interrupt("Go on?")
    return f"home is {runtime.state.get('home')}"


@pytest.fixture
def release(store, monkeypatch):
    """Deploy the old or the new release on the same checkpoints."""
    saver, released = new_saver(), ASSISTANT_STATE.migrations

    def deploy(new):
        monkeypatch.setattr(ASSISTANT_STATE, "migrations", released + RECIPE["MIGRATIONS"] * new)
        state = RECIPE["NewState"] if new else OldState
        return assistant_with(store, saver, tools=[confirm], state=state)

    return deploy


@pytest.mark.parametrize("paused", [False, True])
async def test_a_thread_is_migrated_once_also_when_paused(release, openai, paused):
    openai.script(call("confirm") if paused else "OK.")
    await release(new=False).ainvoke({"messages": ["one"], "city": "Yazd", "mood": "glad"}, on("a"))

    graph = release(new=True)
    with capture_logs() as logs:
        await graph.ainvoke(Command(resume=True) if paused else {"messages": ["two"]}, on("a"))
    state = (await graph.aget_state(on("a"))).values
    assert (state["tone"], state["home"], state["city"]) == ("neutral", "Yazd", None)
    assert "mood" not in state
    assert state["messages"][0].text == "one"
    assert ("home is Yazd" in text_of(openai.requests[-1], "tool")) is paused
    assert [log["step"] for log in logs[:3]] == ["add_tone", "rename_city_to_home", "remove_mood"]
    assert "Yazd" not in str(logs)

    with capture_logs() as logs:
        await graph.ainvoke({"messages": ["three"]}, on("a"))
    assert logs == []


async def test_a_new_thread_gets_the_default_that_a_migrated_one_got(release, openai):
    graph = release(new=True)
    with capture_logs() as logs:
        assert (await graph.ainvoke({"messages": ["one"]}, on("a")))["tone"] == "neutral"
    assert "migrated" not in str(logs)
    assert (await graph.ainvoke({"messages": ["one"], "tone": "warm"}, on("b")))["tone"] == "warm"
    assert (await graph.ainvoke({"messages": ["two"]}, on("b")))["tone"] == "warm"
    with pytest.raises(ValueError, match="empty"):
        await graph.ainvoke({"messages": [" "]}, on("c"))
    assert (await graph.ainvoke({"messages": ["one"]}, on("c")))["tone"] == "neutral"


async def test_a_lesson_that_version_1_kept_on_its_episode_still_applies(hafiz, openai):
    """No released archive has one, as only a real model wrote them."""
    asked, lesson = "How do I return a kettle?", "Give the returns link."
    episode = {"id": "e1", "kind": "episodic", "text": asked, "at": "2026-01-01T09:00:00+00:00"}
    episode |= {"order": 1, "thread": "t", "message": "m", "steps": [], "reply": "By post."}
    episode |= {"outcome": "answered", "recalled": [], "saved": [], "lesson": lesson, "version": 1}
    await hafiz.store.aput(("users", "sara", "episodic"), "e1", episode)
    await hafiz.say("Can I return this toaster?", user_id="sara")
    assert f"When: {asked} → {lesson}" in text_of(openai.requests[-1], "user")
    assert "assistant: By post." in text_of(openai.requests[-1], "user")
    assert await hafiz.texts("lesson", "sara") == [lesson]


async def test_a_newer_thread_is_refused_before_anything_is_written(release, openai):
    await release(new=True).ainvoke({"messages": ["one"], "home": "Yazd"}, on("a"))
    before = await release(new=True).aget_state(on("a"))
    with pytest.raises(NewerData, match="Upgrade"):
        await release(new=False).ainvoke({"messages": ["two"]}, on("a"))
    assert await release(new=True).aget_state(on("a")) == before


async def test_records_are_migrated_on_read_and_newer_ones_are_kept(hafiz, monkeypatch, configure):
    await hafiz.say("Remember that I like tea")
    with monkeypatch.context() as patch:
        patch.setattr(MEMORY, "migrations", [*MEMORY.migrations, RECIPE["add_tone"]])
        configure()
        assert [memory["tone"] for memory in await hafiz.memory("list")] == ["neutral"] * 2
        await hafiz.say("Remember that I like chess")
    configure()
    before = await hafiz.everything_stored()
    for attempt in (hafiz.say("Remember that I like chess"), hafiz.memory("export")):
        with pytest.raises(NewerData):
            await attempt
    assert await hafiz.everything_stored() == before
