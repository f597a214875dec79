"""Facts stay true: supersession, provenance, duplicates and conflicts."""

import asyncio
import re

import pytest
from langchain_core.messages import HumanMessage

from hafiz_memory import MemoryClient, Scope, Turn, revisions
from hafiz_memory.records import now
from tests.memory.support import held, prompt, tell
from tests.support.graphs import on
from tests.support.openai_mock import call, text_of


@pytest.fixture
def shelf(store):
    return MemoryClient(store, Scope("default"))


async def save(memory, text, replaces=None, message=None):
    turn = Turn(id=message or text, text=text, thread="t", at=now(), order=1)
    fact = revisions.said("semantic", text, text, turn)
    return (await revisions.save(await memory.holdings(), fact, replaces)).to_json()


def facts_in(request):
    return dict(re.findall(r"^\[(\w+)\] (.*)", text_of(request, "system"), re.MULTILINE))


async def test_a_new_fact_supersedes_the_old_and_history_keeps_both(hafiz, openai):
    openai.script(call("remember", text="I live in Tehran", quote="I live in Tehran"), "OK.")
    await hafiz.say(HumanMessage("Hi, I live in Tehran.", id="m1"), "first")

    def supersede(request):
        [old] = facts_in(request)
        return call("remember", text="I live in Shiraz", quote="I moved to Shiraz", replaces=old)

    openai.script(supersede, "OK.")
    await hafiz.say("I moved to Shiraz")
    await hafiz.say("Where do I live?")

    assert list(facts_in(openai.requests[-1]).values()) == ["I live in Shiraz"]
    assert "Hi, I live in Tehran. (since corrected)" in text_of(openai.requests[-1])
    tehran, shiraz = await hafiz.memory("history")
    source = {"thread": "first", "message": "m1", "quote": "I live in Tehran"}
    assert source.items() < tehran["source"].items()
    assert tehran["at"] < tehran["until"] == shiraz["at"]
    assert shiraz["until"] is None


async def test_superseding_is_one_write_so_a_failure_leaves_the_old_fact(hafiz, shelf, monkeypatch):
    old = await save(shelf, "I live in Tehran")
    writes, abatch = [], type(hafiz.store).abatch

    async def failing(self, ops):
        if puts := [op for op in ops if hasattr(op, "value") and op.namespace[-1] == "semantic"]:
            writes.extend(puts)
            raise OSError("disk full")
        return await abatch(self, ops)

    monkeypatch.setattr(type(hafiz.store), "abatch", failing)
    with pytest.raises(OSError, match="disk full"):
        await save(shelf, "I live in Shiraz", old["revision"])
    assert [op.value["text"] for op in writes] == ["I live in Shiraz"]
    assert await hafiz.texts("semantic") == ["I live in Tehran"]


async def test_an_old_fact_returns_when_said_again_but_not_on_a_replay(hafiz, shelf):
    old = await save(shelf, "I live in Tehran")
    await save(shelf, "I live in Shiraz", old["revision"])
    await save(shelf, "I live in Tehran")
    assert await hafiz.texts("semantic") == ["I live in Shiraz"]
    await save(shelf, "I live in Tehran", message="a later one")
    assert await hafiz.texts("semantic") == ["I live in Shiraz", "I live in Tehran"]


@pytest.mark.parametrize("together", [True, False])
async def test_one_fact_can_be_replaced_by_two(hafiz, shelf, openai, together):
    old = (await save(shelf, "I live in Tehran and work at Snapp"))["revision"]
    new = ["I live in Shiraz", "I work at Digikala"]
    calls = [call("remember", text=text, quote=text, replaces=old) for text in new]
    openai.script(*([calls] if together else calls))
    await hafiz.say(" and ".join(new))
    assert sorted(await hafiz.texts("semantic")) == new


async def test_an_edit_may_change_only_punctuation(hafiz, shelf):
    old = await save(shelf, "Write to sara.k@x.org")
    await hafiz.memory("edit", revision=old["revision"], text="Write to sarak@x.org")
    assert await hafiz.texts("semantic") == ["Write to sarak@x.org"]


async def test_concurrent_saves_and_letter_variants_leave_one_record(hafiz, shelf):
    await asyncio.gather(*(save(shelf, "کتاب علی ۲", message=str(n)) for n in range(8)))
    await save(shelf, "كتاب علي ٢.")
    assert len(await hafiz.memory("export")) == 1


@pytest.mark.parametrize(
    "pair",
    [
        ("I use C", "I use C++"),
        ("I run 1.5 km", "I run 15 km"),
        ("I am 30", "I am 31"),
        ("My balance is 500", "My balance is -500"),
        ("Rent is $900", "Rent is €900"),
    ],
)
async def test_facts_that_differ_a_little_stay_apart(hafiz, shelf, pair):
    for text in pair:
        await save(shelf, text)
    assert await hafiz.texts("semantic") == list(pair)


async def test_a_replayed_run_writes_nothing_new(hafiz):
    await hafiz.say("Remember that I like tea", "a")
    before = await hafiz.memory("export")
    start = [each async for each in hafiz.assistant.aget_state_history(on("a"))][-2]
    assert (await hafiz.assistant.ainvoke(None, start.config))["remembered"]
    assert await hafiz.memory("export") == before


async def test_concurrent_edits_both_survive_and_the_next_edit_joins_them(hafiz, shelf):
    first = await shelf.aremember("I live in Tehran")
    both = [await shelf.holdings() for _ in range(2)]  # Each has read it before either writes.
    texts = ("I live in Shiraz", "I live in Tabriz")
    edits = [revisions.said("semantic", text) for text in texts]
    for memory, edit in zip(both, edits[::-1], strict=True):
        await revisions.save(memory, edit, first.revision)
    [current] = await hafiz.memory("list")
    assert current["text"] == "I live in Tabriz"
    assert len(await hafiz.memory("history")) == 3
    [joined] = await hafiz.memory("edit", revision=current["revision"], text="I live in Yazd")
    assert len(joined["parents"]) == 2


async def test_an_outdated_edit_conflicts_and_can_be_retried(hafiz, shelf):
    old = await save(shelf, "I live in Tehran")
    await save(shelf, "I live in Shiraz", old["revision"])
    with pytest.raises(ValueError, match="Conflict"):
        await hafiz.memory("edit", revision=old["revision"], text="I live in Yazd")
    [current] = await hafiz.memory("list")
    await hafiz.memory("edit", revision=current["revision"], text="I live in Yazd")
    assert await hafiz.texts("semantic") == ["I live in Yazd"]


@pytest.mark.parametrize(
    ("said", "fact"),
    [
        ("I don't eat meat", "I am vegetarian"),
        ("Sorry, make that Tuesday", "My dentist's appointment is on Tuesday 2026-03-03"),
        ("She turns 30", "My sister Leila turns 30"),
        ("ترى ما آكل لحم", "أنا نباتي"),
    ],
)
async def test_the_model_words_the_fact(hafiz, openai, said, fact):
    openai.script(call("remember", text=fact, quote=said))
    await hafiz.say(f"Well. {said}!")
    assert await hafiz.texts("semantic") == [fact]


async def test_a_fact_leaves_the_prompt_after_its_last_day(hafiz, openai):
    await tell(hafiz, openai, "I am in Oslo", until="2020-01-31")
    await tell(hafiz, openai, "I am on a diet", until="2999-01-31")
    await prompt(hafiz, openai, "Hello")
    assert list(facts_in(openai.requests[-1]).values()) == ["I am on a diet (until 2999-01-31)"]
    assert await held(hafiz, "I am in Oslo")


async def test_a_user_can_store_only_so_much(hafiz, configure):
    configure(HAFIZ_MAX_MEMORY_CHARS=30)
    await hafiz.memory("add", kind="semantic", text="I like tea, and I like cake")
    with pytest.raises(ValueError, match="up to 30 characters"):
        await hafiz.memory("import", items=[{"text": "One more line"}])
    assert await hafiz.say("The conversation goes on") == "OK."
    assert await hafiz.texts("episodic") == []


async def test_small_talk_adds_no_facts(hafiz):
    for text in ["Hi!", "How are you?", "Nice weather", "شكرا", "مرسی"] * 4:
        await hafiz.say(text, "a")
    assert {memory["kind"] for memory in await hafiz.memory("list")} == {"episodic"}


@pytest.mark.parametrize(("until", "kept"), [("2020-01-01", None), ("2999-01-01", "2999-01-01")])
async def test_a_fact_that_is_said_again_after_its_last_day_holds_again(hafiz, openai, until, kept):
    await tell(hafiz, openai, "I am on a diet", until=until)
    await tell(hafiz, openai, "I am on a diet")
    assert (await held(hafiz, "I am on a diet"))["valid_until"] == kept


async def test_a_fact_that_was_imported_with_a_future_time_can_be_edited(hafiz):
    await hafiz.memory("import", items=[{"kind": "fact", "text": "I am 30", "at": "2999-01-01"}])
    await hafiz.memory("edit", revision=(await held(hafiz, "I am 30"))["id"], text="I am 31")
    assert await hafiz.texts("semantic") == ["I am 31"]
