"""A refund as its customer and staff see it: paid once, and never out of sight."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.clients import api, eventually, press, send, tools
from tests.support.openai_mock import Error

pytestmark = [pytest.mark.slow, pytest.mark.needs("agent/review")]


def refund(order, amount=40):
    return tools(["refund", {"order": order, "amount": amount, "notify": True}])


@pytest.fixture
def asks(visit, strict_server, key):
    def ask(text):
        page = visit(strict_server, key)
        send(page, text)
        expect(page.locator(".pause")).to_be_visible()
        return page

    return ask


@pytest.fixture
def staff_key(provider, user):
    return provider.token(f"sam-{user}", "support")


@pytest.fixture
def staff(visit, strict_server, staff_key):
    yield visit(strict_server, staff_key, "#/admin/reviews")
    for item in api(strict_server, staff_key, "GET", "/chat/api/reviews").json():
        reject(strict_server, staff_key, item)


def held_decisions(page):
    """Keep each decision on its way, until its route's `continue_` is called."""
    held = []
    page.route(
        re.compile(r"/api/reviews\?"),
        lambda route: held.append(route) if route.request.method == "POST" else route.continue_(),
    )
    return held


def reject(server, key, item):
    body = {"id": item["id"], "choices": [{"choice": "reject"}]}
    api(server, key, "POST", "/chat/api/reviews", json=body).raise_for_status()


def test_a_paid_refund_is_not_asked_for_again_and_stays_in_sight(asks, staff, mock, user):
    customer, paid = asks(refund("A1")), "Approved, and carried out"
    calls, card = customer.locator(".call summary"), staff.locator(".pause")
    mock.script(Error(500))
    press(card, "Approve")
    expect(customer.locator(".unanswered")).to_be_visible()
    for again in ("Try again", "Regenerate"):
        before = len(mock.requests)
        press(customer, again)
        expect(customer.get_by_role("button", name="Regenerate")).to_be_visible()
        expect(customer.locator(".markdown")).to_contain_text("Refunded 40")
        expect(calls).to_contain_text([paid])
        assert [each["messages"][-1]["role"] for each in mock.requests[before:]] == ["tool"]
    past = staff.locator(".rows li", has_text=user)
    expect(past).to_contain_text([re.compile(f"{paid}.*A1.*Decided by .sam")])

    press(customer, "Edit message")
    customer.get_by_role("textbox", name="Edit message").fill(refund("A1", 41))
    customer.keyboard.press("Enter")
    expect(card.locator(".warning")).to_contain_text(re.compile(f"like call.*{paid}.*A1.*40"))
    press(card, "Reject")
    card.get_by_role("textbox").fill("Paid <b>already</b>")
    press(card, "Reject")
    expect(calls).to_contain_text([paid, "Rejected, and not carried out"])
    expect(customer.locator(".reason")).to_have_text("The reason: Paid <b>already</b>")
    expect(past).to_contain_text(["Rejected", paid])

    send(customer, "/clear")
    press(customer.get_by_role("dialog"), "Clear")
    expect(customer.locator(".turn")).to_have_count(0)
    customer.reload()
    expect(calls).to_contain_text([paid])


def test_a_second_click_does_not_approve_the_next_card(asks, staff, strict_server, staff_key):
    asks(refund("small")), asks(refund("large", 9000))
    small, large = (staff.locator(".pause", has_text=order) for order in ("small", "large"))
    expect(large).to_be_visible()
    held = held_decisions(staff)
    approve = small.get_by_role("button", name="Approve")
    approve.dblclick()
    expect(small).to_contain_text("Sending…")
    expect(approve).to_be_disabled()
    place = large.bounding_box()["y"]
    eventually(lambda: staff.wait_for_timeout(1) or held)[0].continue_()
    expect(staff.locator(".gap")).to_have_text("Approved")
    assert abs(large.bounding_box()["y"] - place) < 1
    staff.mouse.down(), staff.mouse.up()

    # When the gap is closed, the card does move, and takes no click for a moment.
    staff.evaluate(
        """() => {
          document.querySelector(".gap button").click();
          document.querySelector(".pause .primary").click();
        }"""
    )
    expect(large.get_by_role("button", name="Approve")).to_be_enabled()
    assert len(held) == 1
    [waiting] = api(strict_server, staff_key, "GET", "/chat/api/reviews").json()
    assert waiting["actions"][0]["args"]["amount"] == 9000


def test_an_edit_that_does_not_fit_the_tool_can_be_put_right(asks, staff):
    customer = asks(tools(["credit", {"euros": 40}]))
    press(staff, "Edit")
    staff.get_by_label("euros").fill("12.50")
    press(staff, "Send")
    expect(staff.locator(".pause .problem")).to_contain_text(re.compile("euros.*still waits"))
    staff.get_by_label("euros").fill("12")
    press(staff, "Send")
    expect(customer.locator(".markdown")).to_contain_text("Credited 12.")


def test_whoever_decides_second_is_told(asks, staff, strict_server, admin_key):
    customer = asks(refund("A1"))
    approve = staff.get_by_role("button", name="Approve")
    expect(approve).to_be_enabled()
    held = held_decisions(staff)
    approve.click()
    [item] = api(strict_server, admin_key, "GET", "/chat/api/reviews").json()
    reject(strict_server, admin_key, item)
    eventually(lambda: staff.wait_for_timeout(1) or held)[0].continue_()
    expect(staff.locator(".problem")).to_contain_text("Your decision was not used")
    expect(customer.locator(".call summary")).to_contain_text("Rejected")
