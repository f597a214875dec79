import pytest

from tests.rag.support import HANDBOOK, Library


@pytest.fixture
def empty(store):
    return Library(store)


@pytest.fixture
async def library(empty):
    await empty.add(HANDBOOK)
    return empty
