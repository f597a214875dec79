"""A newcomer's first click, with no key and the real embedder and reranker."""

import pytest
from playwright.sync_api import expect

from hafiz.samples import HANDBOOK
from tests.support.clients import run
from tests.support.server import Server

pytestmark = [pytest.mark.slow, pytest.mark.needs("agent/rag", "agent/offline")]


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    documents = [{"source": f.name, "text": f.read_text("utf-8")} for f in HANDBOOK.glob("*.md")]
    with Server(tmp_path_factory.mktemp("keyless")) as server:
        run(server, None, "ingest", documents=documents)
        yield server


@pytest.mark.parametrize(("language", "count"), [("en", 4), ("ar", 3), ("fa", 3)])
def test_every_suggestion_is_answered_from_its_own_section(visit, keyless, language, count):
    page = visit(keyless, query=f"?lang={language}")
    suggestions = page.locator(".suggestion")
    for number in range(count):
        expect(suggestions).to_have_count(count)
        question = suggestions.nth(number).text_content()
        suggestions.nth(number).click()
        heading = page.locator(".reply .source").first.locator(".where").text_content()
        assert heading in question
        page.evaluate("location.hash = '#/'")
