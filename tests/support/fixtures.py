"""The fixtures that any test may use."""

import sys

import pytest
from hypothesis import settings as hypothesis

from agent import models
from hafiz.providers.connect import connect
from store_config import embeddings
from store_config.encoders import Encoder
from store_config.settings import settings
from tests.support import encoded_once, stand_in
from tests.support.examples import examples
from tests.support.features import has
from tests.support.graphs import Hafiz, new_store
from tests.support.openai_mock import OpenAIMock

hypothesis.register_profile(
    "seeded", max_examples=examples(100), derandomize=True, deadline=None, database=None
)
hypothesis.load_profile("seeded")


def needed(item):
    """The features that a test's `needs` marks name."""
    return [feature for mark in item.iter_markers("needs") for feature in mark.args]


def pytest_collection_modifyitems(items):
    for item in items:
        if gone := [feature for feature in needed(item) if not has(feature)]:
            item.add_marker(pytest.mark.skip(reason=f"{gone[0]} was deleted"))


@pytest.fixture(autouse=True)
def default_model(request, monkeypatch):
    """With no model configured, the stand-in answers. Tests of agent/offline get that instead."""
    own_folder = request.path.parent.name == "offline" and has("agent/offline")
    if not (own_folder or "agent/offline" in needed(request.node)):
        monkeypatch.setattr(models, "_default_rules", stand_in.in_process)


@pytest.fixture(autouse=True)
def encode_each_text_once(request, monkeypatch):
    if request.path.name != "test_encoders.py":  # which tests the encoders themselves
        monkeypatch.setattr(Encoder, "_run", encoded_once.run)


@pytest.fixture
def configure(monkeypatch):
    """Act as if restarted with other settings, as in `configure(HAFIZ_RERANKER="off")`."""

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
