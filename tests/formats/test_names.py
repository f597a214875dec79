"""Every public name of release 0.1.0 is still there, and takes the arguments that it did."""

import inspect
import os
import subprocess
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelCallLimitMiddleware,
    ToolErrorMiddleware,
    wrap_model_call,
)

from compat.aliases import TOOK_A_SHELF
from tests.support.graphs import attach, on

LINES = (Path(__file__).with_name("released") / "0.1.0-names.txt").read_text().splitlines()
ON_A_SERVER = [line for line in LINES if line.startswith("store_config.local")]


def check(line):
    module, *entries = line.split()
    found = import_module(module)
    for entry in entries:
        name, _, arguments = entry.rstrip(")").partition("(")
        value = reduce(getattr, name.split("."), found)
        if arguments:
            old, new = arguments.split(","), inspect.signature(value).parameters
            if old[0] == "shelf":
                assert value.__module__ in TOOK_A_SHELF
                old[0] = "memory"
            positional = [n for n, p in new.items() if p.kind is not p.KEYWORD_ONLY and n in old]
            assert set(old) <= set(new), entry
            assert positional == list(new)[: len(positional)] == old[: len(positional)], entry
            added = [p for n, p in new.items() if n not in old and not str(p).startswith("*")]
            assert all(p.default is not p.empty for p in added), entry


@pytest.mark.parametrize(
    "line", [line for line in LINES if line not in ON_A_SERVER], ids=lambda line: line.split()[0]
)
def test_a_module_has_its_names(line):
    check(line)


@pytest.mark.slow
def test_so_do_the_modules_that_change_the_server_as_they_load(tmp_path):
    code = "from tests.formats.test_names import *\nfor line in ON_A_SERVER: check(line)"
    env = {"REDIS_URI": "none", "DATABASE_URI": ":memory:", "LANGGRAPH_RUNTIME_EDITION": "inmem"}
    env |= os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, check=True)


async def test_a_program_written_for_that_release_runs(store):
    from agent.memory.shelf import Shelf, now
    from agent.middleware.summary import Summarise
    from agent.middleware.tool_calls import describe_error
    from agent.rag.tool import Documents

    from agent import offline
    from agent.context import Context
    from agent.memory import semantic
    from agent.memory.middleware import Memory
    from agent.middleware.guard import Guard
    from agent.middleware.model import ChooseModel
    from agent.models.offline import OfflineModel

    shelf, source = Shelf(store, "default"), {"thread": None, "message": None, "quote": "tea"}
    await semantic.remember(shelf=shelf, text="I like tea", source=source, at=now())
    assert len(shelf.mirror("semantic").records) == 1
    middleware = [
        *(Guard(), Summarise(), ModelCallLimitMiddleware(run_limit=8), Documents(), Memory()),
        *(ChooseModel(offline=offline.reply), ToolErrorMiddleware(describe_error)),
    ]
    model = OfflineModel(rules=offline.reply)
    graph = attach(create_agent(model, middleware=middleware, context_schema=Context), store)
    state = await graph.ainvoke({"messages": ["What do I like?"]}, on("a"))
    assert "I like tea" in state["messages"][-1].text


def test_its_fixed_replies_are_all_there():
    from agent.rag.replies import reply

    assert reply("quote", "Why?", "Because.") == "The documents say: Because."
    assert reply("documents", "Why?").startswith("I don't know")


async def test_its_recipe_for_adding_to_the_system_prompt_works(store, openai):
    from agent import graph
    from agent.prompts import with_section

    @wrap_model_call
    async def goals(request, handler):
        return await handler(with_section(request, "## Goals"))

    middleware = [*graph.middleware, goals]
    agent = create_agent(graph.OfflineModel(), middleware=middleware, context_schema=graph.Context)
    await attach(agent, store).ainvoke({"messages": ["Hello"]}, on("a"))
    assert openai.requests[0]["messages"][0]["content"].endswith("## Goals")
