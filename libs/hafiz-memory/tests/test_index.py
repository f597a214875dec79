"""The keyword index in the store: what it finds, what a turn reads of it, and building it later."""

import asyncio
import json
import random

import pytest
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from hafiz_memory import Limits, MemoryClient, Scope, shelves, upgrade
from hafiz_memory.terms import terms

SARA = Scope("sara")


class Watched(InMemoryStore):
    """Counts what is read, lets other tasks in at every trip, and can die at a write."""

    __slots__ = ("read", "writes_left")

    def __init__(self):
        super().__init__()
        self.read, self.writes_left = 0, -1

    async def abatch(self, ops):
        await asyncio.sleep(0)
        if any(isinstance(op, PutOp) for op in ops):
            if self.writes_left == 0:
                raise SystemError("killed")
            self.writes_left -= 1
        results = self.batch(ops)
        found = (i for each in results for i in (each if isinstance(each, list) else [each]))
        self.read += sum(len(json.dumps(item.value)) for item in found if hasattr(item, "value"))
        return results


def chatter(count, words=60):
    dice = random.Random(0)
    vocabulary = ["".join(dice.choices("bcdfghjklmnpqrtvwz", k=6)) for _ in range(3000)]
    texts = (" ".join(dice.choices(vocabulary, k=words)) for _ in range(count))
    return [{"text": text, "at": f"2024-01-{1 + n % 28:02}"} for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("My order number is 8841207.", "What became of order 8841207?"),
        ("رقم الطلب هو ٨٨٤١٢٠٧.", "ماذا حدث للطلب 8841207؟"),
        ("شماره سفارشم ۸۸۴۱۲۰۷ است.", "شمارهٔ سفارش من چه بود؟"),
    ],
)
async def test_the_end_of_a_long_old_turn_is_found_without_reading_the_history(said, asked):
    client = MemoryClient(store := Watched(), SARA)
    long = {"text": f"{chatter(1, 500)[0]['text']}\n{said}", "at": "2020-01-01"}
    await client.aimport_items([long, *(history := chatter(700, 150))])
    store.read = 0
    assert said in (await client.arecall(asked)).text
    assert store.read < len(json.dumps(history)) / 4


async def test_writers_at_once_lose_no_turn_as_segments_merge():
    store, texts = Watched(), [f"Parcel {n}00{n} arrived" for n in range(120)]

    async def write(share):
        for text in share:
            await MemoryClient(store, SARA).arecord(text, "Good.")

    await asyncio.gather(*(write(texts[n::4]) for n in range(4)))
    memory = await MemoryClient(store, SARA).holdings()
    assert len(await memory.keywords.rows()) == len(texts)
    assert len(await memory.keywords.heads()) < 24
    assert (await MemoryClient(store, SARA).asearch("770077"))[0].record.text == texts[77]


async def test_forgetting_reaches_the_index_and_erasure_leaves_nothing():
    client = MemoryClient(store := Watched(), SARA)
    secret = {"text": "I take sertraline daily", "at": "2024-01-05"}
    *_, turn = await client.aimport_items([*chatter(200), secret])
    await client.aforget([turn.id])
    assert await (await client.holdings()).keywords.find(terms("sertraline")) == []
    assert len(await client.alist()) == 200
    await client.aerase()
    assert store.search(()) == []


async def test_a_list_is_paged_from_the_newest():
    client = MemoryClient(Watched(), SARA)
    await client.aimport_items({"text": f"Note {n}", "at": "2024-01-01"} for n in range(1100))
    page = await client.alist(limit=3, offset=2)
    assert [turn.text for turn in page] == ["Note 1095", "Note 1096", "Note 1097"]


def released_history(store):
    """As format 2 stored it: a dose that was edited away, a fact said again, and much else."""
    turn = {"kind": "episodic", "version": 2, "at": "2024-01-01", "thread": "t", "reply": "OK."}
    turns = [
        turn | {"id": "old", "order": 1, "text": "My dose is 50 mg. I row."},
        turn | {"id": "new", "order": 2, "text": "I row.", "fork": {"left": ["old"], "back": []}},
        *(turn | each | {"id": f"n{n}", "order": n + 3} for n, each in enumerate(chatter(200, 5))),
        turn | {"id": "code", "order": 999, "text": "The gate code is 7741.", "saved": ["row"]},
    ]
    for each in turns:
        store.put(SARA.own("episodic"), each["id"], each)
    source = {"turn": "old", "thread": "t", "message": "m", "quote": ""}
    for key, text in {"dose": "My dose is 50 mg", "row": "I row"}.items():
        line = {"id": key, "revision": key, "parents": [], "kind": "semantic", "text": text}
        store.put(
            SARA.own("semantic"), key, line | {"at": "2024-01-01", "source": source, "version": 2}
        )


async def test_a_turn_does_not_wait_for_an_earlier_releases_history():
    released_history(store := Watched())
    client, store.read = MemoryClient(store, SARA), 0
    assert "50 mg" not in (await client.arecall("What is my dose?")).text
    assert store.read < 20_000
    await asyncio.gather(*upgrade._running.values())
    recalled = (await client.arecall("What is the gate code?")).text
    assert ("7741" in recalled, "I row" in recalled, "50 mg" in recalled) == (True, True, False)


@pytest.mark.parametrize("writes", range(7))
async def test_an_upgrade_that_is_killed_goes_on_later(writes):
    released_history(store := Watched())
    client, store.writes_left = MemoryClient(store, SARA), writes
    with pytest.raises(SystemError, match="killed"):
        await client.alist()
    store.writes_left = -1
    assert len(await client.alist(kind="episodic", limit=500)) == 202
    assert [line.text for line in await client.alist(kind="fact")] == ["I row"]


@pytest.mark.parametrize("room", [0, 10**7])
async def test_many_facts_are_kept_within_the_limit_and_never_go_stale(room):
    client = MemoryClient(store := Watched(), SARA, limits=Limits(cache_bytes=room))
    await client.aimport_items({"text": f"I own stamp {n}", "kind": "fact"} for n in range(300))
    await client.arecall("Hello")
    store.read = 0
    await client.arecall("Hello")
    assert (store.read < 5000) is bool(room)
    assert shelves.cache._shelves.currsize <= room
    await MemoryClient(store, SARA, limits=Limits(cache_bytes=room)).aremember("I keep bees")
    assert "I keep bees" in (await client.arecall("Hello")).text


async def test_a_question_with_a_piece_held_back_is_no_longer_listed_for_admins():
    client = MemoryClient(store := Watched(), SARA)
    asked = {"id": "q", "kind": "episodic", "version": 3, "at": "2024-01-01", "order": 1}
    await client.aimport_items([asked | {"text": "Is my asthma covered?", "unanswered": True}])
    plan = await client.aforget([(await client.aremember("I have asthma")).id])
    assert plan.ids()["held_back"] == ["q"]
    assert store.search(SARA.own(), filter={"unanswered": True}) == []


async def test_reembedding_does_not_put_back_a_fact_that_is_forgotten_meanwhile():
    class Named:
        def __init__(self, name):
            self.name, self.meanwhile = lambda: name, None

        async def aembed_documents(self, texts):
            if texts and (work := self.meanwhile):
                self.meanwhile = None
                await work()
            return []

    old = MemoryClient(store := Watched(), SARA, embedder=Named("old"))
    fact, _ = await old.aremember("I have asthma"), await old.aremember("I keep bees")
    (new := Named("new")).meanwhile = lambda: old.aforget([fact.id])
    await MemoryClient(store, SARA, embedder=new).areembed()
    left = [item.value for item in store.search(SARA.own("semantic"))]
    assert [(each["text"], each["embedder"]) for each in left] == [("I keep bees", "new")]
