"""What a user typed is never lost, and never shown to the next user."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.clients import PAUSE, api, eventually, memories, press, say, send, threads, tools
from tests.support.openai_mock import Ending, Error, text_of
from tests.web.support import attach, box, expire, hold, new_conversation, returns, sign_in

pytestmark = pytest.mark.slow

ASK = re.compile(r"/ask\?")


def address(page):
    return "#" + page.url.partition("#")[2]


def holds(page, text, *files):
    expect(box(page)).to_have_value(text)
    expect(page.locator(".box .chip")).to_have_text(list(files))


def test_a_stale_tab_removes_nothing_and_catches_up(visit, page, server, key):
    say(page, "first")
    other = visit(server, key, address(page), beside=page)
    expect(other.locator(".turn")).to_have_count(1)
    said = ["first", "remember: I keep bees", "third"]
    for text in said[1:]:
        say(page, text)
    press(other, "Regenerate")
    expect(other.locator(".problem")).to_contain_text("had changed elsewhere")
    expect(other.locator(".bubble")).to_have_text(said)
    assert threads(server, key) == [said]
    assert memories(server, key, "semantic") == ["I keep bees"]

    say(page, "fourth")
    send(other, "too late")
    holds(other, "too late")
    expect(other.locator(".turn")).to_have_count(4)
    say(page, "fifth")
    returns(other)
    expect(other.locator(".turn")).to_have_count(5)
    expect(other.locator(".problem")).to_have_count(0)


def test_a_deleted_conversation_is_not_brought_back(page, server, key):
    say(page, "first")
    api(server, key, "DELETE", f"/threads/{page.url[-36:]}").raise_for_status()
    send(page, "second")
    expect(page.locator(".problem")).to_contain_text("was deleted")
    expect(page.locator(".welcome")).to_be_visible()
    holds(page, "second")
    assert threads(server, key) == []


@pytest.mark.needs("hafiz/readers")
def test_a_draft_survives_whatever_interrupts_it(page, provider, user, key, mock):
    say(page, "first")
    box(page).fill("Read this")
    attach(page, "رمز.txt", b"The door code is 4827. " + b" " * 6_000_000)
    page.get_by_role("link", name="New conversation").click()
    holds(page, "")
    box(page).fill("Another")
    page.get_by_role("link", name="first").click()
    holds(page, "Read this", "رمز.txt")

    held = hold(page, ASK)
    page.keyboard.press("Enter")
    eventually(lambda: page.wait_for_timeout(1) or held)
    page.reload()
    holds(page, "Read this", "رمز.txt")
    expect(page.locator(".turn")).to_have_count(1)
    expect(page.locator(".problem")).to_have_count(0)

    expire(page, provider, user)
    press(page, "Send")
    expect(page.locator(".gate")).to_contain_text("sign-in has expired")
    sign_in(page, key)
    holds(page, "Read this", "رمز.txt")

    press(page, "Send")
    expect(page.locator(".turn .markdown")).to_have_count(2)
    assert "4827" in text_of(mock.requests[-1])
    holds(page, "")
    page.get_by_role("link", name="New conversation").click()
    holds(page, "Another")


def test_a_message_on_its_way_arrives_though_the_user_looks_elsewhere(page, server, key):
    held = hold(page, ASK)
    send(page, "slow")
    box(page).fill("next")
    page.get_by_role("link", name="What Hafiz remembers").click()
    eventually(lambda: page.wait_for_timeout(1) or held)[0].continue_()
    page.locator(".threads").get_by_role("link", name="slow").click()
    expect(page.locator(".turn .markdown")).to_have_text("Re: slow")
    holds(page, "next")


@pytest.mark.needs("hafiz/readers")
def test_a_refused_first_message_comes_back_and_leaves_no_conversation(page, server, key):
    attach(page, "broken.pdf", b"%PDF-1.7 \x00\xff\xfe")
    send(page, "Read this")
    for _ in range(2):
        expect(page.locator(".problem p").first).to_contain_text(re.compile("broken.pdf.*damaged"))
        holds(page, "Read this", "broken.pdf")
        page.reload()
    assert threads(server, key) == []


def test_an_open_edit_and_a_comment_survive_a_turn_and_a_reload(page, server, key):
    press(say(page, "first"), "Bad answer")
    comment = page.get_by_label("Comment", exact=True)
    comment.fill("Too short")
    press(page, "Edit message")
    edit = page.get_by_role("textbox", name="Edit message")
    edit.fill("first, but better")
    say(page, "second")
    page.reload()
    expect(comment).to_have_value("Too short")
    expect(edit).to_have_value("first, but better")

    page.route(ASK, lambda route: route.abort(), times=1)
    edit.press("Enter")
    press(page.get_by_role("dialog"), "Ask again")
    expect(page.locator(".problem")).to_contain_text("cannot be reached")
    expect(edit).to_have_value("first, but better")
    assert threads(server, key) == [["first", "second"]]


@pytest.mark.parametrize("ending", ["stop", "error", "cut"])
def test_a_reply_is_kept_until_a_new_one_is_whole(page, server, key, mock, ending):
    say(page, "first")
    broken = {"stop": f"Half {PAUSE} of it", "error": Error(400), "cut": Ending("length", "Half")}
    mock.script(broken[ending])
    press(page, "Regenerate")
    if ending == "stop":
        expect(page.locator(".markdown")).to_contain_text("Half")
        press(page, "Stop")
    expect(page.locator(".problem")).to_be_visible()
    expect(page.locator(".markdown")).to_have_text("Re: first")
    if ending == "stop":
        mock.go_on()
    page.reload()
    expect(page.locator(".markdown")).to_have_text("Re: first")
    expect(page.locator(".problem")).to_have_count(0)
    say(page, "second")
    state = api(server, key, "GET", f"/threads/{page.url[-36:]}/state").json()
    said = [message["content"] for message in state["values"]["messages"]]
    assert said == ["first", "Re: first", "second", "Re: second"]


def test_a_refused_try_again_keeps_the_stopped_text(page, mock):
    send(page, f"say: Half {PAUSE} of it")
    expect(page.locator(".markdown")).to_contain_text("Half")
    press(page, "Stop")
    expect(page.locator(".unanswered")).to_be_visible()
    mock.go_on()
    page.route(ASK, lambda route: route.fulfill(status=409, json={"code": "stale"}), times=1)
    press(page, "Try again")
    expect(page.locator(".problem")).to_contain_text("nothing was sent or removed")
    expect(page.locator(".markdown")).to_contain_text("Half")


def test_a_call_that_was_made_stays_in_sight_through_an_edit(visit, open_server, user):
    page = visit(open_server, query=f"?user={user}")
    send(page, tools(["pay", {"amount": 9}]))
    press(page, "Approve")
    for text in ("Never mind", "Something else"):
        press(page, "Edit message")
        page.get_by_role("textbox", name="Edit message").fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Regenerate")).to_be_visible()
        expect(page.locator(".markdown")).to_have_text(f"Re: {text}")
        expect(page.locator(".call summary")).to_contain_text([re.compile("carried out", re.I)])


def test_a_file_is_attached_wherever_it_is_dropped(page):
    dropped = page.evaluate_handle("new DataTransfer()")
    dropped.evaluate("dropped => dropped.items.add(new File(['Hello'], 'a.md'))")
    for target in (".welcome", ".box"):
        page.locator(target).dispatch_event("drop", {"dataTransfer": dropped})
    holds(page, "", "a.md", "a.md")


def test_signing_out_reaches_every_tab_and_no_title_held_the_users_words(visit, page, server, key):
    other, away = (visit(server, key, beside=page) for _ in range(2))
    box(other).fill("secret elsewhere")
    away.goto(f"{server.url}/ok")
    say(page, "secret question")
    page.reload()
    expect(page.locator(".turn")).to_have_count(1)
    assert page.title() == "Hafiz"
    press(page, "Sign out")
    away.go_back()
    for tab in (page, other, away):
        expect(tab.locator(".gate")).to_be_visible()
        assert "secret" not in traces(tab)
    sign_in(other, key)
    other.reload()
    expect(other.locator(".shell")).to_be_visible()


def traces(page):
    """All that the tab still holds: its elements, fields, storage and files."""
    return page.evaluate(
        """async () => {
          const done = (asked) => new Promise((go) => (asked.onsuccess = () => go(asked.result)));
          const database = await done(indexedDB.open("hafiz"));
          const files = await done(database.transaction("files").objectStore("files").getAll());
          const fields = [...document.querySelectorAll("textarea")].map((each) => each.value);
          const text = document.documentElement.textContent;
          return JSON.stringify([text, fields, files.map(atob), sessionStorage, localStorage]);
        }"""
    )


def leave_traces(page):
    say(page, "remember: secret fact")
    expect(page.locator("#announcer")).not_to_be_empty()
    new_conversation(page)
    box(page).fill("secret draft")
    attach(page, "notes.txt", b"secret file")
    page.get_by_role("link", name="What Hafiz remembers").click()
    assert {"secret draft", "secret file"} <= set(re.findall(r"secret \w+", traces(page)))


def test_the_next_user_finds_nothing_of_the_last(page, provider, user):
    leave_traces(page)
    press(page, "History")
    expect(page.get_by_role("dialog")).to_contain_text("secret fact")
    expire(page, provider, user)
    returns(page)
    expect(page.locator(".gate")).to_be_visible()
    assert "secret" not in page.locator("html").text_content()
    sign_in(page, provider.token(f"other-{user}"))
    holds(page, "")
    assert "secret" not in traces(page)


def test_erasing_leaves_nothing_in_any_tab(visit, page, server, key):
    other = visit(server, key, beside=page)
    box(other).fill("secret elsewhere")
    leave_traces(page)
    press(page, "Erase everything")
    with page.expect_event("load"):
        press(page.get_by_role("dialog"), "Erase everything")
    expect(page.get_by_text("Nothing yet")).to_be_visible()
    holds(other, "")
    assert "secret" not in traces(page) + traces(other)


def test_a_private_conversation_is_still_private_in_a_new_tab(visit, page, server, key):
    press(page, "Private")
    say(page, "my secret")
    expect(page).to_have_title("Hafiz")
    other = visit(server, key, address(page))
    expect(other.locator(".toggle")).to_have_attribute("aria-pressed", "true")
    say(other, "and its follow-up")
    assert memories(server, key, "episodic") == []
    press(other, "Private")
    say(other, "in the open")
    assert memories(server, key, "episodic") == ["in the open"]


def test_a_message_withdraws_a_waiting_call_only_on_purpose(visit, open_server, user):
    page = visit(open_server, query=f"?user={user}")
    send(page, tools(["pay", {"amount": 9}]))
    expect(page.locator(".pause")).to_be_visible()
    path = f"/chat/api/threads/{page.url[-36:]}"
    body = {"text": "Thanks", "seen": api(open_server, None, "GET", path).json()["version"]}
    assert api(open_server, None, "POST", f"{path}/ask", json=body).status_code == 409

    send(page, "Thanks, I will wait")
    expect(page.get_by_role("dialog")).to_contain_text("withdraws it")
    page.keyboard.press("Enter")
    holds(page, "Thanks, I will wait")
    expect(page.locator(".pause")).to_be_visible()
    press(page, "Send")
    press(page.get_by_role("dialog"), "Withdraw and send")
    expect(page.locator(".markdown")).to_have_text("Re: Thanks, I will wait")
    expect(page.locator(".call summary")).to_contain_text("withdrawn")
