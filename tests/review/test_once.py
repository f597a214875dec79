"""Writers that share only the store, in any order and killed at any point."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore

from hafiz.decisions import once
from tests.support.examples import examples

NAMESPACE = ("private", "bob", "decisions")


class Killed(Exception):
    pass


class Process(InMemoryStore):
    """A view of the shared store that is slow by a script, and dies after some operations."""

    def __init__(self, shared, delays, lifetime):
        super().__init__()
        self.shared, self.delays, self.lifetime = shared, iter(delays), lifetime

    async def abatch(self, ops):
        for _ in range(next(self.delays, 0)):
            await asyncio.sleep(0)
        if (lifetime := self.lifetime) == 0:
            raise Killed
        self.lifetime = lifetime and lifetime - 1
        return self.shared.batch(ops)


writers = st.tuples(st.lists(st.integers(0, 12), max_size=12), st.none() | st.integers(0, 9))


@settings(max_examples=examples(300))
@given(st.lists(writers, min_size=2, max_size=4))
async def test_all_get_the_same_record_and_one_at_most_is_told_that_it_won(scripts):
    shared, back_off = InMemoryStore(), once._BACK_OFF_SECONDS
    writing = [
        once.put_once(Process(shared, *script), NAMESPACE, "key", {"user": "bob", "n": n})
        for n, script in enumerate(scripts)
    ]
    once._BACK_OFF_SECONDS = 0.0005
    try:
        results = await asyncio.gather(*writing, return_exceptions=True)
    finally:
        once._BACK_OFF_SECONDS = back_off
    stands, _ = await once.put_once(shared, NAMESPACE, "key", {"user": "bob", "n": "late"})

    for n, result in enumerate(results):
        assert isinstance(result, Killed) or result == (stands, stands["n"] == n)
