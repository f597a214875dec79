from uuid import uuid4

import pytest

from store_config.bucket import BucketSaver
from tests.scale.bucket.seaweed import open_store, seaweed


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as url:
        yield url


@pytest.fixture
def prefix():
    return uuid4().hex


@pytest.fixture
def store(endpoint, prefix):
    return open_store(endpoint, prefix)


@pytest.fixture
def saver(store):
    return BucketSaver(store)
