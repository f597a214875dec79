"""A user's memory and the team's, on the page."""

import json
import re
from datetime import date, timedelta

import pytest
from langgraph.store.memory import InMemoryStore
from playwright.sync_api import expect

from hafiz_memory import MemoryClient, Scope
from tests.support.clients import api, memories, press, run, say, send
from tests.support.openai_mock import text_of
from tests.web.support import box, new_conversation, returns, strings

pytestmark = pytest.mark.slow


def section(page, title):
    return page.locator(".wide > section", has=page.get_by_role("heading", name=title))


def add(server, key, text, kind="semantic", **details):
    output = run(server, key, "memory", action="add", kind=kind, text=text, **details)
    return output["memories"][0]


def record(server, key, *turns):
    """Store past turns, each as what was said and its reply."""
    items = [{"text": text, "reply": reply, "at": "2026-01-01T00:00:00Z"} for text, reply in turns]
    run(server, key, "memory", action="import", items=items)


def open_memory(page):
    page.get_by_role("link", name="What Hafiz remembers").click()


def search(page, words):
    page.get_by_label("Search your memory").fill(words)
    page.keyboard.press("Enter")


def test_a_fact_is_corrected_restored_exported_and_forgotten_with_its_turn(page, server, key):
    say(page, "remember: I keep bees")
    page.locator(".memory-note").click()
    facts, turns = section(page, "Facts about you"), section(page, "What was said")
    expect(turns.locator(".replied")).to_contain_text("The tool said")
    press(facts, "Correct")
    facts.get_by_label("Text").fill("I keep goats")
    page.keyboard.press("Enter")
    expect(facts.locator(".said")).to_have_text("I keep goats")
    press(facts, "History")
    expect(page.locator("dialog .said")).to_have_text(["I keep goats", "I keep bees"])
    press(page, "Restore")
    expect(facts.locator(".said")).to_have_text("I keep bees")
    with page.expect_download() as download:
        press(page, "Export")
    exported = json.loads(download.value.path().read_text())
    assert exported.keys() == {"memories", "ratings", "conversations"}
    assert "I keep goats" in [each["text"] for each in exported["memories"]]

    press(facts, "Forget")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("goes with it.*remember: I keep"))
    press(page.get_by_role("dialog"), "Forget")
    expect(page.get_by_text("Nothing yet")).to_be_visible()


def test_forgetting_a_turn_names_the_fact_that_goes_with_it(page, server, key):
    say(page, "remember: I keep bees")
    page.locator(".memory-note").click()
    press(section(page, "What was said"), "Forget")
    quoted = page.locator("dialog blockquote:not(.replied)")
    expect(quoted).to_have_text(["remember: I keep bees", "I keep bees"])
    press(page, "Cancel")
    assert memories(server, key, "semantic") == ["I keep bees"]


def test_search_finds_all_that_matches_and_only_that(visit, server, key, mock):
    texts = [f"Parcel {n} went to Tabriz" for n in range(60)] + ["Long " + "story " * 300]
    items = [{"text": text, "at": "2026-01-01T00:00:00Z"} for text in texts]
    run(server, key, "memory", action="import", items=items)
    run(server, key, "memory", action="add", kind="procedural", text="Answer in bullet points")
    page = visit(server, key, "#/memory")
    long = page.locator(".rows li", has_text="Long story")
    short = long.bounding_box()["height"]
    press(long, "Show all")
    assert long.bounding_box()["height"] > 1.5 * short

    found = section(page, "Matches")
    search(page, "xqzv wbrk")
    expect(page.locator("main").get_by_text("Nothing matches.")).to_be_visible()
    search(page, "bullet points")
    expect(found.locator(".said")).to_have_text(["Answer in bullet points"])
    search(page, "Tabriz")
    press(found, "Show more")
    rows = found.locator("li")
    expect(rows).to_have_count(60)

    search(page, "")
    turns = section(page, "What was said")
    press(turns, "Show more")
    expect(turns.locator("li")).to_have_count(55)
    press(turns, "Show more")
    rows = turns.locator("li")
    expect(rows).to_have_count(61)
    rows.nth(54).scroll_into_view_if_needed()
    mock.script(*['{"repeating": []}'] * 2)  # The other parcels are judged, 40 at a time.
    rows.nth(52).get_by_label("Forget").press("Enter")
    place = rows.nth(51).bounding_box()
    press(page.get_by_role("dialog"), "Forget")
    expect(rows).to_have_count(60)
    expect(rows.nth(52).get_by_label("Forget")).to_be_focused()
    assert rows.nth(51).bounding_box() == place


def test_admins_write_the_teams_memory_and_users_read_it(visit, server, key, admin_key, user):
    plan = {"action": "add", "kind": "semantic", "text": "Plan: Pro", "key": "plan"}
    body = {"assistant_id": "memory", "input": plan | {"for_user": user}}
    api(server, admin_key, "POST", "/runs/wait", json=body).raise_for_status()
    admin = visit(server, admin_key, "#/admin/team")
    press(admin, "Add a lesson")
    admin.get_by_label("When it applies").fill("A refund is wanted")
    admin.get_by_label("Text").fill("Ask for the receipt")
    press(admin, "Add a lesson")
    expect(section(admin, "Lessons")).to_contain_text(re.compile("refund is wanted.*the receipt"))

    page = visit(server, key, "#/memory")
    expect(section(page, "Set by your organisation").locator(".said")).to_have_text("Plan: Pro")
    expect(page.locator(".rows button")).to_have_count(0)
    page.get_by_role("link", name="For the whole team").click()
    expect(section(page, "Lessons")).to_contain_text("Ask for the receipt")
    expect(page.locator("main button:visible")).to_have_count(0)

    lessons = section(admin, "Lessons")
    press(lessons, "Correct")
    lessons.get_by_label("Text").fill("Ask for a photo")
    lessons.get_by_label("When it applies").fill("Something is broken")
    press(lessons, "Save")
    expect(lessons).to_contain_text(re.compile("is broken.*a photo"))
    press(lessons, "History")
    press(admin, "Restore")
    expect(lessons).to_contain_text(re.compile("refund is wanted.*the receipt"))
    press(lessons, "Forget")
    press(admin.get_by_role("dialog"), "Forget")
    expect(admin.get_by_text("Ask for the receipt")).to_have_count(0)


def test_a_proposal_reaches_other_users_only_once_it_is_approved(
    visit, page, server, key, admin_key, provider, user, mock
):
    say(page, "No, parcels are tracked by their waybill")
    [turn] = run(server, key, "memory", action="list", kind="episodic")["memories"]
    lesson = {"turn": turn["id"], "when": "Tracking a parcel", "for_team": True}
    lesson["examples"] = ["Where is my order?"]
    found = [lesson | {"text": text} for text in ("Ask for the waybill", "Guess where it is")]
    mock.script(json.dumps({"lessons": found}), *['{"impersonal": true}'] * len(found))
    run(server, key, "reflect", thread_id=page.url[-36:])

    other = visit(server, provider.token(f"other-{user}"), "#/memory/team")
    expect(other.get_by_text("The team’s memory is empty.")).to_be_visible()
    admin = visit(server, admin_key, "#/admin/team")
    proposals = section(admin, "Proposals")
    press(proposals.locator("li", has_text="Guess"), "Reject")
    expect(proposals.locator(".said")).to_have_text(["Ask for the waybill"])
    expect(proposals).to_contain_text("Where is my order?")
    press(proposals, "Approve")
    expect(proposals).to_be_hidden()
    returns(other)
    expect(other.locator("main .said")).to_have_text(["Ask for the waybill"])

    press(section(admin, "Lessons"), "Forget")
    press(admin.get_by_role("dialog"), "Forget")
    expect(admin.get_by_text("The team’s memory is empty.")).to_be_visible()


def test_a_ratings_comment_teaches_until_it_is_taken_back(page, mock):
    press(say(page, "How heavy may a parcel be?"), "Bad answer")
    page.get_by_label("Comment", exact=True).fill("Give weights in kilograms")
    press(page, "Send comment")
    expect(page.locator(".toast")).to_be_visible()
    new_conversation(page)
    say(page, "How heavy may a parcel to Oman be?")
    assert "Give weights in kilograms" in text_of(mock.requests[-1])

    open_memory(page)
    expect(section(page, "Lessons").locator(".said")).to_have_text("Give weights in kilograms")
    press(section(page, "Your ratings"), "Take back")
    expect(page.get_by_text("Give weights in kilograms")).to_have_count(0)


def test_deleting_a_conversation_deletes_its_ratings_and_keeps_their_lessons(page, server, key):
    press(say(page, "How heavy may a parcel be?"), "Bad answer")
    page.get_by_label("Comment", exact=True).fill("Give weights in kilograms")
    press(page, "Send comment")
    expect(page.locator(".toast")).to_be_visible()
    page.locator("nav li", has_text="How heavy").hover()
    press(page, "Delete conversation")
    expect(page.get_by_role("dialog")).to_contain_text("lessons from your comments, stay")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("heading", name="How can I help?")).to_be_visible()
    assert api(server, key, "GET", "/chat/api/ratings").json() == []
    assert memories(server, key, "lesson") == ["Give weights in kilograms"]


@pytest.mark.parametrize("language", ["en", "ar", "fa"])
def test_the_forget_dialog_is_the_plan_and_its_owner_decides_what_is_held_back(
    visit, server, key, language
):
    says, fact = strings(language), "I take sertraline tablets nightly"
    doubtful = ["Nightly sertraline tablets can upset sleep.", "Take sertraline tablets with food."]
    add(server, key, fact)
    add(server, key, f"{fact} with my sister Mina")
    record(
        server,
        key,
        (f"The garden needs water. {fact}.", "Water it at dawn."),
        ("Why do I wake early?", f"There are many causes. {doubtful[0]}"),
        ("Any tips for breakfast?", f"Oats are filling. {doubtful[1]}"),
    )
    page = visit(server, key, f"?lang={language}#/memory")
    row = section(page, says["memory.semantic"]).locator("li", has_not_text="Mina")
    press(row, says["memory.forget"])

    def planned(part):
        found = page.locator("dialog section", has_text=says[f"memory.{part}"])
        return sorted(text.strip() for text in found.locator("blockquote").all_text_contents())

    page.locator(".plan").wait_for()
    assert planned("forgetPieces") == [f"{fact}."]
    assert planned("forgetHeld") == doubtful
    assert planned("forgetLinked") == [f"{fact} with my sister Mina"]
    press(page.get_by_role("dialog"), says["memory.forget"])

    held = section(page, says["memory.held_back"])
    press(held.locator("li", has_text=doubtful[0]), says["memory.keep"])
    expect(held.locator(".comment")).to_have_text([doubtful[1]])
    press(held, says["delete"])
    expect(page.locator("dialog blockquote")).to_have_text([doubtful[1]])
    press(page.get_by_role("dialog"), says["delete"])
    expect(held).to_have_count(0)
    turns = run(server, key, "memory", action="list", kind="episodic")["memories"]
    assert [(turn["text"].strip(), turn["reply"].strip()) for turn in turns] == [
        ("The garden needs water.", "Water it at dawn."),
        ("Why do I wake early?", f"There are many causes. {doubtful[0]}"),
        ("Any tips for breakfast?", "Oats are filling."),
    ]


@pytest.mark.parametrize("private", [False, True])
def test_what_an_edit_takes_back_is_listed_until_it_is_forgotten(page, server, key, private):
    say(page, "Hello")
    say(page, "remember: I keep bees")
    if private:
        page.get_by_text("Private", exact=True).click()
    press(page.locator(".turn").first, "Edit message")
    page.get_by_role("textbox", name="Edit message").fill("Good day")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("From edited messages")
    press(page, "Ask again")
    expect(page.locator(".turn .reply")).to_contain_text(["Re: Good day"])
    assert memories(server, key, "semantic") == []

    open_memory(page)
    edited = section(page, "From edited messages")
    fact = edited.locator("li", has_not_text="Hafiz replied")
    expect(fact.locator(".said")).to_have_text("I keep bees")
    expect(fact.get_by_role("button")).to_have_count(1)
    press(fact, "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(edited.locator(".said")).to_have_text(["Hello"])
    assert "bees" not in json.dumps(run(server, key, "memory", action="export")["memories"])


def test_clearing_a_conversation_keeps_what_was_remembered_as_its_dialog_says(page, server, key):
    say(page, "remember: I keep bees")
    send(page, "/clear")
    expect(page.get_by_role("dialog")).to_contain_text("stays until you forget it")
    press(page, "Clear")
    expect(page.locator(".memory-note")).to_have_count(0)
    say(page, "Hello again")
    assert memories(server, key, "semantic") == ["I keep bees"]


def test_a_fact_shows_how_it_stands_and_its_last_day_can_be_changed(visit, server, key):
    later = (date.today() + timedelta(days=400)).isoformat()
    add(server, key, "I am on crutches", until="2020-03-01")
    add(server, key, "I am allergic to nuts", always=True)
    elsewhere = MemoryClient(InMemoryStore(), Scope("anyone", project="falcon"))
    elsewhere.remember("We deploy with Nomad")
    run(server, key, "memory", action="import", items=elsewhere.export().to_json()["memories"])
    page = visit(server, key, "#/memory")
    facts = section(page, "Facts about you")
    expect(facts.locator(".facts")).to_contain_text(
        ["YoursProject: \u2068falcon", "Always matters", "Ended on \u20681 Mar 2020"]
    )
    search(page, "Nomad")
    expect(section(page, "Matches")).to_contain_text("falcon")
    search(page, "crutches")
    expect(section(page, "Matches")).to_contain_text("Ended on")
    search(page, "")

    row = facts.locator("li", has_text="crutches")
    for before, after, mark in [("2020-03-01", later, "Until"), (later, "", "^Yours")]:
        press(row, "Correct")
        expect(facts.get_by_label("Last day").last).to_have_value(before)
        facts.get_by_label("Last day").last.fill(after)
        press(facts, "Save")
        expect(row.locator(".facts")).to_have_text(re.compile(mark))
        listed = run(server, key, "memory", action="list", kind="semantic")["memories"]
        assert [m["valid_until"] for m in listed if "crutches" in m["text"]] == [after or None]


def test_three_hundred_memories_are_a_short_page_whose_rest_stays_on_the_server(visit, server, key):
    at = "2026-01-01T00:00:00Z"
    items = [{"kind": "semantic", "text": f"I own hive {n}", "at": at} for n in range(150)]
    run(server, key, "memory", action="import", items=items)
    record(server, key, *((f"Parcel {n}?", f"It is **late** <b>{n}</b>") for n in range(150)))
    page = visit(server, key, "#/memory")
    address = page.url
    page.goto("about:blank")  # Or a late answer to the first visit could be taken for this one.
    with page.expect_response("**/api/memory?*") as answer:
        page.goto(address)
    assert len(answer.value.json()["memories"]) == 10
    facts, turns = section(page, "Facts about you"), section(page, "What was said")
    expect(facts.locator(".count")).to_have_text("150")
    expect(turns.locator("strong").first).to_have_text("late")
    expect(turns.locator(".replied").first).to_contain_text("<b>149</b>")
    assert page.locator(".page").bounding_box()["height"] < 3 * page.viewport_size["height"]

    page.get_by_label("Section").select_option(label="Facts about you")
    expect(page.locator(".rows li")).to_have_count(25)
    for shown in (75, 125, 150):
        press(facts, "Show more")
        expect(page.locator(".rows li")).to_have_count(shown)
    expect(facts.get_by_role("button", name="Show more")).to_be_hidden()


@pytest.mark.parametrize("language", ["en", "ar", "fa"])
def test_a_reply_lists_what_the_model_was_shown_to_correct_or_forget(visit, server, key, language):
    says = strings(language)
    add(server, key, "I keep bees")
    add(server, key, "Answer briefly", kind="procedural")
    page = visit(server, key, f"?lang={language}")
    reply = say(page, "What should I plant?")
    add(server, key, "I have a pond")
    press(reply, says["explain.title"])
    shown = page.get_by_role("dialog", name=says["explain.title"])
    expect(shown).to_contain_text(says["explain.about"])
    assert sorted(shown.locator(".said").all_text_contents()) == ["Answer briefly", "I keep bees"]

    facts = shown.locator("section", has_text=says["memory.semantic"])
    for text in ("I keep goats", "I keep hens"):
        press(facts, says["memory.correct"])
        facts.locator("textarea").fill(text)
        press(facts, says["save"])
        expect(facts.locator(".said")).to_have_text(["I keep bees", text])
    press(facts, says["memory.forget"])
    press(page.get_by_role("dialog", name=says["memory.forgetTitle"]), says["memory.forget"])
    expect(shown.locator(".said")).to_have_text(["Answer briefly"])
    assert memories(server, key, "semantic") == ["I have a pond"]


def test_a_kind_that_the_project_declared_is_listed(visit, strict_server, key, admin_key):
    add(strict_server, key, "We use Postgres", kind="decision")
    shared = add(strict_server, admin_key, "No Friday releases", kind="decision", for_team=True)
    page = visit(strict_server, key, "#/memory")
    expect(section(page, "design decisions").locator(".said")).to_have_text("We use Postgres")
    page.get_by_role("link", name="For the whole team").click()
    expect(section(page, "design decisions").locator(".said")).to_have_text("No Friday releases")
    run(strict_server, admin_key, "memory", action="forget", id=shared["id"], for_team=True)


def test_the_user_is_told_when_memory_is_full(visit, strict_server, key):
    record(strict_server, key, ("x" * 49_990, ""))
    page = visit(strict_server, key)
    reply = say(page, "Where is my parcel?")
    expect(reply).to_contain_text("Re: Where is my parcel?")
    expect(page.locator(".log .problem")).to_contain_text("Your memory is full")
    expect(box(page)).to_have_value("")
    press(reply, "Memories shown to the model")
    expect(page.get_by_role("dialog")).to_contain_text("no record of this reply")
