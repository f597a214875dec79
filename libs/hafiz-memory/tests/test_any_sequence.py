"""Whatever happens, in whatever order and to whichever process, forgetting is exact.

Each sentence has a word of its own: a fact's is F and a number, another sentence's S and a number.
After every step, what was forgotten is in no request and no export, and all else is still there.
Set MEMORY_TEST_SEQUENCES to try more sequences.
"""

import asyncio
import copy
import json
import os
import random
import re
from contextlib import suppress
from functools import cached_property
from itertools import count

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore, PutOp
from langgraph.store.memory import InMemoryStore

from hafiz_memory import Memory, MemoryClient, Refused, Scope, forgetting
from memory_kit import INDEX, Model, Script, call, everything_in, on, remember

THREADS = ("a", "b")
SEQUENCES = int(os.environ.get("MEMORY_TEST_SEQUENCES", 5 if os.environ.get("CI") else 2))


class Down(Exception):
    """The process was killed, or its model or embedder is out."""


def words_in(text, letters="FS"):
    return set(re.findall(rf"\b[{letters}]\d+\b", text))


class Process(BaseStore):
    """One worker: its agent and client, and its connection to the store that all share.

    Another worker may run between any two operations, even those of one batch.
    """

    def __init__(self, world, fault=None, saver=None):
        self.world, self.fault, self.writes = world, fault, 0
        self.script = Script([self.reply] * 10, self.judge)
        self.model, self.saver = Model(script=self.script), saver or world.saver
        self.memory = MemoryClient(self, Scope("u"), model=self.model)

    @cached_property
    def agent(self):
        return create_agent(self.model, middleware=[Memory()], store=self, checkpointer=self.saver)

    def batch(self, operations):
        raise NotImplementedError

    async def abatch(self, operations):
        results = []
        for operation in operations:
            for _ in range(self.world.dice.choice([0, 0, 1, 2, 30]) if self.world.is_racing else 0):
                await asyncio.sleep(0)
            self.suffer(operation)
            results += self.world.store.batch([operation])
        return results

    def suffer(self, operation):
        """A fault that is a number kills the process after so many writes."""
        is_write = isinstance(operation, PutOp)
        self.writes += is_write
        is_embedded = is_write and operation.value and operation.index
        if (
            (isinstance(self.fault, int) and self.writes > self.fault)
            or (self.fault == "cannot write" and is_write)
            or (self.fault == "embedder is out" and (is_embedded or getattr(operation, "query", 0)))
            or (self.fault == "embedder fails midway" and is_embedded)
        ):
            raise Down

    def reply(self, messages):
        """Do as the message says. Then repeat the facts of the prompt, and add a sentence."""
        said = messages[-1].text.partition("\n")[0] if messages[-1].type == "human" else ""
        if said.startswith("I own"):
            return remember(said.partition(". ")[0] + ".")
        if said.startswith("Drop"):
            return [call("forget", id=name) for name in re.findall(r"\[(\w+)\]", said)]
        if self.fault == "model is out":
            return Down()
        echoes = [f"You own {word}." for word in sorted(words_in(messages[0].text, "F"))]
        return " ".join([*echoes, f"Try {self.world.word('S')}."])

    def judge(self, asked):
        if self.fault in ("model is out", "no verdict"):
            return Down() if self.fault == "model is out" else "Who knows?"
        if "turns" in asked:  # Reflection tries to learn every fact again.
            said = [(turn["id"], turn.get("user", "")) for turn in asked["turns"]]
            found = [(name, m[0]) for name, text in said if (m := re.match(r"I own \w+\.", text))]
            return {"facts": [{"turn": name, "quote": text, "text": text} for name, text in found]}
        gone = words_in(str(asked["forgotten"]))
        return {"repeating": [n for n, text in asked["texts"].items() if words_in(text) & gone]}

    async def say(self, text, thread, **context):
        config = thread if isinstance(thread, dict) else on(thread)
        request = {"messages": text if isinstance(text, list) else [text]}
        return await self.agent.ainvoke(request, config, context={"user_id": "u"} | context)


class World:
    def __init__(self, seed=0):
        self.store, self.saver = InMemoryStore(index=INDEX), InMemorySaver()
        self.dice, self.numbers, self.is_racing = random.Random(seed), count(100), False
        self.loop = asyncio.new_event_loop()
        self.forgotten, self.held = set(), set()
        self.onlooker = Process(self, "cannot write", InMemorySaver())  # so it mends nothing

    def word(self, letter):
        return f"{letter}{next(self.numbers)}"

    def run(self, work):
        return self.loop.run_until_complete(work)

    def messages(self, thread):
        saved = self.saver.get(on(thread))
        return saved["channel_values"].get("messages", []) if saved else []

    def export(self):
        threads = {thread: self.messages(thread) for thread in THREADS}
        return self.run(self.onlooker.memory.aexport(threads))

    def facts(self):
        """Each fact's id, by its word."""
        lines = (each for each in self.export().memories if each.kind == "semantic")
        return {word: line.id for line in lines for word in words_in(line.text)}

    def holdings(self):
        """Each word, with the memory that has it."""
        return {pair for each in self.export().memories for pair in pairs_of(each)}

    async def tell(self, process, thread):
        await process.say(f"I own {self.word('F')}. Think of {self.word('S')}.", thread)

    async def drop(self, process, thread, ids):
        named = " ".join(f"[{name}]" for name in ids)
        await process.say(f"Drop {named}. Think of {self.word('S')}.", thread)

    def check(self):
        sent = ""
        for thread in THREADS:
            self.onlooker.script.replies[:] = []
            self.onlooker.saver.delete_thread(thread)
            with suppress(Down):
                self.run(self.onlooker.say([*self.messages(thread), "Own?"], thread, learn=False))
            sent += everything_in(self.onlooker.script.requests.pop())
        assert not self.forgotten & words_in(sent), "a request has what was forgotten"
        assert not self.forgotten & words_in(json.dumps(self.export().to_json()))
        before, self.held = self.held, self.holdings()
        assert {word for _, word in before - self.held} <= self.forgotten, "something else went"

    def check_store(self):
        """Once a healthy process has come by, the text is not even in the store."""
        self.run(Process(self).memory.areflect())
        stored = json.dumps([item.value for item in self.store.search((), limit=10_000)])
        assert not self.forgotten & words_in(stored)
        self.check()


def pairs_of(memory, texts=None):
    texts = [memory.text, getattr(memory, "reply", "")] if texts is None else texts
    return {(memory.id, word) for word in words_in(" ".join(texts))}


FAULTS = st.one_of(
    st.sampled_from(
        [None, "no verdict", "model is out", "embedder is out", "embedder fails midway"]
    ),
    st.integers(0, 14),
)
ACTIONS = st.sampled_from(
    ["tell", "chat", "forget", "forget", "drop", "drop two", "rate", "reflect"]
)


class AnySequence(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 1000))
    def begin(self, seed):
        self.world = world = World(seed)
        for thread in THREADS * 2:
            world.run(world.tell(Process(world), thread))

    def teardown(self):
        if world := getattr(self, "world", None):
            world.check_store()
            world.loop.close()

    async def act(self, action, process, thread, facts):
        """Returns the facts that it was asked to forget, and whether it says that it did."""
        world, wanted = self.world, {"forget": 1, "drop": 1, "drop two": 2}.get(action, 0)
        named = world.dice.sample(sorted(facts), min(wanted, len(facts)))
        try:
            if action == "forget" and named:
                await process.memory.aforget(facts[named[0]])
            elif named:
                await world.drop(process, thread, [facts[word] for word in named])
            elif action == "chat":
                await process.say(f"Think of {world.word('S')}.", thread)
            elif action == "rate":
                await process.memory.arate(world.dice.choice(THREADS), "up")
            elif action == "reflect":
                await process.memory.areflect()
            else:
                await world.tell(process, thread)
        except (Down, Refused):
            return named, False
        return named, True

    @rule(steps=st.lists(st.tuples(ACTIONS, FAULTS), min_size=1, max_size=2))
    def one_process_or_two_at_once(self, steps):
        world, facts = self.world, self.world.facts()
        threads = world.dice.sample(THREADS, len(steps))

        async def together():
            return await asyncio.gather(*(
                self.act(action, Process(world, fault), thread, facts)
                for (action, fault), thread in zip(steps, threads, strict=True)
            ))  # fmt: skip

        world.is_racing = True
        outcomes = world.run(together())
        world.is_racing, left = False, world.facts()
        for named, is_done in outcomes:  # One that was cut short holds wholly, or not at all.
            world.forgotten |= {word for word in named if is_done or word not in left}

    @rule(fault=st.sampled_from(["no verdict", None]), is_turn=st.booleans())
    def preview_and_forget(self, fault, is_turn):
        world, memory = self.world, Process(self.world, fault).memory
        kind = "episodic" if is_turn else "semantic"
        if not (found := [each for each in world.export().memories if each.kind == kind]):
            return
        named, before = world.dice.choice(found), world.holdings()
        preview = world.run(memory.aforget(named.id, preview=True))
        assert world.holdings() == before
        world.run(memory.aforget(named.id))
        planned = set()
        for loss in preview.losses:
            planned |= pairs_of(loss.memory, None if loss.whole else loss.goes + loss.held_back)
        assert before - world.holdings() == planned & before
        world.forgotten |= words_in(named.text, "F")
        world.held -= pairs_of(named)

    @rule(thread=st.sampled_from(THREADS), fault=st.sampled_from([None, "no verdict"]))
    def forget_while_a_reply_is_written(self, thread, fault):
        world, talker = self.world, Process(self.world)

        async def forget():
            named, _ = await self.act("forget", Process(world, fault), thread, facts)
            world.forgotten.update(named)

        facts, talker.script.meanwhile = world.facts(), forget
        world.run(talker.say(f"Think of {world.word('S')}.", thread))

    @rule(thread=st.sampled_from(THREADS))
    def private(self, thread):
        self.world.run(Process(self.world).say("Own?", thread, learn=False))

    @precondition(lambda self: len(self.world.messages("a")) > 4)
    @rule()
    def edit(self):
        world, process = self.world, Process(self.world)
        history = process.agent.get_state_history(on("a"))
        last_input = next(state for state in history if state.metadata["source"] == "input")
        world.run(world.tell(process, last_input.parent_config))

    @invariant()
    def what_was_forgotten_is_nowhere_and_all_else_stays(self):
        self.world.check()


TestAnySequence = AnySequence.TestCase
TestAnySequence.settings = settings(
    max_examples=SEQUENCES,
    stateful_step_count=7,
    phases=[Phase.generate],
    derandomize=True,
    deadline=None,
    database=None,
)


@pytest.mark.parametrize("by", ["client", "tool"])
def test_a_forget_that_is_killed_after_any_write_holds_wholly_or_not_at_all(by):
    base = World()
    for thread in THREADS:
        base.run(base.tell(Process(base), thread))
    base.run(Process(base).say("Own?", "b"))
    base.run(Process(base).memory.arate("a", "up"))
    base.loop.close()
    for writes in count():
        world = World()
        world.store, world.saver = copy.deepcopy((base.store, base.saver))
        world.numbers, world.held = count(200), world.holdings()
        word, name = min(world.facts().items())
        process = Process(world, writes)
        process.script.judge = lambda asked: "Who knows?"
        with suppress(Down):
            is_tool = by == "tool"
            world.run(world.drop(process, "b", [name]) if is_tool else process.memory.aforget(name))
        world.forgotten = {word} - world.facts().keys()
        world.check()
        world.check_store()
        world.loop.close()
        if process.writes <= writes:
            break
    assert writes > 8 and world.forgotten


def test_the_words_that_a_killed_forget_left_to_judge_by_go_later(monkeypatch):
    world = World()
    for thread in THREADS:
        world.run(world.tell(Process(world), thread))
    world.run(MemoryClient(Process(world), Scope("u")).arecord("Own?", "You own F100."))
    fact, process = world.facts()["F100"], Process(world, 2)
    process.script.judge = lambda asked: "Who knows?"
    with pytest.raises(Down):
        world.run(process.memory.aforget(fact))
    monkeypatch.setattr(forgetting, "SLOW_WRITE", 0)
    world.run(Process(world).memory.aforget(fact))
    world.forgotten = {"F100"}
    world.check_store()
    world.loop.close()
