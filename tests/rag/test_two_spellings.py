"""Names that differ only in their capitals, of documents and of collections."""

import asyncio
import copy
import random

import pytest
from langgraph.store.memory import InMemoryStore

from hafiz_memory.store import read_all
from tests.rag.support import Library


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
