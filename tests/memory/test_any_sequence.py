"""Whatever a user does, in whatever order, memory holds what a simple model says it should."""

import asyncio
import copy
import json
import re
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.store.memory import InMemoryStore

from agent.memory.graphs import memory_graph, reflect_graph
from agent.memory.middleware import Memory
from agent.models import OfflineModel
from tests.support.examples import examples
from tests.support.graphs import attach, on

USER = {"user_id": "u"}


class AnySequence(RuleBasedStateMachine):
    """Each turn states one new word as a fact. A branch is the list of its turns' words."""

    def __init__(self):
        super().__init__()
        self.loop, self.numbers, self.store = asyncio.new_event_loop(), count(100), InMemoryStore()
        model = OfflineModel(rules=self.reply)
        setup = Memory(model=model)
        self.agent = attach(create_agent(model, middleware=[setup]), self.store)
        self.actions, self.reflection = (
            attach(g(setup), self.store) for g in (memory_graph, reflect_graph)
        )
        self.branch, self.tips = (), {(): on("t")}
        self.lost = set()  # said in turns that a crash took from the thread
        self.facts = {}  # each word, with the word that it corrects
        self.secret = set()  # private or forgotten
        self.prompt = ""

    def teardown(self):
        self.loop.close()

    async def reply(self, messages, tools):
        if not tools:  # Reflection tries to learn every turn again.
            turns = json.loads(messages[-1].text).get("turns", [])
            found = [{"turn": t["id"], "quote": t["user"], "text": t["user"]} for t in turns]
            return json.dumps({"facts": found})
        self.prompt = f"{messages[0].text} {messages[-1].text}"
        said = messages[-1].text.partition("\n")[0]
        if messages[-1].type != "human" or said == "Well?":
            return "Noted " + " ".join(
                re.findall(r"W\d+", " ".join(m.text for m in messages[-3:-2]))
            )
        old = self.facts.get(said) and re.search(rf"\[(\w+)\] {self.facts[said]}", messages[0].text)
        arguments = {"text": said, "quote": said, "replaces": old and old[1]}
        return AIMessage("", tool_calls=[{"id": said, "name": "remember", "args": arguments}])

    def run(self, graph, request, config, **context):
        return self.loop.run_until_complete(graph.ainvoke(request, config, context=USER | context))

    def act(self, action, **arguments):
        return self.run(self.actions, {"action": action, **arguments}, on("console"))["memories"]

    def turn(self, branch, corrects=None, learn=True):
        word = f"W{next(self.numbers)}"
        if learn:
            self.facts[word] = corrects
        else:
            self.secret.add(word)
        if not branch and len(self.tips) > 1:  # The empty checkpoint with which the thread began.
            self.tips[()] = list(self.agent.checkpointer.list(on("t")))[-1].config
        self.run(self.agent, {"messages": [HumanMessage(word)]}, self.tips[branch], learn=learn)
        self.branch = (*branch, word)
        self.tips[self.branch] = self.agent.get_state(on("t")).config

    @property
    def expected(self):
        counting = {*self.branch, *self.lost} & self.facts.keys()
        return counting - {self.facts[word] for word in counting} - self.secret

    @rule()
    def say(self):
        self.turn(self.branch)

    @rule()
    def private(self):
        self.turn(self.branch, learn=False)

    @precondition(lambda self: self.expected & set(self.branch))
    @rule(data=st.data())
    def correct(self, data):
        self.turn(self.branch, data.draw(st.sampled_from(sorted(self.expected & set(self.branch)))))

    @precondition(lambda self: len(self.branch) > 1)
    @rule(data=st.data())
    def edit(self, data):
        self.turn(self.branch[: data.draw(st.integers(1, len(self.branch) - 1))])

    @precondition(lambda self: len(self.tips) > 2)
    @rule(data=st.data())
    def fork(self, data):
        self.turn(data.draw(st.sampled_from(list(self.tips)[1:])))

    @precondition(lambda self: self.expected)
    @rule(data=st.data())
    def forget(self, data):
        word = data.draw(st.sampled_from(sorted(self.expected)))
        [fact] = [each for each in self.act("list", kind="semantic") if each["text"] == word]
        self.act("forget", id=fact["id"])
        gone = {word}
        for _ in self.facts:  # A fact goes with all its revisions, on every branch.
            gone |= {w for pair in self.facts.items() if gone & set(pair) for w in pair if w}
        self.secret |= gone

    @rule()
    def reflect(self):
        self.run(self.reflection, {"thread_id": "t"}, on("reflect"))

    @precondition(lambda self: self.branch)
    @rule()
    def crash(self):
        saver, branch = self.agent.checkpointer, self.branch
        kept = copy.copy(saver.storage["t"][""])
        self.turn(branch)
        self.lost.add(self.branch[-1])
        del self.tips[self.branch]
        saver.storage["t"][""], self.branch = kept, branch

    @invariant()
    def memory_and_the_next_prompt_agree_with_the_model(self):
        self.run(
            self.agent, {"messages": ["Well?"]}, on(f"probe {next(self.numbers)}"), learn=False
        )
        assert set(re.findall(r"\] (W\d+)", self.prompt)) == self.expected
        stored = str([item.value for item in self.store.search((), limit=10_000)])
        assert not self.secret & set(re.findall(r"W\d+", self.prompt + stored))


TestAnySequence = AnySequence.TestCase
TestAnySequence.settings = settings(
    max_examples=examples(12), stateful_step_count=10, phases=[Phase.generate]
)
