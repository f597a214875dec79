"""Running the Python that a page of the docs shows."""

import re

from langchain.agents import create_agent

from agent import graph
from agent.context import Context
from agent.prompts import SYSTEM
from agent.state import State
from tests.support.graphs import attach
from tests.support.server import ROOT


def run_page(name, **names):
    """The names that the page's code blocks define."""
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    names |= {"State": State, "Context": Context, "__name__": __name__}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return names


def assistant_with(store, saver=None, *, tools=(), middleware=(), state=State, prompt=SYSTEM):
    """The assistant, as it would be after a reader's edits to agent/graph.py."""
    agent = create_agent(
        graph.OfflineModel(),
        tools,
        system_prompt=prompt,
        middleware=[*graph.middleware[:-2], *middleware, *graph.middleware[-2:]],
        state_schema=state,
        context_schema=Context,
    )
    return attach(agent, store, saver)
