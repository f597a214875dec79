"""Two servers that the clients' tests share, each started on first use.

Each test acts as a new user, so none sees another's data.
"""

import uuid

import pytest

from tests.support.clients import LEAVE, PausingMock, Scripted, pausing_project, run
from tests.support.features import has
from tests.support.langsmith_mock import LangSmithMock
from tests.support.oidc_mock import IdentityProvider
from tests.support.sdk import LIGHT, SECRET
from tests.support.server import Server

NO_REFLECTION = {"HAFIZ_REFLECT_AFTER_SECONDS": "0"}


@pytest.fixture(scope="session")
def mock():
    with PausingMock(Scripted()) as mock:
        yield mock
    assert mock.rejected == []


@pytest.fixture(scope="session")
def provider():
    with IdentityProvider() as provider:
        yield provider


@pytest.fixture(scope="session")
def langsmith():
    with LangSmithMock() as langsmith:
        yield langsmith


@pytest.fixture(scope="session")
def server(tmp_path_factory, mock, provider, langsmith):
    """`hafiz serve` as a company runs it: tokens, OpenID Connect, tracing, and a document."""
    env = LIGHT | NO_REFLECTION | mock.env | provider.env | langsmith.env
    env |= {"HAFIZ_AUTH_SECRET": SECRET, "LANGSMITH_TRACING": "true"}
    with Server(tmp_path_factory.mktemp("server"), env=env) as server:
        if has("agent/rag"):
            run(server, provider.token("root", "admin"), "ingest", documents=[LEAVE])
        yield server


@pytest.fixture(scope="session")
def open_server(tmp_path_factory, mock):
    """`langgraph dev` without authentication, on a project whose tools pause."""
    with pausing_project(
        tmp_path_factory.mktemp("project"), LIGHT | NO_REFLECTION | mock.env
    ) as server:
        yield server


@pytest.fixture
def user():
    return f"{uuid.uuid4().hex[:8]}.سارة@example.org"


@pytest.fixture
def key(user, provider):
    return provider.token(user)


@pytest.fixture
def admin_key(provider):
    return provider.token("root", "admin")


@pytest.fixture(autouse=True)
def no_script_left(request):
    """What a failed test had queued must not answer the next one."""
    mock = request.getfixturevalue("mock") if "mock" in request.fixturenames else None
    yield
    if mock:
        mock._script.clear()
