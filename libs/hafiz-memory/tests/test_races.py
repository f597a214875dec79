"""What is deleted stays deleted, whoever had read it. A turn outlasts a failing embedder."""

import asyncio
import json
from contextlib import suppress
from itertools import count

import pytest
from langgraph.store.base import BaseStore, PutOp
from langgraph.store.memory import InMemoryStore

from hafiz_memory import MemoryClient, Refused, Scope, leases
from memory_kit import INDEX, User, embed

SARA = Scope("sara")


class Killed(BaseException):
    pass


class Named:
    def __init__(self, name):
        self.name = lambda: name

    async def aembed_documents(self, texts):
        return []


class Slow(BaseStore):
    """A process that stalls before one of its trips to the store, and may die just after it."""

    def __init__(self, store, stalls_at, dies):
        self.store, self.trips_left, self.dies = store, stalls_at, dies
        self.stalled, self.go_on = asyncio.Event(), asyncio.Event()

    def batch(self, ops):
        raise NotImplementedError

    async def abatch(self, ops):
        self.trips_left -= 1
        if self.trips_left == -1:
            self.stalled.set()
            await self.go_on.wait()
        elif self.trips_left < -1 and self.dies:
            raise Killed
        return self.store.batch(ops)


class Time:
    """The leases' clock. Whoever waits for a lease lets the slow process end, and a minute pass."""

    def __init__(self, monkeypatch):
        self.now, self.slow, self.work = 0, None, None
        monkeypatch.setattr(leases, "clock", lambda: self.now)
        monkeypatch.setattr(leases, "sleep", self.passes)

    async def passes(self, seconds=0):
        self.slow.go_on.set()
        with suppress(Killed, Refused):
            await self.work
        self.now += 61_000_000


def everything(store):
    return json.dumps([item.value for item in store.search((), limit=1000)])


async def a_line(client, **how):
    return (await client.aremember("I have asthma", **how)).id


async def a_turn(client):
    return (await client.arecord("I have asthma", "Sorry.", thread="t")).id


async def a_turn_that_says_more(client):
    await client.arecord("I have asthma. I keep bees.", "Sorry.", thread="t")
    return (await client.aremember("I keep bees.")).id


async def finds_the_fact(form, messages):
    said = [(turn["id"], turn["user"]) for turn in json.loads(messages[-1].text).get("turns", [])]
    return form(facts=[{"turn": name, "quote": text, "text": text} for name, text in said])


SAVES = {
    "fact": a_line,
    "turn": a_turn,
    "long turn": a_turn_that_says_more,
    "team's": lambda client: a_line(client, for_team=True),
    "account's": lambda client: a_line(client, key="health"),
}
CHANGES = {
    "reembed": lambda client, name: client.areembed(),
    "rate": lambda client, name: client.arate("t", "down"),
    "reflect": lambda client, name: client.areflect(),
    "rollback": lambda client, name: client.arollback(name),
    "forget": lambda client, name: client.aforget(name),
}
DELETIONS = {
    "erase": lambda client, name: client.aerase(),
    "forget": lambda client, name: client.aforget(name),
    "forget for the team": lambda client, name: client.aforget(name, for_team=True),
}


@pytest.mark.parametrize("dies", [False, True], ids=["lives", "dies"])
@pytest.mark.parametrize(
    ("saved", "change", "deletion", "project"),
    [
        ("fact", "reembed", "erase", None),
        ("turn", "reembed", "erase", "falcon"),
        ("turn", "rate", "erase", None),
        ("turn", "rate", "erase", "falcon"),
        ("turn", "reflect", "erase", None),
        ("fact", "rollback", "erase", None),
        ("long turn", "forget", "erase", None),
        ("fact", "reembed", "forget", None),
        ("turn", "reembed", "forget", None),
        ("turn", "rate", "forget", None),
        ("account's", "reembed", "forget", None),
        ("team's", "reembed", "forget for the team", None),
    ],
)
async def test_a_change_writes_back_nothing_that_was_deleted(
    monkeypatch, saved, change, deletion, project, dies
):
    time, scope = Time(monkeypatch), SARA.in_project(project)
    for trip in count():
        client = MemoryClient(store := InMemoryStore(), scope, admin=True, embedder=Named("old"))
        name = await SAVES[saved](client)
        time.slow = Slow(store, trip, dies)
        model = finds_the_fact if change == "reflect" else None
        changing = MemoryClient(time.slow, scope, admin=True, embedder=Named("new"), model=model)
        time.work = asyncio.create_task(CHANGES[change](changing, name))
        time.work.add_done_callback(lambda _: time.slow.stalled.set())
        await time.slow.stalled.wait()
        if time.work.done():
            break
        await DELETIONS[deletion](client, name)
        await time.passes()
        if dies and deletion == "forget" and saved != "account's":
            await client.alist()  # The next use of this memory finishes the forget.
        assert "asthma" not in everything(store), f"at trip {trip}"
    assert trip > 3


async def test_deleting_a_project_takes_the_words_that_its_held_back_pieces_waited_with():
    project = MemoryClient(store := InMemoryStore(), SARA.in_project("falcon"))
    await project.arecord("Is my asthma covered?", "Yes.")
    assert (await project.aforget(await a_line(project))).ids()["held_back"]
    await project.aerase()
    assert "asthma" not in everything(store)


class Embedder:
    is_down = False

    def __call__(self, texts):
        if self.is_down:
            raise ConnectionError
        return embed(texts)


def has_vector(user, text):
    found = user.store.search(("users", user.name, "episodic"), query=text)
    return any(item.value["text"] == text and item.score for item in found)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_turn_that_ends_while_the_embedder_is_down_is_stored_and_embedded_later(is_async, wait):
    store = InMemoryStore(index=INDEX | {"embed": (embedder := Embedder())})
    user, said = User(store, wait if is_async else None), "My gate code is 7741."

    def reply(messages):
        embedder.is_down = True
        return "Noted."

    user.say("Hello", "Hi.")
    user.say(said, reply)
    assert user.turns() == [("Hello", "Hi."), (said, "Noted.")]
    embedder.is_down = False
    assert user.memory.search("7741")[0].record.text == said and not has_vector(user, said)
    user.say("Thanks", "Welcome.")
    assert has_vector(user, said)
    assert not [i for i in store.search(("private",), limit=100) if "unembedded" in i.key]


def test_a_turn_that_waits_for_its_vector_is_not_brought_back_once_forgotten():
    user = User(InMemoryStore(index=INDEX | {"embed": (embedder := Embedder())}))
    embedder.is_down = True
    turn = user.memory.record("I have asthma", "Sorry.")
    embedder.is_down = False
    user.memory.forget(turn.id)
    user.memory.record("Hello", "Hi.")
    assert "asthma" not in user.stored() and user.turns() == [("Hello", "Hi.")]


def test_a_store_that_cannot_write_still_fails_the_turn():
    class ReadOnly(InMemoryStore):
        def batch(self, ops):
            if any(isinstance(op, PutOp) for op in ops):
                raise OSError("full")
            return super().batch(ops)

    with pytest.raises(OSError, match="full"):
        MemoryClient(ReadOnly(), SARA).record("Hello", "Hi.")
