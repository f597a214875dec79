"""A model that a test drives, a cheap embedder, and a user who has an agent with memory."""

import json
import re
import uuid
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver

from hafiz_memory import Memory, MemoryClient, Scope

DIMS = 32


def embed(texts):
    """Texts that share words are near each other."""
    vectors = [[0.01] * DIMS for _ in texts]
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % DIMS] += 1
    return vectors


INDEX = {"dims": DIMS, "embed": embed, "fields": ["text"]}


def call(name, /, **arguments):
    return {"name": name, "args": arguments, "id": uuid.uuid4().hex[:8]}


def remember(text, **arguments):
    return call("remember", **{"text": text, "quote": text} | arguments)


@dataclass
class Script:
    """What a `Model` answers, and what it was sent."""

    replies: list = field(default_factory=list)
    """In order: a text, a message, one call or several, an error, or a function for one."""
    judge: Callable[[dict], Any] = lambda question: "I cannot say."
    """Answers memory's own questions."""
    meanwhile: Callable[[], Awaitable[None]] | None = None
    """Happens while an async call waits for its answer."""
    requests: list = field(default_factory=list)

    def answer(self, messages, has_tools):
        if has_tools:
            self.requests.append(messages)
            reply = self.replies.pop(0) if self.replies else "OK."
            reply = reply(messages) if callable(reply) else reply
        else:
            reply = self.judge(json.loads(messages[-1].text))
            reply = json.dumps(reply) if isinstance(reply, dict) else reply
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, dict | list):
            return AIMessage("", tool_calls=[reply] if isinstance(reply, dict) else reply)
        return AIMessage(reply) if isinstance(reply, str) else reply


class Model(BaseChatModel):
    script: Any

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(has_tools=True)

    def _generate(self, messages, stop=None, run_manager=None, has_tools=False, **options):
        message = self.script.answer(messages, has_tools)
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages, stop=None, run_manager=None, **options):
        if self.script.meanwhile:
            await self.script.meanwhile()
        return self._generate(messages, **options)  # in no other thread, so a seed decides a race


def everything_in(messages):
    """All that a provider would be sent of them."""
    parts = [(m.content, getattr(m, "tool_calls", ()), m.additional_kwargs) for m in messages]
    return json.dumps(parts, ensure_ascii=False)


def on(thread):
    return {"configurable": {"thread_id": thread}}


class Twins:
    """Calls an object's blocking methods or, given `wait`, their async twins."""

    def __init__(self, target, wait):
        self._target, self._wait = target, wait

    def __getattr__(self, name):
        if not self._wait:
            return getattr(self._target, name)
        return lambda *args, **kw: self._wait(getattr(self._target, f"a{name}")(*args, **kw))


class User:
    """Has an `agent` with memory, and a client, `memory`. `options` go to both."""

    def __init__(self, store, wait=None, name=None, *, agent=None, **options):
        self.store, self.wait, self.name = store, wait, name or uuid.uuid4().hex[:8]
        self.script, self.options, self.saver = Script(), options, InMemorySaver()
        self.model = Model(script=self.script)
        client = MemoryClient(store, Scope(self.name), model=self.model, **options)
        self.memory = Twins(client, wait)
        self.agent = self.new_agent(store=store, checkpointer=self.saver, **agent or {})

    def new_agent(self, **arguments):
        return create_agent(self.model, middleware=[Memory(**self.options)], **arguments)

    def run(self, request, config, **context):
        agent = Twins(self.agent, self.wait)
        return agent.invoke(request, config, context={"user_id": self.name} | context)

    def say(self, said, *replies, thread=None, **context):
        """One turn, in a new thread unless one is named. Returns the thread's messages."""
        self.script.replies[:] = replies
        config = thread if isinstance(thread, dict) else on(thread or uuid.uuid4().hex)
        request = {"messages": said if isinstance(said, list) else [said]}
        return self.run(request, config, **context)["messages"]

    def tell(self, fact, *replies, **how):
        """State a fact, which the model saves. Returns the fact."""
        self.say(fact, remember(fact), *replies, **how)
        return self.line(fact)

    def prompt(self, said="Well?", thread=None):
        """All that the model is sent for a private message."""
        self.say(said, thread=thread, learn=False)
        return everything_in(self.script.requests[-1])

    def messages(self, thread):
        return self.agent.get_state(on(thread)).values["messages"]

    def before_turn(self, thread, number):
        """Where a client edits a thread's turn: the checkpoint before its message came."""
        history = list(self.agent.get_state_history(on(thread)))[::-1]
        inputs = [state for state in history if state.metadata["source"] == "input"]
        return inputs[number].parent_config or inputs[number].config

    def line(self, text):
        [found] = [e for e in self.memory.list() if e.text == text and e.kind != "episodic"]
        return found

    def texts(self, kind="fact", **how):
        return [each.text for each in self.memory.list(kind=kind, **how)]

    def turns(self):
        return [(turn.text, turn.reply) for turn in self.memory.list(kind="episodic")]

    def exported(self, *threads):
        export = self.memory.export({name: self.messages(name) for name in threads})
        return json.dumps(export.to_json(), ensure_ascii=False)

    def stored(self):
        """All that the store has of this user."""
        roots = [("users", self.name), ("private", self.name)]
        items = [item for root in roots for item in self.store.search(root, limit=10_000)]
        return json.dumps([item.value for item in items], ensure_ascii=False)


def results(messages):
    return [message.text for message in messages if message.type == "tool"]
