import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.sdk import LIGHT, SECRET
from tests.support.shared_servers import NO_REFLECTION
from tests.web.support import sign_in, staffed_project


@pytest.fixture(scope="session")
def strict_server(tmp_path_factory, mock, provider):
    """It requires reviews and approvals, closes a collection, and has little patience or room."""
    env = LIGHT | NO_REFLECTION | mock.env | provider.env | {"HAFIZ_AUTH_SECRET": SECRET}
    env |= {
        "HAFIZ_REQUIRE_REVIEW": "all",
        "HAFIZ_COLLECTION_READERS": '{"hr": ["role:hr"], "board": []}',
        "HAFIZ_MODEL_TIMEOUT": "5",
        "HAFIZ_MODEL_RETRIES": "0",
        "HAFIZ_MAX_MEMORY_CHARS": "50000",
    }
    with staffed_project(tmp_path_factory.mktemp("strict"), env) as server:
        yield server


@pytest.fixture
def page(visit, server, key):
    return visit(server, key, timezone_id="Asia/Tehran")


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright's event loop would be in the way of async tests."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on PATH: apt-get install chromium"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, provider):
    """Open the page in a new window. A script's error, a breach of the content security policy or
    a request to another host fails the test.
    """
    faults, contexts = [], []

    def visit(server, key=None, query="", beside=None, **options):
        """With `beside`, it is another tab of that page's window."""

        def requested(request):
            if not request.url.startswith((server.url, provider.url, "blob:")):
                faults.append(request.url)

        if not beside:
            contexts.append(browser.new_context(**{"locale": "en-GB"} | options))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(30_000)
        page.on("request", requested)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))
        page.goto(f"{server.url}/chat{query}")
        if key:
            sign_in(page, key)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
