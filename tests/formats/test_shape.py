"""Stored threads depend on state keys and node names, so a change to them must be deliberate.

To record the present shape: uv run python -m tests.formats.test_shape
"""

import json
from pathlib import Path

import pytest

from agent.graph import graph as assistant
from agent.migrations import ASSISTANT_STATE
from agent.rag.graph import graph as rag
from agent.rag.state import RAG_STATE

SNAPSHOT = Path(__file__).with_name("shapes.json")
GRAPHS = {"assistant": (assistant, ASSISTANT_STATE), "rag": (rag, RAG_STATE)}
ADVICE = """
Stored threads would lose a renamed key in silence, and one paused at a renamed node would resume
into nothing. Keep old names, append a migration for the change (docs/migrations.md), then record
the new version: uv run python -m tests.formats.test_shape"""


def shape(graph):
    return {"keys": sorted(graph.builder.channels), "nodes": sorted(graph.builder.nodes)}


def check(graph, data_format, recorded):
    assert len(recorded) == data_format.version, f"This version is not recorded. {ADVICE}"
    assert shape(graph) == recorded[-1], f"The shape changed with no migration. {ADVICE}"


@pytest.mark.parametrize("name", GRAPHS)
def test_keys_and_nodes_change_only_with_a_migration(name):
    check(*GRAPHS[name], json.loads(SNAPSHOT.read_bytes())[name])


@pytest.mark.parametrize("part", ["keys", "nodes"])
def test_the_check_says_what_to_do(part):
    recorded = [shape(assistant) | {part: ["renamed"]}] * ASSISTANT_STATE.version
    with pytest.raises(AssertionError, match="append a migration"):
        check(assistant, ASSISTANT_STATE, recorded)


if __name__ == "__main__":
    shapes = json.loads(SNAPSHOT.read_bytes())
    for name, (graph, data_format) in GRAPHS.items():
        recorded = shapes.setdefault(name, [])  # append-only: a past version is never rewritten
        recorded += [shape(graph)] * (data_format.version - len(recorded))
    SNAPSHOT.write_text(json.dumps(shapes, indent=2) + "\n")
