"""Names that differ only in their capitals, of documents and of collections."""

import asyncio
import copy
import random

import pytest
from langgraph.store.memory import InMemoryStore

from agent.access import Refused
from hafiz_memory.store import read_all
from tests.rag.support import Library
from tests.support.graphs import on


class Slow(InMemoryStore):
    """Lets other runs go first, as often as its dice say. It embeds nothing."""

    async def abatch(self, ops):
        for _ in range(self.dice.randrange(4)):
            await asyncio.sleep(0)
        return await super().abatch(ops)


@pytest.mark.parametrize("before", [[], ["parking.md"], ["Parking.md"]])
async def test_two_runs_at_once_leave_one_spelling(before, monkeypatch):
    async def in_turn(function, *args):  # Threads would make the order differ from run to run.
        return function(*args)

    monkeypatch.setattr(asyncio, "to_thread", in_turn)
    for seed in range(8):
        store = Slow()
        store.dice = random.Random(seed)
        await Library(store).add(dict.fromkeys(before, "It costs 2."))
        texts = {"Parking.md": "It costs 4.", "parking.md": "It costs 6."}
        await asyncio.gather(*(Library(copy.copy(store)).add({s: t}) for s, t in texts.items()))

        [kept] = (await Library(store).change({}))["catalog"]
        stored = await read_all(store, ("documents", "default", "all"))
        passages = [each.value["text"] for each in stored if "text" in each.value]
        assert passages == [texts[kept["source"]]]


async def test_readers_are_not_set_on_a_misspelling_of_a_collection():
    library = Library(InMemoryStore())
    await library.add({"pay.md": "900"}, collection="HR")
    with pytest.raises(Refused, match="documents are in 'HR'"):
        await library.change({"set_readers": ["ann"]}, collection="hr")


async def test_each_of_two_collections_that_are_spelled_alike_can_be_closed():
    library = Library(InMemoryStore())
    for name in ("hr", "HR"):
        await library.add({"pay.md": "900"}, collection=name)
    for name in ("hr", "HR"):
        await library.change({"set_readers": ["ann"]}, collection=name)
        with pytest.raises(Refused, match="limited"):
            await library.change({}, on("t", token_of="bob"), collection=name)
