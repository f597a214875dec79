"""Reflection, and the rules that it proposes."""

import asyncio
import json
import re

import pytest
from structlog.testing import capture_logs

from hafiz_memory import Refused
from tests.support.openai_mock import call, text_of


async def turn(hafiz, text, thread="a", **context):
    """Say something, and return the id of its episode."""
    await hafiz.say(text, thread, **context)
    return (await hafiz.memory("list", context.get("user_id"), kind="episodic"))[-1]["id"]


async def remembered(hafiz, openai, text, **arguments):
    openai.script(call("remember", text=text, quote=text, **arguments))
    await hafiz.say(text)
    return (await hafiz.memory("list", kind="semantic"))[-1]["revision"]


def found(turn, text, **fields):
    return {"turn": turn, "quote": text, "text": text, **fields}


async def test_one_call_writes_facts_and_lessons_and_a_repeat_costs_nothing(hafiz, openai):
    first = await turn(hafiz, "I am vegan. Any lunch ideas?")
    facts = [found(first, "I am vegan"), found(first, "I am rich"), found("nonesuch", "I am vegan")]
    lessons = [{"turn": first, "when": "Asked what to eat for lunch", "text": "Suggest no cheese."}]
    openai.script(json.dumps({"facts": facts, "lessons": lessons}))
    assert [each["kind"] for each in await hafiz.reflect("a")] == ["semantic", "lesson"]
    assert await hafiz.reflect("a") == []
    assert len(openai.requests) == 2
    assert await hafiz.texts("semantic") == ["I am vegan"]
    await hafiz.say("Ideas for lunch?")
    assert "→ Suggest no cheese." in text_of(openai.requests[-1])


async def test_a_change_within_the_batch_is_kept_as_a_fact_not_as_its_quote(hafiz, openai):
    old, new = await turn(hafiz, "I live in Tehran"), await turn(hafiz, "انتقلت إلى شيراز")
    translated = found(new, "انتقلت إلى شيراز", replaces=old) | {"text": "أسكن في شيراز"}
    openai.script(json.dumps({"facts": [translated, found(old, "I live in Tehran")]}))
    await hafiz.reflect("a")
    assert await hafiz.texts("semantic") == ["أسكن في شيراز"]
    assert len(await hafiz.memory("history")) == 2


async def test_a_long_backlog_is_read_to_its_end(hafiz, openai, monkeypatch):
    monkeypatch.setattr("hafiz_memory.reflect._MAX_TURNS", 2)
    last = [await turn(hafiz, text) for text in ("One", "Two", "I am vegan")][-1]
    openai.script('{"facts": []}', json.dumps({"facts": [found(last, "I am vegan")]}))
    await hafiz.reflect("a")
    assert await hafiz.texts("semantic") == ["I am vegan"]


async def test_duplicates_are_linked_so_that_a_wrong_answer_loses_nothing(hafiz, openai):
    texts = ["I love tea", "My wife loves tea"]
    ids = [await remembered(hafiz, openai, text) for text in texts]
    await turn(hafiz, "Hello")
    openai.script(json.dumps({"duplicates": [ids]}))
    await hafiz.reflect("a")
    older, _ = await hafiz.memory("list", kind="semantic")
    assert (older["text"], older["duplicate_of"]) == (texts[0], ids[1])
    [unlinked] = await hafiz.memory("rollback", revision=ids[0])
    assert "duplicate_of" not in unlinked
    await hafiz.memory("forget", id=ids[1])
    assert await hafiz.texts("semantic") == texts[:1]


@pytest.mark.parametrize("replaces", ["null", "", "nonesuch"])
async def test_a_fact_that_replaces_nothing_known_is_still_saved(hafiz, openai, replaces):
    fact = found(await turn(hafiz, "I am vegan"), "I am vegan", replaces=replaces)
    openai.script(json.dumps({"facts": [fact]}))
    await hafiz.reflect("a")
    assert await hafiz.texts("semantic") == ["I am vegan"]


async def test_an_approved_rule_takes_over_from_the_one_that_it_replaces(hafiz, openai):
    [old] = await hafiz.memory("add", kind="procedural", text="Be thorough.")
    rule = found(await turn(hafiz, "Too long!"), "Too long", replaces=old["id"])
    openai.script(json.dumps({"rules": [rule | {"text": "Be terse."}]}))
    [proposed] = await hafiz.reflect("a")
    assert await hafiz.texts("procedural") == ["Be thorough.", "Be terse."]
    await hafiz.memory("approve", id=proposed["id"])
    assert await hafiz.texts("procedural") == ["Be terse."]


async def test_without_a_thread_it_reads_each_quiet_conversation_of_its_model(hafiz, openai):
    await turn(hafiz, "I am vegan")
    await turn(hafiz, "I have asthma", "b", model="offline")
    await hafiz.reflect(None, quiet_seconds=3600)
    assert len(openai.requests) == 1
    await hafiz.reflect(None)
    assert [("vegan" in t, "asthma" in t) for t in map(text_of, openai.requests[1:])] == [
        (True, False)
    ]


@pytest.mark.parametrize("replaces", [None, 0, 1])
async def test_a_late_reflection_never_undoes_a_newer_correction(hafiz, openai, replaces):
    old = await turn(hafiz, "I live in Tehran")
    tehran = await remembered(hafiz, openai, "I live in Tehran")
    ids = [tehran, await remembered(hafiz, openai, "I live in Shiraz", replaces=tehran)]
    fact = found(old, "I live in Tehran", replaces=None if replaces is None else ids[replaces])
    openai.script(json.dumps({"facts": [fact]}))
    assert await hafiz.reflect("a") == []
    assert await hafiz.texts("semantic") == ["I live in Shiraz"]


async def test_a_fact_saved_during_the_call_is_shown_to_the_model_and_stands(hafiz, openai):
    old, loop = await turn(hafiz, "I work at Acme"), asyncio.get_running_loop()

    def overtaken(request):
        saying = hafiz.say("Remember that I work at Globex", model="offline")
        asyncio.run_coroutine_threadsafe(saying, loop).result()
        return json.dumps({"facts": [found(old, "I work at Acme")]})

    def informed(request):
        [newer] = re.findall(r"\[(\w+)\] \S+ fact: I work at Globex", text_of(request))
        return json.dumps({"facts": [found(old, "I work at Acme", replaces=newer)]})

    openai.script(overtaken, informed)
    assert await hafiz.reflect("a") == []
    assert await hafiz.texts("semantic") == ["I work at Globex"]


async def test_what_is_forgotten_during_the_call_does_not_come_back(hafiz, openai):
    episode, loop = await turn(hafiz, "I have asthma"), asyncio.get_running_loop()

    def forget_then_answer(request):
        asyncio.run_coroutine_threadsafe(hafiz.memory("forget", id=episode), loop).result()
        finding = found(episode, "I have asthma")
        return json.dumps({"facts": [finding], "lessons": [finding], "rules": [finding]})

    openai.script(forget_then_answer)
    assert await hafiz.reflect("a") == []
    assert "asthma" not in await hafiz.everything_stored()


@pytest.mark.parametrize("output", ["Lovely chat!", '{"facts": [{"text": "I am vegan"}]}'])
async def test_invalid_output_changes_nothing_and_is_logged(hafiz, openai, output):
    await turn(hafiz, "I am vegan")
    before = await hafiz.memory("export")
    openai.script(output)
    with capture_logs() as logs:
        assert await hafiz.reflect("a") == []
    assert [entry["event"] for entry in logs] == ["invalid_model_output"]
    assert await hafiz.memory("export") == before
    for _ in range(5):  # Nor is it asked for ever.
        await hafiz.reflect("a")
    assert len(openai.requests) == 1 + 3


async def test_it_cannot_be_aimed_at_another_user(hafiz, openai):
    await turn(hafiz, "I am vegan", user_id="alice")
    assert await hafiz.reflect("a", token_of="mallory", user_id="alice") == []
    assert len(openai.requests) == 1


async def rules_given(hafiz, openai):
    await hafiz.say("Hello")
    return text_of(openai.requests[-1], "system").partition("The user's rules")[2]


@pytest.mark.parametrize("action", ["approve", "reject"])
async def test_an_inferred_rule_waits_for_approval_and_is_proposed_once(hafiz, openai, action):
    async def propose():
        rule = {"turn": await turn(hafiz, "Too long!"), "quote": "Too long", "text": "Be terse."}
        openai.script(json.dumps({"rules": [rule]}))
        return await hafiz.reflect("a")

    [proposed] = await propose()
    assert "Be terse." not in await rules_given(hafiz, openai)
    await hafiz.memory(action, id=proposed["id"])
    assert await propose() == []
    assert ("Be terse." in await rules_given(hafiz, openai)) is (action == "approve")
    with pytest.raises(Refused, match="waiting"):
        await hafiz.memory(action, id=proposed["id"])


async def test_a_stated_rule_applies_at_once_and_can_be_rolled_back(hafiz, openai):
    openai.script(call("set_rule", text="Answer in Persian", quote="answer in Persian"))
    await hafiz.say("Always answer in Persian")
    assert "] Answer in Persian" in await rules_given(hafiz, openai)
    [first] = await hafiz.memory("list", kind="procedural")
    await hafiz.memory("edit", revision=first["revision"], text="Answer in Arabic")
    assert "Persian" not in await rules_given(hafiz, openai)
    await hafiz.memory("rollback", revision=first["revision"])
    assert "Answer in Persian" in await rules_given(hafiz, openai)
    assert len(await hafiz.memory("history", id=first["id"])) == 3


async def test_a_lesson_does_not_bring_back_what_is_forgotten_during_the_call(hafiz, openai):
    fact, asked = await remembered(hafiz, openai, "I have asthma"), await turn(hafiz, "May I run?")
    loop = asyncio.get_running_loop()

    def overtaken(request):
        asyncio.run_coroutine_threadsafe(hafiz.memory("forget", id=fact), loop).result()
        return json.dumps({"lessons": [{"turn": asked, "text": "Mind their asthma."}]})

    openai.script(overtaken)
    await hafiz.reflect("a")
    assert "asthma" not in await hafiz.everything_stored()
