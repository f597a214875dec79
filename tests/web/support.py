"""What a user does on the page, beyond tests/support/clients.py."""

import json

from playwright.sync_api import expect

from tests.support.server import ROOT, Server

STATIC = ROOT / "hafiz/web/static"


def strings(language):
    return json.loads((STATIC / f"locales/{language}.json").read_text("utf-8"))


def sign_in(page, key):
    page.locator("#token").wait_for(state="attached")
    if not page.locator("#token").is_visible():
        page.locator(".gate .card > details > summary").click()
    page.locator("#token").fill(f" Bearer {key}\u200f")
    page.keyboard.press("Enter")
    page.locator(".shell").wait_for()


def expire(page, provider, user):
    """From now on the page's token has expired."""
    tokens = json.dumps({"token": provider.token(user, seconds=-1)})
    page.evaluate("value => sessionStorage['hafiz.tokens'] = value", tokens)


def returns(page):
    """The user comes back to this tab. A headless browser's tabs all think that they are shown."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def box(page):
    return page.locator(".box textarea")


def new_conversation(page):
    """The view changes a moment after the click. Text typed before that goes to the old one."""
    page.get_by_role("link", name="New conversation").click()
    expect(page.get_by_role("heading", name="How can I help?")).to_be_visible()


def choose_files(page, files):
    page.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    )


def attach(page, name, data):
    choose_files(page, {name: data})
    expect(page.locator(".box .chip").last).to_have_text(name)


def hold(page, pattern):
    """Keep the next such request on its way. The list gets its route, which has `continue_`."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return held


def staffed_project(folder, env):
    """`langgraph dev` on the template, with a tool that staff must approve and a kind of memory."""
    server = Server(folder, durable=False, env=env)
    config = json.loads((ROOT / "langgraph.json").read_text())
    config["graphs"]["assistant"] = {"path": f"{ROOT}/tests/web/staffed.py:graph"}
    config["graphs"]["memory"] = {"path": f"{ROOT}/tests/web/adopted.py:memory"}
    (server.home / "langgraph.json").write_text(json.dumps(config))
    return server
