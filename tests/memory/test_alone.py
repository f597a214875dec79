"""This project's `Memory`, with its writers, in an agent that has nothing else of the project."""

import asyncio

import pytest
from langgraph.store.memory import InMemoryStore

import memory_kit
from agent.memory.middleware import Memory
from hafiz_memory import FACTS, KINDS
from memory_kit import INDEX, User, call


@pytest.mark.parametrize("kinds", [KINDS, [FACTS]])
@pytest.mark.parametrize("wait", [None, asyncio.run], ids=["invoke", "ainvoke"])
def test_it_saves_recalls_and_forgets(monkeypatch, wait, kinds):
    monkeypatch.setattr(memory_kit, "Memory", Memory)
    user = User(InMemoryStore(index=INDEX), wait, kinds=kinds)
    fact = user.tell("I keep bees.", thread="t")
    assert "I keep bees." in user.prompt()
    user.say("Drop that", call("forget", id=fact.id))
    assert "bees" not in user.prompt(thread="t") + user.stored()
