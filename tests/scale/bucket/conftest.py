import os
from uuid import uuid4

import pytest

from store_config.bucket import BucketSaver
from tests.scale.bucket.seaweed import open_store, seaweed

# Whatever the developer has configured, tests reach no bucket but their own.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]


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
