"""The doors' tests share two servers and one browser. Each test is a new user."""

import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.doors.provider import Provider
from tests.doors.support import LEAVE, PausingMock, Scripted, pausing_project, run
from tests.server.support import LIGHT, SECRET
from tests.support.langsmith_mock import LangSmithMock
from tests.support.server import Server

QUIET = {"HAFIZ_REFLECT_AFTER_SECONDS": "0"}


@pytest.fixture(scope="package")
def mock():
    with PausingMock(Scripted()) as mock:
        yield mock
    assert mock.rejected == []


@pytest.fixture(scope="package")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="package")
def langsmith():
    with LangSmithMock() as langsmith:
        yield langsmith


@pytest.fixture(scope="package")
def server(tmp_path_factory, mock, provider, langsmith):
    """`hafiz serve` as a company runs it: tokens, OpenID Connect, tracing, and a document."""
    env = LIGHT | QUIET | mock.env | provider.env | langsmith.env
    env |= {"HAFIZ_AUTH_SECRET": SECRET, "LANGSMITH_TRACING": "true"}
    with Server(tmp_path_factory.mktemp("server"), env=env) as server:
        run(server, provider.token("root", "admin"), "ingest", documents=[LEAVE])
        yield server


@pytest.fixture(scope="package")
def open_server(tmp_path_factory, mock):
    with pausing_project(tmp_path_factory.mktemp("project"), LIGHT | QUIET | mock.env) as server:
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


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright's event loop would be in the way of async tests."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on PATH: apt-get install chromium"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, provider):
    """Open the page in a new window. A script's error, a breach of the content security policy or
    a request to another host fails the test.
    """
    faults, contexts = [], []

    def visit(server, key=None, query="", **options):
        def requested(request):
            if not request.url.startswith((server.url, provider.url, "blob:")):
                faults.append(request.url)

        contexts.append(browser.new_context(**{"locale": "en-GB"} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("request", requested)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))
        page.goto(f"{server.url}/chat{query}")
        if key:
            if "HAFIZ_OIDC_CLIENT_ID" in server.env:
                page.locator("summary").click()
            page.locator("#token").fill(f" Bearer {key}\u200f")
            page.keyboard.press("Enter")
            page.locator(".shell").wait_for()
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(autouse=True)
def no_script_left(mock):
    """What a failed test had queued must not answer the next one."""
    yield
    mock._script.clear()
