"""Signing in, the report, and the three languages, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.clients import ASK_LEAVE, press, run, say, send
from tests.support.openai_mock import text_of
from tests.web.support import new_conversation

pytestmark = pytest.mark.slow

SSO = "Continue with your organisation"


@pytest.fixture
def sso(provider, user):
    provider.user, provider.opaque, provider.nonce, provider.grants = user, False, None, []
    return provider


def test_openid_connect_signs_in_and_renews_an_expired_token(visit, server, sso, user):
    page = visit(server, query="?lang=en#/memory")
    press(page, SSO)
    expect(page.locator(".who")).to_have_text("سارة")
    assert page.url == f"{server.url}/chat?lang=en#/memory"
    expect(page.get_by_text("Nothing yet")).to_be_visible()
    expect(page.get_by_role("link", name="Administration")).to_have_count(0)

    tokens = json.loads(page.evaluate("sessionStorage['hafiz.tokens']"))
    expired = json.dumps(tokens | {"token": sso.token(user, seconds=-1)})
    page.evaluate("value => sessionStorage['hafiz.tokens'] = value", expired)
    new_conversation(page)
    expect(say(page, "Hello")).to_contain_text("Re: Hello")
    assert sso.grants == ["authorization_code", "refresh_token"]

    press(page, "Sign out")
    sso.opaque = True  # as Google's access tokens are
    press(page, SSO)
    expect(page.locator(".who")).to_have_text("Sara")
    expect(page.locator(".threads li")).to_have_text(["Hello"])


def test_a_sign_in_that_fails_says_why(visit, server, sso):
    page = visit(server, query="?code=planted&state=unknown")
    expect(page.get_by_role("alert").first).to_contain_text("did not begin in this tab")
    sso.nonce = "of another sign-in"
    press(page, SSO)
    expect(page.get_by_role("alert").first).to_contain_text("did not work")
    sso.user = None
    press(page, SSO)
    expect(page.get_by_role("alert").first).to_contain_text("access_denied")
    page.get_by_text("Use a token instead").click()
    page.locator("#token").fill("nonsense")
    press(page, "Sign in")
    expect(page.get_by_role("alert").first).to_contain_text("token was not accepted")


@pytest.mark.needs("agent/rag")
@pytest.mark.needs("hafiz/admin")
def test_an_admin_answers_once_and_sees_feedback_and_usage(
    visit, server, key, admin_key, user, provider, mock
):
    page = visit(server, key)
    say(page, f"search: Is there a gym for {user}?")
    press(say(page, ASK_LEAVE), "Bad answer")
    page.get_by_label("Comment", exact=True).fill("<b>I get 30</b>")
    press(page, "Send comment")
    expect(page.locator(".toast")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Bad answer").last).to_have_attribute("aria-pressed", "true")

    admin = visit(server, admin_key, "#/admin")
    rows = admin.locator(".rows li", has_text=user)
    expect(rows).to_contain_text(["Is there a gym", re.compile("<b>I get 30</b>.*leave.md")])
    press(rows.first, "Answer for everyone")
    expect(rows.first.get_by_label("The question")).to_have_value("")
    rows.first.get_by_label("The question").fill("Is there a gym for staff?")
    rows.first.get_by_label("The answer").fill("Yes, in the basement.")
    press(rows.first, "Save")
    expect(rows.first).to_contain_text("Answered in the team’s memory")
    admin.reload()
    expect(rows).to_contain_text(["I get 30"])
    expect(admin.get_by_text(f"gym for {user}")).to_have_count(0)
    team = run(server, key, "memory", action="list", for_team=True)["memories"]
    [answer] = [each for each in team if each.get("when") == "Is there a gym for staff?"]
    history = run(server, key, "memory", action="history", for_team=True)["memories"]
    assert user[:8] not in str(history)
    say(visit(server, provider.token(f"other-{user}")), "Is there a gym for staff?")
    assert "Yes, in the basement." in text_of(mock.requests[-1])
    run(server, admin_key, "memory", action="forget", id=answer["id"], for_team=True)
    assert f"gym for {user}" in str(run(server, admin_key, "report")["unanswered"])
    admin.get_by_role("link", name="Usage").click()
    expect(
        admin.locator("tr", has_text=user, has_not_text="other-").locator(".number")
    ).to_have_text(["60", "40", "16", "20", "4"])

    send(page, "/clear")
    press(page.get_by_role("dialog"), "Cancel")
    expect(page.locator(".turn")).to_have_count(2)
    press(page, "Send")
    press(page.get_by_role("dialog"), "Clear")
    expect(page.locator(".turn")).to_have_count(0)
    page.locator(".sidebar a[href='#/memory']").click()
    ratings = page.locator(".wide > section", has_text="Your ratings")
    expect(ratings.locator(".comment")).to_have_text("<b>I get 30</b>")
    press(ratings, "Take back")
    expect(ratings).to_be_hidden()
    assert user not in str(run(server, admin_key, "report")["feedback"])


def test_the_theme_follows_the_system_until_it_is_switched(visit, open_server):
    def looks(background, text):
        expect(page.locator("body")).to_have_css("background-color", background)
        expect(page.locator("body")).to_have_css("color", text)

    dark, light = (
        ("rgb(22, 26, 26)", "rgb(231, 235, 233)"),
        ("rgb(253, 252, 250)", "rgb(28, 36, 34)"),
    )
    page = visit(open_server, color_scheme="dark")
    looks(*dark)
    press(page, "Switch between light and dark")
    looks(*light)
    page.reload()
    looks(*light)
    press(page, "Switch between light and dark")
    looks(*dark)
    page.emulate_media(color_scheme="light")
    looks(*light)


@pytest.mark.parametrize(
    ("locale", "direction", "name"),
    [("en-GB", "ltr", "Hafiz"), ("ar-EG", "rtl", "حافظ"), ("fa-IR", "rtl", "حافظ")],
)
@pytest.mark.needs("hafiz/admin")
def test_every_page_fits_a_phone_in_the_browsers_language(
    visit, server, provider, user, locale, direction, name
):
    phone = {"viewport": {"width": 340, "height": 640}, "has_touch": True, "is_mobile": True}
    page = visit(server, provider.token(user, "admin"), locale=locale, **phone)
    expect(page.locator("html")).to_have_attribute("dir", direction)
    expect(page).to_have_title(name)
    overflows = """[...document.querySelectorAll("html, main, .scroller")]
        .some((each) => each.scrollWidth > each.clientWidth)"""
    say(page, f"say: {'x' * 200}\n\n```\n{'y ' * 200}\n```\n\n|a|b|\n|-|-|\n|{'z' * 200}|1|")
    assert not page.evaluate(overflows)
    for address in ("memory", "admin"):
        page.locator(".bar button").first.click()
        page.locator(f".sidebar a[href='#/{address}']").click()
        page.locator(".page section:visible").first.wait_for()
        expect(page.locator(".sidebar")).to_be_hidden()
        assert not page.evaluate(overflows)
        for tab in page.locator(".tabs a").all():
            expect(tab).to_be_in_viewport(ratio=0.99)
