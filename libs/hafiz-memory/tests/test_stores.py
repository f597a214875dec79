"""The same life of a memory on every supported store, blocking and async."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.store.memory import InMemoryStore

from hafiz_memory import MemoryClient, Refused, Scope
from memory_kit import call, on, remember, results


def test_a_client_remembers_recalls_corrects_and_forgets(anyone):
    memory = (user := anyone()).memory
    fact = memory.remember("I keep bees.")
    memory.record("Name my hive", "Call it Clover.")
    recalled = memory.recall("What is my hive called?").text
    assert "I keep bees." in recalled and "Clover" in recalled
    assert memory.search("hive")[0].record.text == "Name my hive"

    memory.edit(fact.revision, "I keep goats.")
    assert [line.text for line in memory.history(fact.id)] == ["I keep bees.", "I keep goats."]
    memory.forget([fact.id])
    assert "I keep" not in user.stored()
    assert user.turns() == [("Name my hive", "Call it Clover.")]


def test_an_agent_learns_is_rated_reflects_and_forgets(anyone):
    user = anyone()
    fact = user.tell("I am allergic to walnuts.", thread="a")
    user.say("Plan a picnic. I own a canoe.", "You are allergic to walnuts. Try figs.", thread="b")
    user.memory.rate("b", "down", "Give prices too.")
    user.script.judge = lambda asked: {
        "facts": [
            {"turn": turn["id"], "quote": "I own a canoe.", "text": "I own a canoe."}
            for turn in asked.get("turns", ())
        ]
    }
    assert [line.text for line in user.memory.reflect().written] == ["I own a canoe."]
    assert "Give prices too." in user.prompt("Plan a picnic")

    user.say("Drop that allergy", call("forget", id=fact.id), thread="c")
    assert "walnuts" not in user.prompt(thread="a") + user.prompt(thread="b")
    assert "walnuts" not in user.exported("a", "b", "c")
    assert "Try figs." in user.prompt(thread="b")
    assert user.texts() == ["I own a canoe."]


def test_an_edit_takes_back_what_its_message_taught(anyone):
    user = anyone()
    user.say("Hello", thread="t")
    user.tell("I live in Tabriz.", thread="t")
    user.tell("I live in Rasht.", thread=user.before_turn("t", 1))
    assert user.texts() == ["I live in Rasht."]


def test_an_export_opens_whole_for_another_user(anyone):
    first, second = anyone(), anyone()
    first.memory.remember("Reply briefly.", kind="rule")
    items = [{"text": f"Order {n} came.", "at": "2024-05-01", "ref": n} for n in range(120)]
    first.memory.import_items(items)
    second.memory.import_items(first.memory.export().memories)
    assert second.texts("episodic") == [item["text"] for item in items]
    assert second.texts("rule") == ["Reply briefly."]


def test_a_user_neither_sees_nor_erases_one_whose_name_begins_with_theirs(anyone):
    stem = uuid.uuid4().hex[:8]
    one, *others = (anyone(name=stem + end) for end in ("1", "12", "100", "1_", "1%"))
    for number, user in enumerate([one, *others]):
        user.memory.remember(f"My locker is L{number}.")
        user.memory.record(f"Open locker L{number}", "Done.", thread="t")
    assert one.texts() == ["My locker is L0."]
    assert "L1" not in one.memory.recall("locker").text + one.exported()
    one.memory.forget(one.line("My locker is L0.").id)
    one.memory.erase()
    assert one.memory.list() == []
    for number, user in enumerate(others, start=1):
        assert user.texts() == [f"My locker is L{number}."]
        assert user.turns() == [(f"Open locker L{number}", "Done.")]


def test_four_threads_take_turns_at_once(anyone):
    user = anyone()

    def reply(messages):
        said = messages[-1].text.partition("\n")[0]
        return remember(said) if messages[-1].type == "human" else "OK."

    def talk(number):
        for step in range(2):
            state = user.run({"messages": [f"I own plot {number}{step}."]}, on(f"t{number}"))
            assert results(state["messages"])[-1].startswith("Saved")

    user.script.replies[:] = [reply] * 16
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(talk, range(4)))
    expected = [f"I own plot {number}{step}." for number in range(4) for step in range(2)]
    assert sorted(user.texts()) == sorted(user.texts("episodic")) == expected


@pytest.mark.parametrize("name", ["Redis", "MongoDB"])
def test_a_store_that_would_lose_memories_is_refused_by_name(name):
    theirs = type("Store", (InMemoryStore,), {"__module__": f"langgraph.store.{name.lower()}.base"})
    with pytest.raises(Refused, match=name):
        MemoryClient(type("Mine", (theirs,), {})(), Scope("sara"))


def test_a_store_without_an_index_finds_and_forgets_by_keyword():
    memory = MemoryClient(InMemoryStore(), Scope("sara"))
    turn = memory.record("Name my hive", "Call it Clover.")
    memory.record("What is the time?", "Noon.", thread="later")
    assert "Clover" in memory.recall("What is my hive called?").text
    memory.forget(turn.id)
    assert "Clover" not in memory.recall("What is my hive called?").text
