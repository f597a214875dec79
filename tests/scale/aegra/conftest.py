import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from uuid import uuid4

import pytest

from deploy.services import databases
from tests.scale.aegra.cluster import Gate, Process, settings
from tests.support.openai_mock import OpenAIMock


@pytest.fixture(scope="session")
def services():
    # Not under pytest's own folder, which the user `nobody` may not enter.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        with databases(Path(name)) as urls:
            yield urls


@pytest.fixture(scope="session")
def mock():
    with OpenAIMock() as server:
        yield server


@pytest.fixture
def gate(mock, monkeypatch):
    monkeypatch.setattr(mock, "reply", held := Gate())
    yield held
    held.open()


@pytest.fixture(scope="session")
def pair(services, mock, tmp_path_factory):
    env = settings(services, mock)
    with (
        Process(tmp_path_factory.mktemp("first"), env) as first,
        Process(tmp_path_factory.mktemp("second"), env) as second,
    ):
        yield first, second


@pytest.fixture
async def join(pair):
    """Make a new user, whose id needs escaping, and connect them to each process."""
    async with AsyncExitStack() as stack:

        async def join(admin=False):
            name = f"{uuid4().hex[:8]}.سارة@example.org"
            return [await stack.enter_async_context(each.connect(name, admin)) for each in pair]

        yield join
