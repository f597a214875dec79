"""A conversation on the page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.clients import (
    ASK_LEAVE,
    PAUSE,
    api,
    eventually,
    memories,
    press,
    say,
    send,
    statuses,
    threads,
    tools,
)
from tests.support.openai_mock import text_of
from tests.web.support import attach, box, new_conversation, returns

pytestmark = pytest.mark.slow


@pytest.mark.needs("agent/rag")
def test_a_citation_opens_its_passage_by_keyboard(page, mock):
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    reply = say(page, ASK_LEAVE)
    expect(reply.locator(".markdown")).to_have_text("You get 26 days [1].")
    expect(reply.locator("strong")).to_have_text("26 days")
    mark = reply.get_by_label("Source 1")
    mark.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("leave.md.*Page 2.*26 days of"))
    page.keyboard.press("Escape")
    expect(mark).to_be_focused()
    assert "Asia/Tehran" in text_of(mock.requests[-1])


def test_conversations_are_listed_reopened_and_deleted(page, server, key):
    say(page, "remember: I keep bees")
    new_conversation(page)
    say(page, "second")
    page.get_by_role("link", name="I keep bees").first.click()
    expect(page.locator(".memory-note")).to_have_text("Remembered: I keep bees")
    page.locator(".threads li", has_text="bees").hover()
    press(page.locator(".threads li", has_text="bees"), "Delete conversation")
    expect(page.get_by_role("dialog")).to_contain_text("ratings of its replies are deleted")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.locator(".threads li")).to_have_text(["second"])
    expect(page.locator(".welcome")).to_be_visible()
    assert threads(server, key) == [["second"]]


def test_stop_ends_the_run_and_keeps_what_was_shown(page, server, key, mock):
    send(page, f"say: One {PAUSE} two")
    expect(page.locator(".reply")).to_have_text("One")
    press(page, "Stop")
    expect(page.locator(".unanswered")).to_contain_text("was not finished")
    mock.go_on()
    assert statuses(server, key) == ["interrupted"]
    page.reload()
    expect(page.locator(".markdown")).to_have_text("One")
    expect(page.locator(".threads li")).to_have_count(1)
    expect(page.locator(".problem, .waits")).to_have_count(0)
    say(page, "again")
    expect(page.locator(".markdown")).to_have_text(["One", "Re: again"])


def test_a_reload_rejoins_the_reply(page, server, key, mock):
    send(page, f"say: One{f' {PAUSE} more' * 200} {PAUSE} end")
    expect(page.locator(".reply")).to_have_text("One")
    page.reload()
    expect(page.locator(".bubble")).to_contain_text("say: One")
    eventually(lambda: mock.go_on() or "One more" in page.locator(".reply").inner_text())
    assert statuses(server, key) == ["running"]
    mock.go_on(201)
    expect(page.locator(".turn .markdown")).to_contain_text("end")
    eventually(lambda: statuses(server, key) == ["success"])


def test_any_turn_can_be_edited_or_regenerated(page, server, key, mock):
    for text in ("remember: I live in Cairo", "second", "third"):
        say(page, text)
    mock.script("Another reply")
    press(page.locator(".turn").nth(1), "Regenerate")
    press(page.get_by_role("dialog"), "Ask again")
    expect(page.locator(".reply").last).to_have_text("Another reply")
    assert threads(server, key) == [["remember: I live in Cairo", "second"]]

    press(page.locator(".turn").first, "Edit message")
    page.get_by_role("textbox", name="Edit message").fill("remember: I live in Amman")
    page.keyboard.press("Enter")
    press(page.get_by_role("dialog"), "Ask again")
    expect(page.locator(".memory-note")).to_have_text(["Remembered: I live in Amman"])
    expect(page.locator(".threads li")).to_have_text(["remember: I live in Amman"])
    assert threads(server, key) == [["remember: I live in Amman"]]
    assert memories(server, key, "semantic") == ["I live in Amman"]
    assert memories(server, key, "episodic") == ["remember: I live in Amman"]


def test_turns_that_were_summarised_can_still_be_read_and_edited(page, server, key, mock):
    said = [f"{n} {'word ' * 3000}".strip() for n in range(5)]
    for text in said:
        mock.script(*["Short."] * 2)  # a summary, if one is due, and the reply
        say(page, text)
    mock._script.clear()
    assert said[0] not in str(mock.requests[-1]["messages"][:-1])
    expect(page.locator(".bubble .plain-text")).to_have_text(said)
    page.reload()
    expect(page.locator(".bubble .plain-text")).to_have_text(said)

    press(page.locator(".turn").nth(1), "Edit message")
    page.get_by_role("textbox", name="Edit message").fill("instead")
    page.keyboard.press("Enter")
    press(page.get_by_role("dialog"), "Ask again")
    expect(page.locator(".turn .markdown")).to_have_text(["Short.", "Re: instead"])
    assert threads(server, key) == [[said[0], "instead"]]
    assert memories(server, key, "episodic") == [said[0], "instead"]


@pytest.mark.needs("hafiz/readers")
def test_a_file_stays_with_its_turn_and_a_refused_one_loses_nothing(page, mock):
    attach(page, "رمز.txt", b"The door code is 4827.")
    say(page, "Read this")
    mock.script("Again")
    press(page, "Regenerate")
    expect(page.locator(".reply")).to_have_text("Again")
    assert "4827" in text_of(mock.requests[-1])
    expect(page.locator(".turn .chip")).to_have_text("رمز.txt")

    attach(page, "broken.pdf", b"not a PDF")
    send(page, "And this")
    expect(page.locator(".problem")).to_contain_text("broken.pdf")
    expect(page.locator(".box textarea")).to_have_value("And this")
    expect(page.locator(".box .chip")).to_have_text("broken.pdf")


def test_a_failed_turn_says_why_and_can_be_tried_again(page, mock):
    send(page, "fail: now")
    expect(page.locator(".problem")).to_contain_text("model")
    mock.script("Better")
    press(page, "Try again")
    expect(page.locator(".reply")).to_have_text("Better")
    expect(page.locator(".problem")).to_have_count(0)


def test_a_private_turn_stays_private(page, server, key):
    press(page, "Private")
    reply = say(page, "my secret")
    expect(reply.get_by_label("Bad answer")).to_have_count(0)
    page.reload()
    expect(page.locator(".toggle")).to_have_attribute("aria-pressed", "true")
    press(page, "Private")
    press(page, "Regenerate")
    eventually(lambda: page.wait_for_timeout(1) or statuses(server, key) == ["success"] * 2)
    assert memories(server, key, "episodic") == []
    press(page, "What admins can see")
    expect(page.get_by_role("dialog")).to_contain_text("documents did not answer")


def test_text_stays_text(page):
    hostile = (
        '<img src="//example.invalid/a" onerror="alert(1)"> <script>alert(2)</script>\n\n'
        "![chart](https://example.invalid/b.png) [run](javascript:alert(3)) [in](/threads)"
    )
    reply = say(page, f"say: {hostile}")
    expect(reply).to_contain_text("<script>alert(2)</script>")
    expect(page.locator(".threads li")).to_contain_text("<img src")
    expect(page.locator("body :is(script, img:not(.logo))")).to_have_count(0)
    expect(reply.locator("a")).to_have_text(["chart"])


def test_conversations_are_searched_and_renamed(page):
    say(page, "عن العطلة")
    say(page, "كيف أطلب إجازة؟")
    page.keyboard.press("Control+Shift+O")
    expect(page.locator(".welcome")).to_be_visible()
    expect(box(page)).to_be_focused()
    say(page, "Parking")

    rows, search = page.locator(".threads li"), page.get_by_label("Search conversations")
    search.fill("اجازه کیف")
    expect(rows).to_have_text(["عن العطلة"])
    search.fill("nonsense")
    expect(page.locator(".threads")).to_contain_text("Nothing matches")
    search.fill("")
    expect(rows).to_have_count(2)
    rows.first.hover()
    press(rows.first, "Rename conversation")
    page.get_by_role("textbox", name="Rename conversation").fill("My <car>")
    page.keyboard.press("Enter")
    expect(rows.first).to_have_text("My <car>")
    press(page, "Edit message")
    page.get_by_role("textbox", name="Edit message").fill("Bicycles")
    page.keyboard.press("Enter")
    expect(page.locator(".markdown")).to_have_text("Re: Bicycles")
    page.reload()
    expect(rows).to_have_text(["My <car>", "عن العطلة"])


def test_the_list_of_conversations_keeps_its_place_and_focus(page, server, key):
    for n in range(45):
        labels = {"graph_id": "assistant", "thread_name": f"Number {n}"}
        api(server, key, "POST", "/threads", json={"metadata": labels}).raise_for_status()
    returns(page)
    press(page, "Show more")
    rows = page.locator(".threads li")
    expect(rows).to_have_count(45)
    rows.nth(35).hover()
    place = rows.nth(34).bounding_box()
    press(rows.nth(35), "Delete conversation")
    press(page.get_by_role("dialog"), "Delete")
    expect(rows).to_have_count(44)
    expect(rows.nth(35).get_by_label("Delete conversation")).to_be_focused()
    assert rows.nth(34).bounding_box() == place


@pytest.mark.needs("agent/rag")
def test_the_empty_page_suggests_questions_from_the_documents(page):
    question = "What do the documents say about “Annual”?"
    press(page, question)
    expect(page.locator(".bubble")).to_have_text(question)
    expect(page.locator(".turn .reply")).to_be_visible()


def test_a_chosen_language_outlasts_the_address(visit, open_server):
    page = visit(open_server, query="?lang=fa")
    expect(page.locator("html")).to_have_attribute("lang", "fa")
    box(page).fill("نیمه‌کاره")
    page.locator(".preferences select").select_option("ar")
    expect(page.locator("html")).to_have_attribute("lang", "ar")
    page.reload()
    expect(page.locator(".welcome")).to_contain_text("كيف أساعدك؟")
    expect(box(page)).to_have_value("نیمه‌کاره")


def test_every_kind_of_pause_has_a_card(visit, open_server, user):
    """This server has no authentication, and none of the graphs of agent/rag."""
    page = visit(open_server, query=f"?user={user}")
    send(page, tools(["book", {"days": 3}], ["book", {"days": 4}]))
    card = page.locator(".pause")
    expect(card.locator("dd")).to_have_text(["3", "4"])
    page.reload()
    press(card.locator(".stack").first, "Reject")
    press(card.locator(".stack").last, "Edit")
    card.get_by_label("days").fill("two")
    press(card, "Send")
    expect(card.locator(".problem")).to_contain_text("must be a number")
    card.get_by_label("days").fill("۲")
    press(card, "Send")
    expect(page.locator(".reply")).to_contain_text(re.compile("rejected.*Booked 2 days", re.S))
    page.reload()
    calls = [re.compile("bookRejected.*days3"), re.compile("bookEdited.*days2")]
    expect(page.locator(".call")).to_have_text(calls)
    expect(page.locator(".divider")).to_have_count(0)

    send(page, tools(["pay", {"amount": 9}]))
    expect(card.get_by_role("button")).to_have_text(["Approve", "Reject"])
    press(card, "Approve")
    expect(page.locator(".reply").last).to_contain_text("Paid 9.")
    expect(page.locator(".call summary").last).to_have_text("payCarried out")

    send(page, tools(["ask", {"question": "Which day?"}]))
    press(card, "Respond")
    card.get_by_role("textbox").fill("Monday")
    press(card, "Send")
    expect(page.locator(".reply").last).to_contain_text("They answered 'Monday'")
    page.get_by_role("link", name="Administration").click()
    expect(page.get_by_role("link", name="Team’s memory")).to_be_visible()
    expect(page.get_by_role("link", name="Documents", exact=True)).to_have_count(0)
