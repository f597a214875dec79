import pytest

from agent.rag.settings import rag_settings
from tests.rag.support import HANDBOOK, Library


@pytest.fixture
def configure(configure):
    """The shared fixture, which here also applies the settings for documents."""

    def apply(**env):
        configure(**env)
        rag_settings.cache_clear()

    yield apply
    rag_settings.cache_clear()


@pytest.fixture
def empty(store):
    return Library(store)


@pytest.fixture
async def library(empty):
    await empty.add(HANDBOOK)
    return empty
