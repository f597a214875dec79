"""Failures, of the provider too, in the user's language and terms."""

import base64
import json
import re
import threading

import pytest
from playwright.sync_api import expect

from hafiz.providers.endings import NOTICES
from tests.support.clients import PAUSE, say, send
from tests.support.openai_mock import Ending, Error
from tests.support.server import ROOT
from tests.web.support import attach, box, choose_files, returns

pytestmark = pytest.mark.slow

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def sentence(language, key):
    strings = (ROOT / f"hafiz/web/static/locales/{language}.json").read_text("utf-8")
    return json.loads(strings)[f"error.{key}"]


def tells(page, language, key, detail):
    expect(page.locator(".problem p").first).to_contain_text(sentence(language, key))
    expect(page.locator(".problem details p")).to_contain_text(detail)
    expect(page.locator(".problem details p")).to_be_hidden()


@pytest.mark.parametrize(
    ("status", "language", "code", "detail"),
    [
        (401, "ar", "ModelNotSetUp", "API key"),
        (429, "fa", "ModelBusy", "429"),
        (500, "en", "ModelFailure", "500"),
    ],
)
def test_a_providers_error_is_explained_in_any_tab(
    visit, server, key, mock, status, language, code, detail
):
    page = visit(server, key, f"?lang={language}")
    mock.script(*[Error(status)] * 3)
    send(page, "Hello")
    tells(page, language, code, detail)
    mock._script.clear()
    page = visit(server, key, page.url.partition("/chat")[2])
    tells(page, language, code, detail)
    page.locator(".unanswered button").click()
    expect(page.locator(".markdown")).to_have_text("Re: Hello")
    expect(page.locator(".problem")).to_have_count(0)


@pytest.mark.needs("agent/rag")
def test_a_provider_that_hangs_is_given_up_on(visit, strict_server, key, mock):
    page, over = visit(strict_server, key, "?lang=fa"), threading.Event()
    mock.script(lambda request: over.wait(60) and "Too late")
    send(page, "Hello")
    tells(page, "fa", "ModelTimedOut", "timed out")
    over.set()
    send(page, f"say: Half {PAUSE} of it")
    expect(page.locator(".turn .markdown")).to_contain_text("Half")
    mock.go_on()


def test_a_banner_goes_with_its_cause(page):
    say(page, "first")
    problem, ask = page.locator(".problem"), re.compile(r"/ask\?")
    for mend in (page.reload, lambda: returns(page)):
        page.route(ask, lambda route: route.abort(), times=1)
        send(page, "second")
        expect(problem).to_contain_text("cannot be reached")
        mend()
        expect(page.locator(".turn")).to_have_count(1)
        expect(problem).to_have_count(0)
    send(page, "x" * 20_001)
    expect(problem).to_contain_text("20,000")
    box(page).fill("shorter")
    expect(problem).to_have_count(0)


def test_every_refused_file_is_named_until_the_next_try(page):
    choose_files(page, {"a.txt": b"", "b.txt": b""})
    expect(page.locator(".toast")).to_contain_text(["a.txt", "b.txt"])
    attach(page, "c.txt", b"Hello")
    expect(page.locator(".toast")).to_have_count(0)


def test_a_limit_that_the_server_names_is_shown(page):
    for status, detail, shown in [
        (400, "comment: String should have at most 2000 characters.", "2000"),
        (400, "Memory is full: a user's holds up to 5,000,000 characters.", "5,000,000"),
        (413, "You have reached the limit of 1,000 threads (HAFIZ_MAX_THREADS)", "1,000"),
        (413, "You have sent 200 MB today (HAFIZ_MAX_MB_PER_DAY)", "200"),
        (400, "No more than 7 wishes.", "7 wishes"),
    ]:
        answer = {"status": status, "json": {"detail": detail}}
        page.route(re.compile(r"/ask\?"), lambda route, _, a=answer: route.fulfill(**a), times=1)
        send(page, "Hello")
        expect(page.locator(".problem p:visible", has_text=shown)).to_be_visible()


def test_a_notice_is_in_the_language_of_the_interface_until_a_sentence_is_said(
    visit, server, key, mock
):
    page = visit(server, key, "?lang=ar")
    mock.script(Ending("length"))
    expect(say(page, "لماذا؟")).to_contain_text(NOTICES["length"]["ar"])


def test_an_image_reaches_the_model(page, mock):
    image = {"name": "dot.png", "mimeType": "image/png", "buffer": base64.b64decode(PIXEL)}
    page.locator("input[type=file]").set_input_files(image)
    mock.script("A dot.")
    expect(say(page, "What is this?")).to_have_text("A dot.")
    assert f"data:image/png;base64,{PIXEL}" in json.dumps(mock.requests[-1]["messages"][-1])
    expect(page.locator(".turn .chip")).to_have_text("dot.png")


@pytest.mark.needs("hafiz/readers")
def test_what_is_wrong_with_a_message_is_said_in_arabic(visit, server, key):
    page = visit(server, key, "?lang=ar")
    choose_files(page, {"فارغ.txt": b""})
    expect(page.locator(".toast")).to_contain_text(sentence("ar", "emptyFile"))
    for name, data, problem in [
        ("قديم.txt", "مرحبا".encode("cp1256"), "misencodedFile"),
        ("تالف.pdf", b"%PDF-1.7 \x00\xff", "damagedFile"),
        ("program.exe", b"MZ", "unknownFile"),
    ]:
        attach(page, name, data)
        send(page, "اقرأ")
        tells(page, "ar", problem, name)
        page.locator(".box .chip button").click()

    send(page, "x" * 20_001)
    expect(page.locator(".problem p").first).to_contain_text("اختصرها")
    expect(box(page)).to_have_value("x" * 20_001)
