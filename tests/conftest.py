import gc
import os
import sys

import pytest
from hypothesis import settings as hypothesis

from agent import models
from hafiz.providers.connect import connect
from store_config import embeddings
from store_config.settings import settings
from tests.support import stand_in
from tests.support.features import has
from tests.support.graphs import Hafiz, new_store
from tests.support.openai_mock import OpenAIMock

pytest_plugins = ["tests.support.shared_servers"]

# Whatever the developer has configured, tests reach no real model and send no traces.
PROVIDERS = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")
for name in list(os.environ):
    if name.startswith(("HAFIZ_", "LANGSMITH_", "LANGCHAIN_", *PROVIDERS)):
        del os.environ[name]
os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
}

hypothesis.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis.load_profile("quick")


def pytest_xdist_auto_num_workers(config):
    """A worker for each core, up to four, as each loads the encoders. A chosen few tests get none,
    nor do the slow ones, which share servers.
    """
    chosen = config.args_source is pytest.Config.ArgsSource.ARGS or config.option.keyword
    if chosen or not config.option.markexpr.startswith("not slow"):
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores, 4) if cores > 1 else 0


def needed(item):
    return [feature for mark in item.iter_markers("needs") for feature in mark.args]


def pytest_collection_modifyitems(items):
    for item in items:
        if gone := [feature for feature in needed(item) if not has(feature)]:
            item.add_marker(pytest.mark.skip(reason=f"{gone[0]} was deleted"))
    gc.freeze()  # Or each full collection, and the last at exit, walks all that was imported.


@pytest.fixture(autouse=True)
def default_model(request, monkeypatch):
    """In process, the stand-in answers in place of agent/offline, unless a test needs that."""
    own_folder = request.path.parent.name == "offline" and has("agent/offline")
    if not (own_folder or "agent/offline" in needed(request.node)):
        monkeypatch.setattr(models, "_default_rules", stand_in.in_process)


@pytest.fixture
def configure(monkeypatch):
    """Stand for a restart with other settings, as in `configure(HAFIZ_RERANKER="off")`."""

    def apply(**env):
        for name, value in env.items():
            monkeypatch.setenv(name, str(value))
        for cached in (settings, connect, embeddings._backend):
            cached.cache_clear()
        if index := sys.modules.get("agent.rag.index"):
            index._indexes.clear()

    yield apply
    apply()


@pytest.fixture
def openai(configure):
    """The strict mock, configured as the chat model. A request that it rejects fails the test."""
    with OpenAIMock() as mock:
        configure(**mock.env)
        yield mock
    assert mock.rejected == []


@pytest.fixture(scope="session")
def stand_in_env():
    """The settings with which a server talks to the stand-in model, behind the strict mock."""
    with OpenAIMock(stand_in.over_http) as mock:
        yield mock.env | {"HAFIZ_REFLECT_AFTER_SECONDS": "0"}
    assert mock.rejected == []


@pytest.fixture
def store():
    return new_store()


@pytest.fixture
def hafiz(store):
    return Hafiz(store)
