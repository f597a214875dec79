"""Reading code and tables out of the docs, so that tests can run exactly what a reader would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from langchain.agents import create_agent

from agent import graph
from agent.context import Context
from agent.models import OfflineModel
from agent.prompts import SYSTEM
from agent.state import State
from tests.support.graphs import attach
from tests.support.server import ROOT


def sections(page):
    """The text under each second-level heading of a page in docs/."""
    parts = re.split(r"(?m)^## (.*)\n", (ROOT / "docs" / page).read_text(encoding="utf-8"))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def blocks(page, language, heading):
    """The code blocks in this language under a heading."""
    return re.findall(rf"```{language}\n(.*?)```", sections(page)[heading], re.DOTALL)


def recipe(page, *headings):
    """The names that the Python under these headings defines, when it is run by itself."""
    names = {"__name__": __name__}
    for heading in headings:
        exec("\n".join(blocks(page, "python", heading)), names)
    return names


class Removal(NamedTuple):
    name: str
    paths: list[str]
    lines: list[tuple[str, str]]
    """Pairs of a word and a file. Each line of the file that has the word is deleted."""


def removals():
    """The rows of the table of features that can be removed."""
    table = sections("extending.md")["Removing a feature"].strip().split("\n\n")[0]
    rows = [[cell.strip() for cell in row.split("|")[1:4]] for row in table.splitlines()[2:]]
    return [
        Removal(name, re.findall("`(.*?)`", paths), re.findall("`(.*?)` in `(.*?)`", lines))
        for name, paths, lines in rows
    ]


def assistant_with(store, saver=None, *, tools=(), middleware=(), state=State, prompt=SYSTEM):
    """The assistant, as it would be after a reader's edits to agent/graph.py."""
    # agent/graph.py may have these already, if the project's owner followed the same recipes.
    added = {"HumanInTheLoopMiddleware", *(each.name for each in middleware)}
    others = [each for each in graph.middleware if each.name not in added]
    at = [each.name for each in others].index("ChooseModel")
    agent = create_agent(
        OfflineModel(),
        tools,
        system_prompt=prompt,
        middleware=[*others[:at], *middleware, *others[at:]],
        state_schema=state,
        context_schema=Context,
    )
    return attach(agent, store, saver)


def copy_project(folder):
    def ignored(parent, names):  # caches, environments, secrets and data
        hidden = [name for name in names if name.startswith((".", "__pycache__"))]
        return set(hidden) - {".env.example", ".ci", ".gitignore", ".dockerignore"}

    return shutil.copytree(ROOT, folder / "project", ignore=ignored)


def run_in(project, *commands):
    """Run shell commands on a copy of the project, with this environment's tools."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    path = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
    env |= {"PYTHONPATH": str(project), "PATH": path}
    for command in commands:
        done = subprocess.run(
            command, shell=True, cwd=project, env=env, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, f"{command}\n{done.stdout[-6000:]}{done.stderr[-3000:]}"
