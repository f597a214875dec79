"""Projects in the sidebar, and a collection's readers."""

import pytest
from playwright.sync_api import expect

from tests.support.clients import api, memories, press, run, say
from tests.support.sdk import message

pytestmark = pytest.mark.slow


def test_a_project_groups_its_conversations_and_names_what_goes_with_it(page, server, key):
    name = "Falcon / 100% <b>"
    say(page, "remember: I like tea")
    press(page, "New project")
    page.get_by_role("textbox", name="Name").fill(name)
    press(page, "Begin")
    expect(page.locator(".log .divider")).to_contain_text(name)
    say(page, "remember: We use Rust")

    thread = api(server, key, "POST", "/threads", json={}).json()["thread_id"]
    body = {"assistant_id": "assistant", "input": message("From a script")}
    api(
        server,
        key,
        "POST",
        f"/threads/{thread}/runs/wait",
        json=body | {"context": {"project": name}},
    )
    page.reload()
    project = page.get_by_role("region", name=name)
    expect(project.get_by_role("link")).to_have_text(["From a script", "remember: We use Rust"])
    expect(page.locator(".log .divider")).to_contain_text(name)

    press(project, "Delete project")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("We use Rust")
    expect(dialog).not_to_contain_text("tea")
    press(dialog, "Delete")
    expect(project).to_have_count(0)
    expect(page.locator(".threads").get_by_role("link")).to_have_text(["remember: I like tea"])
    assert memories(server, key, "semantic") == ["I like tea"]


@pytest.mark.needs("agent/rag")
def test_an_admin_sets_a_collections_readers(visit, server, admin_key, key, user):
    page = visit(server, admin_key, "?collection=minutes#/admin/documents")
    press(page, "Set readers")
    page.get_by_role("dialog").get_by_role("textbox").fill("omar, role:board")
    press(page, "Save")
    expect(page.locator(".collections")).to_contain_text("omar, role:board")
    assert "limited to certain users" in str(run(server, key, "ingest", {"collection": "minutes"}))

    press(page, "Set readers")
    page.get_by_role("dialog").get_by_role("combobox").select_option("everyone")
    press(page, "Save")
    expect(page.locator(".collections")).not_to_contain_text("omar")
    assert run(server, key, "ingest", {"collection": "minutes"})["readers"] is None
