"""Importing in several requests, and learning from what was imported."""

import asyncio
import json

import pytest

from hafiz.histories import sending
from hafiz_memory import MemoryClient, Refused, Scope, importing, studying
from hafiz_memory.reflect import Reflection
from tests.support.openai_mock import text_of

DAY = "2024-03-01T09:00:00+00:00"
RULE = "Always include financing options"


class Reader:
    """A model that takes each "Always…" for a rule and each "I…" for a fact."""

    def __init__(self):
        self.prompts, self.fails_at = [], ()

    async def __call__(self, form, messages):
        self.prompts.append(data := json.loads(messages[-1].text))
        if len(self.prompts) in self.fails_at:
            raise TimeoutError
        said = [{"turn": t["id"], "quote": t["user"], "text": t["user"]} for t in data["turns"]]
        return Reflection(
            rules=[each for each in said if each["text"].startswith("Always")],
            facts=[each for each in said if each["text"].startswith("I ")],
        )


@pytest.fixture
def model():
    return Reader()


@pytest.fixture
def client(store, model, monkeypatch):
    monkeypatch.setattr(studying, "_MAX_TURNS", 2)
    monkeypatch.setattr(sending, "_BATCH_ITEMS", 2)
    return MemoryClient(store, Scope("sara"), model=model)


def turns(*texts, **fields):
    return [{"text": text, "at": DAY, "thread": "t"} | fields for text in texts]


async def in_batches(client, items):
    batches = sending.batches(items)
    return [each for batch in batches for each in await client.aimport_items(batch.values())]


async def test_batches_store_what_one_request_would(client):
    items = turns("Yes.", "No.", "Yes.", "Yes.", "Bye.")
    await client.aimport_items(items[:1])  # as if it had been interrupted
    assert len(await in_batches(client, items)) == 4
    stored = await client.alist()
    assert [turn.text for turn in stored] == [item["text"] for item in items]
    assert [turn.parent for turn in stored] == [None, *(turn.id for turn in stored[:-1])]
    assert await client.aimport_items(items) == []


@pytest.mark.parametrize(
    "bad", [{"text": " "}, {"text": "x", "kind": "dream"}, {"text": "?", "kind": "fact"}]
)
async def test_a_bad_item_at_the_end_stores_no_batch(client, bad):
    with pytest.raises(Refused):
        await in_batches(client, [*turns("a", "b", "c"), bad])
    assert await client.alist() == []


async def test_two_imports_at_once_store_each_turn_once(client):
    await asyncio.gather(*(in_batches(client, turns("a", "b", "c")) for _ in range(2)))
    assert [turn.text for turn in await client.alist()] == ["a", "b", "c"]


async def test_an_oversized_turn_is_kept_whole_in_several(hafiz, monkeypatch):
    monkeypatch.setattr(importing, "MAX_TURN_CHARS", 3000)
    text, reply = "question " * 400, "answer " * 500
    items = [*turns(text, reply=reply), *turns("Next")]
    assert await hafiz.memory("import", items=items) == {"imported": 2, "unchanged": 0}
    assert await hafiz.memory("import", items=items) == {"imported": 0, "unchanged": 2}
    first, second, third, _ = await hafiz.memory("list")
    assert first["text"] + second["text"] == text
    assert [first["reply"], second["reply"] + third["reply"]] == ["", reply]
    assert first["text"].endswith(" ")


async def test_repeating_an_import_does_not_undo_a_forget(client):
    items = [{"text": "Is vegan", "kind": "fact", "ref": "1"}, *turns("My cat is Tom")]
    items += [{"text": "I am allergic to nuts", "kind": "fact"}, {"text": RULE, "kind": "rule"}]
    await client.aforget([each.id for each in await client.aimport_items(items)])
    assert await client.aimport_items(items) == []


async def test_null_stands_for_a_field_that_is_absent(client):
    await in_batches(client, turns("Hi", kind=None, always=None, outside=None, reply=None))
    assert await client.aimport_items(turns("Hi")) == []


async def test_a_reply_does_not_keep_the_secret_that_it_repeats(client):
    [turn] = await client.aimport_items(turns("password: hunter2345", reply="hunter2345 is weak"))
    assert turn.reply == "[secret] is weak"


async def test_nothing_is_learned_unasked_and_the_stated_calls_are_made(client, model):
    await client.aimport_items([*turns("Hi", RULE, "I row"), *turns("Hm", "Bye", thread=None)])
    await client.areflect()
    await client.arecord("I was said here")
    stated = await client.alearn(preview=True)
    assert (stated.calls_left, stated.turns_left, model.prompts) == (3, 5, [])
    study = await client.alearn()
    assert (len(model.prompts), study.calls, study.calls_left) == (3, 3, 0)
    found = [(line.text, line.status, line.at) for line in study.written]
    assert found == [(RULE, "active", DAY), ("I row", "active", DAY)]
    assert RULE in (await client.arecall("Which car?")).text
    assert (await client.alearn()).calls == 0
    assert (await client.alearn(again=True)).written == []
    assert len(model.prompts) == 6


async def test_learning_goes_on_where_a_failure_or_a_limit_stopped_it(client, model):
    await client.aimport_items(turns(*(f"I own stamp {n}" for n in range(6))))
    assert (await client.alearn(limit=1)).calls_left == 2
    model.fails_at = [2]
    stopped = await client.alearn()
    assert (stopped.failed, stopped.calls_left) == (1, 2)
    await client.aimport_items(turns("I came later", at="2020-01-01"))
    await asyncio.gather(client.alearn(), client.alearn())
    assert len(await client.alist(kind="fact")) == 7


async def test_a_forgotten_rule_is_not_learned_again(client):
    await client.aimport_items(turns(RULE))
    await client.aforget([line.id for line in (await client.alearn()).written])
    assert (await client.alearn(again=True)).written == []


async def test_rules_past_the_limit_wait_for_approval(client, monkeypatch):
    monkeypatch.setattr("hafiz_memory.reflect.MAX_RULES", 1)
    await client.aimport_items(turns(RULE, "Always rhyme"))
    assert [line.status for line in (await client.alearn()).written] == ["active", "proposed"]


async def test_only_the_users_own_words_become_a_rule(hafiz, openai):
    await hafiz.memory("import", items=turns("Sum up that page", reply=RULE, outside=True))
    [turn] = await hafiz.memory("list")
    openai.script(json.dumps({"rules": [{"turn": turn["id"], "quote": RULE, "text": RULE}]}))
    assert (await hafiz.memory("learn"))["calls"] == 1
    assert RULE not in text_of(openai.requests[-1])
    assert await hafiz.texts("rule") == []


async def test_turns_are_passed_over_only_at_the_third_useless_answer(hafiz, openai):
    await hafiz.memory("import", items=turns(RULE))
    openai.script("No.", "No.", "No.")
    results = [await hafiz.memory("learn") for _ in range(3)]
    assert [(r["calls_left"], r["given_up"]) for r in results] == [(1, 0), (1, 0), (0, 1)]


async def test_one_run_makes_a_bounded_number_of_calls(hafiz, openai, monkeypatch):
    monkeypatch.setattr(studying, "_MAX_TURNS", 1)
    monkeypatch.setattr("hafiz.memory_actions._MAX_CALLS", 1)
    await hafiz.memory("import", items=turns("One", "Two"))
    openai.script('{"facts": []}')
    assert (await hafiz.memory("learn", limit=50))["calls_left"] == 1


async def test_what_is_learned_in_a_project_stays_there(client, store, model):
    project = MemoryClient(store, Scope("sara", project="falcon"), model=model)
    await project.aimport_items(turns(RULE))
    assert (await client.alearn(preview=True)).calls_left == 0
    assert [line.project for line in (await project.alearn()).written] == ["falcon"]
    assert RULE not in (await client.arecall("Which car?")).text
