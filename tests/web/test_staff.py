"""Documents and reviews, as admins and staff use them."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.clients import ASK_LEAVE, LEAVE, api, eventually, press, run, send, tools
from tests.support.server import ROOT
from tests.web.support import choose_files, hold, returns

pytestmark = [pytest.mark.slow, pytest.mark.needs("agent/rag")]


@pytest.fixture
def server(strict_server, admin_key):
    run(strict_server, admin_key, "ingest", documents=[LEAVE])
    return strict_server


@pytest.fixture
def waiting(visit, server, provider, user):
    """The page of a new user whose message waits for staff."""

    def ask(name, text=ASK_LEAVE):
        page = visit(server, provider.token(f"{name}-{user}"))
        send(page, text)
        expect(page.locator(".pause")).to_contain_text("Waiting for a reviewer")
        return page

    return ask


def sources(server, admin_key, collection):
    listed = run(server, admin_key, "ingest", {"collection": collection})
    return [each["source"] for each in listed["catalog"]]


@pytest.mark.needs("hafiz/readers")
def test_a_file_goes_to_the_collection_that_is_shown_with_its_readers(
    visit, server, key, admin_key
):
    page = visit(server, admin_key, "#/admin/documents")
    expect(page.locator(".collections label")).to_contain_text(["Only admins", "Every", "role:hr"])
    page.get_by_role("radio", name="hr").check()
    page.reload()
    expect(page.get_by_role("radio", name="hr")).to_be_checked()
    pdf = (ROOT / "tests/readers/files/fa-chromium.pdf").read_bytes()
    choose_files(page, {"broken.docx": b"not Word", "آیین‌نامه.pdf": pdf})
    expect(page.locator(".outcomes li")).to_contain_text(["damaged", "Added"])
    expect(page.locator(".rows .said")).to_have_text(["آیین‌نامه.pdf"])
    assert sources(server, admin_key, "hr") == ["آیین‌نامه.pdf"]
    press(page, "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_text("This collection is empty.")).to_be_visible()
    assert api(server, key, "PUT", "/chat/api/documents?name=a.md", content="a").status_code == 403

    press(page, "New collection")
    page.get_by_label("Name", exact=True).fill("notes")
    page.keyboard.press("Enter")
    expect(page.locator(".collections label:has(:checked)")).to_contain_text("notesOnly admins")
    dropped = page.evaluate_handle("new DataTransfer()")
    dropped.evaluate("dropped => dropped.items.add(new File(['Hello'], 'a.md'))")
    page.locator(".dropzone").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.locator(".rows .said")).to_have_text(["a.md"])
    assert [sources(server, admin_key, name) for name in ("notes", "default")] == [
        ["a.md"],
        ["leave.md"],
    ]
    run(server, admin_key, "ingest", {"collection": "notes"}, keep=[])


@pytest.mark.needs("hafiz/readers")
def test_an_upload_that_fails_is_reported_wherever_the_admin_is(visit, server, admin_key):
    page = visit(server, admin_key, "#/admin/documents")
    held = hold(page, re.compile(r"/api/documents\?"))
    choose_files(page, {"broken.docx": b"not Word"})
    page.get_by_role("link", name="New conversation").click()
    eventually(lambda: page.wait_for_timeout(1) or held)[0].continue_()
    expect(page.locator(".toast")).to_contain_text(re.compile("broken.docx.*damaged"))
    page.go_back()
    page.reload()
    expect(page.locator(".outcomes .failed")).to_contain_text("damaged")


def test_reviews_arrive_by_themselves_and_no_edit_is_lost(visit, server, admin_key, waiting):
    admin = visit(server, admin_key, "#/admin/reviews")
    expect(admin.get_by_text("Nothing waits")).to_be_visible()
    bob, eve = waiting("bob"), waiting("eve")
    expect(bob.locator("main")).not_to_contain_text("26")
    expect(admin.locator(".count.waiting")).to_have_text(["2", "2"])
    first, second = (admin.locator(".pause", has_text=f"{name}-") for name in ("bob", "eve"))
    expect(first).to_contain_text(re.compile("minutes? ago.*26 days.*leave.md"))

    press(first, "Edit")
    first.get_by_role("textbox").fill("Twenty-six [9].")
    press(second, "Reject")
    second.get_by_role("textbox").fill("Ask HR directly")
    press(second, "Reject")
    expect(eve.locator(".reply")).to_contain_text("Ask HR directly")
    expect(admin.locator(".count.waiting")).to_have_text(["1", "1"])
    admin.reload()
    expect(first.get_by_role("textbox")).to_have_value("Twenty-six [9].")
    press(first, "Send")
    expect(first.locator(".problem")).to_contain_text("not one of its sources")
    first.get_by_role("textbox").fill("Twenty-six [1].")
    press(first, "Send")
    expect(admin.locator(".reviews")).to_have_text("Nothing waits for your review.")
    expect(bob.locator(".reply .markdown")).to_have_text("Twenty-six [1].")


def test_a_reviewer_is_told_when_their_edit_is_not_used(visit, server, admin_key, waiting):
    bob, _ = waiting("bob"), waiting("eve")
    admin = visit(server, admin_key, "#/admin/reviews")
    for name in ("bob", "eve"):
        card = admin.locator(".pause", has_text=f"{name}-")
        press(card, "Edit")
        card.get_by_role("textbox").fill(f"Dear {name} [1].")
    send(bob, "Never mind")
    press(bob.get_by_role("dialog"), "Withdraw and send")
    expect(bob.locator(".markdown")).to_have_text("Re: Never mind")
    returns(admin)
    expect(admin.locator(".problem")).to_contain_text(re.compile("no longer waits.*Dear bob"))

    run(server, admin_key, "ingest", documents=[LEAVE | {"text": "Everyone gets 30 days."}])
    press(admin, "Send")
    expect(admin.locator(".problem").last).to_contain_text(re.compile("was replaced.*Dear eve"))


def test_a_correction_is_not_moved_onto_another_admins_change(visit, server, admin_key, user):
    team = {"for_team": True, "text": f"Parking costs 5 for {user}"}
    [fact] = run(server, admin_key, "memory", action="add", kind="semantic", **team)["memories"]
    page = visit(server, admin_key, "#/admin/team")
    press(page.locator(".rows li", has_text=user), "Correct")
    page.get_by_role("textbox", name="Text").fill("Parking costs 6")
    theirs = team | {"text": "Parking is free", "revision": fact["revision"]}
    run(server, admin_key, "memory", action="edit", **theirs)
    page.reload()
    press(page, "Save")
    expect(page.locator(".problem")).to_contain_text("changed elsewhere")
    press(page, "Cancel")
    expect(page.get_by_text("Parking is free")).to_be_visible()
    run(server, admin_key, "memory", action="forget", id=fact["id"], for_team=True)


def test_staff_with_a_role_decide_a_tool_call_in_fields(visit, server, provider, waiting):
    asker = waiting("bob", tools(["refund", {"order": "007", "amount": 90, "notify": True}]))
    expect(asker.locator(".pause button")).to_have_count(0)
    staff = visit(server, provider.token("sam", "support"))
    staff.get_by_role("link", name="Reviews 1").click()
    expect(staff.locator(".tabs a")).to_have_count(1)
    press(staff, "Edit")
    staff.get_by_label("amount").fill("٤٥٫٥")
    staff.get_by_label("notify").select_option("false")
    press(staff, "Send")
    expect(asker.locator(".reply")).to_contain_text("Refunded 45.5 of 007, notify=False.")
    expect(asker.locator(".call")).to_contain_text(re.compile("Edited.*45.5"))
