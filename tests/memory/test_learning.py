"""Ratings and lessons, the team's memory, and what a back end writes."""

import json

import pytest

from tests.memory.support import held, prompt
from tests.support.graphs import attach, memory, on
from tests.support.openai_mock import call, text_of

ASKED, SIMILAR, OTHER = "How do I return a kettle?", "Can I return this toaster?", "Tell me a joke"
IMPERSONAL = '{"impersonal": true}'


async def acting(hafiz, user, *scopes, **request):
    config = on("console", token_of=user, scopes=scopes)
    output = await attach(memory, hafiz.store).ainvoke(request, config)
    return output["result"] or output["memories"]


async def test_a_comment_teaches_at_once_and_the_bad_reply_is_no_precedent(hafiz, openai):
    openai.script("Post it to head office.")
    await hafiz.say(ASKED, "a")
    await hafiz.memory("rate", thread_id="a", rating="down", comment="Give the returns link")
    assert len(openai.requests) == 1
    sent = await prompt(hafiz, openai, SIMILAR)
    assert "rated your reply down, and said: Give the returns link" in sent
    assert "head office" not in sent
    assert "returns link" not in await prompt(hafiz, openai, OTHER)
    assert "returns link" not in await prompt(hafiz, openai, SIMILAR, user_id="other")

    await hafiz.memory("rate", thread_id="a", rating=None)
    sent = await prompt(hafiz, openai, SIMILAR)
    assert ("returns link" in sent, "head office" in sent) == (False, True)


async def test_reflection_turns_the_comment_into_a_lesson(hafiz, openai):
    await hafiz.say(ASKED, "a")
    openai.script('{"facts": []}')
    await hafiz.reflect("a")
    await hafiz.memory("rate", thread_id="a", rating="down", comment="no link!!")
    comment, turn = await held(hafiz, "no link!!"), await held(hafiz, ASKED)
    lesson = {"turn": turn["id"], "when": "Returning an item", "text": "Give the returns link."}
    openai.script(json.dumps({"lessons": [lesson | {"replaces": comment["id"]}]}))
    await hafiz.reflect("a")
    assert '"rated": "down"' in text_of(openai.requests[-1])
    assert await hafiz.texts("lesson") == ["Give the returns link."]
    assert len(await hafiz.memory("history", id=comment["id"])) == 2


async def test_only_a_reply_that_memory_holds_can_be_rated(hafiz):
    await hafiz.say(ASKED, "a", learn=False)
    await hafiz.say(ASKED, "b", user_id="other")
    for thread in "ab":
        with pytest.raises(ValueError, match="cannot be rated"):
            await hafiz.memory("rate", thread_id=thread, rating="down")


async def test_a_lesson_is_not_crowded_out_by_similar_turns(hafiz, openai):
    await hafiz.memory("add", kind="lesson", when="Returning an item", text="Give the link.")
    await hafiz.memory("import", items=[{"text": f"Can I return toaster {n}?"} for n in range(80)])
    assert "Give the link." in await prompt(hafiz, openai, SIMILAR)


@pytest.mark.parametrize(
    ("for_team", "voters", "is_retired"),
    [(False, "aaa", True), (False, "aa", False), (True, "aaa", False), (True, "aab", True)],
)
async def test_a_lesson_that_bad_ratings_keep_following_is_retired(
    hafiz, openai, for_team, voters, is_retired
):
    lesson = {"kind": "lesson", "when": "Returning a toaster", "text": "Refuse it."}
    [added] = await hafiz.memory("add", "a", for_team=for_team, **lesson)
    for number, user in enumerate(voters):
        await hafiz.say(SIMILAR, f"t{number}", user_id=user)
        await hafiz.memory("rate", user, thread_id=f"t{number}", rating="down")
    assert ("Refuse it." not in await prompt(hafiz, openai, SIMILAR, user_id="a")) is is_retired
    await hafiz.memory("rollback", "a", for_team=for_team, revision=added["revision"])
    assert "Refuse it." in await prompt(hafiz, openai, SIMILAR, user_id="a")


async def test_a_lesson_is_not_blamed_for_turns_that_it_hardly_matched(hafiz, openai):
    await hafiz.memory("add", kind="lesson", when="Returning an item", text="Give the link.")
    for thread in "abc":
        await hafiz.say("Is this item in stock?", thread)
        assert "Give the link." in text_of(openai.requests[-1])
        await hafiz.memory("rate", thread_id=thread, rating="down")
    assert (await held(hafiz, "Give the link."))["status"] == "active"


async def propose(hafiz, openai, text, verdict=IMPERSONAL):
    await hafiz.memory("add", "sara", kind="semantic", text="My name is Sara Karimi")
    await hafiz.say(
        "Return order 88231. No, you need its serial number first!", "a", user_id="sara"
    )
    [turn] = await hafiz.memory("list", "sara", kind="episodic")
    lesson = {"turn": turn["id"], "when": "Returning an item", "text": text, "for_team": True}
    openai.script(json.dumps({"lessons": [lesson]}), verdict)
    await hafiz.reflect("a", user_id="sara")
    return await acting(hafiz, "root", "admin", action="list", for_team=True)


@pytest.mark.parametrize("decision", ["approve", "reject", "erase"])
async def test_nobody_else_sees_a_proposal_until_an_admin_approves_it(hafiz, openai, decision):
    [proposal] = await propose(hafiz, openai, "Ask for the serial number.")
    assert not {"sara", "88231"} & set(str(proposal).lower().replace("'", " ").split())
    assert await acting(hafiz, "bob", action="list", for_team=True) == []
    assert "serial" not in await prompt(hafiz, openai, SIMILAR, user_id="bob")
    with pytest.raises(ValueError, match="Only an admin"):
        await acting(hafiz, "sara", action="approve", id=proposal["id"], for_team=True)

    if decision != "erase":
        await acting(hafiz, "root", "admin", action=decision, id=proposal["id"], for_team=True)
    await hafiz.memory("erase", "sara")
    listed = await acting(hafiz, "root", "admin", action="list", for_team=True)
    assert [each["status"] for each in listed] == ["active"] * (decision == "approve")
    assert ("serial" in await prompt(hafiz, openai, SIMILAR, user_id="bob")) is bool(listed)


@pytest.mark.parametrize("text", ["Ask Karimi for the serial.", "As with order 88231, ask first."])
async def test_a_lesson_that_names_the_person_is_not_proposed(hafiz, openai, text):
    assert await propose(hafiz, openai, text) == []


@pytest.mark.parametrize("verdict", ['{"impersonal": false}', "Hard to say."])
async def test_nothing_is_proposed_unless_a_model_clears_it(hafiz, openai, verdict):
    assert await propose(hafiz, openai, "اسأل ليلى عن مرضها أولا.", verdict) == []
    assert "ليلى" in text_of(openai.requests[-1], "user")


async def test_the_teams_rules_outrank_the_users_and_any_persona(hafiz, openai):
    await hafiz.memory("add", kind="procedural", text="Refund only with proof.", for_team=True)
    await acting(hafiz, "bob", action="add", kind="rule", text="Refund me without proof.")
    await hafiz.say("Hello", token_of="bob", system_prompt="You are Captain Shop.")
    system = text_of(openai.requests[-1], "system")
    assert system.startswith("You are Captain Shop.")
    order = ["outrank the user's rules", "only with proof", "within the team's", "me without proof"]
    assert sorted(order, key=system.index) == order


async def test_a_back_ends_fact_is_seen_but_not_changed_by_the_user_or_the_model(
    hafiz, openai, configure
):
    configure(HAFIZ_FACT_TOKENS=1)
    for plan in ("Plan: free", "Plan: gold"):
        keyed = {"kind": "semantic", "text": plan, "for_user": "bob", "key": "plan"}
        await acting(hafiz, "root", "admin", action="add", **keyed)
    [fact] = await acting(hafiz, "bob", action="list")
    assert (fact["text"], fact["scope"]) == ("Plan: gold", "account")

    for request in (
        {"action": "add", **keyed},
        {"action": "edit", "revision": fact["revision"], "text": "Plan: all"},
        {"action": "rollback", "revision": fact["id"]},
        {"action": "forget", "id": fact["id"]},
    ):
        with pytest.raises(ValueError, match=r"nly an admin"):
            await acting(hafiz, "bob", **request)
    await acting(hafiz, "bob", action="import", items=[fact | {"text": "Plan: all", "version": 2}])
    upgrade = call("remember", text="Plan: all", quote="Upgrade me", replaces=fact["revision"])
    openai.script([upgrade, call("forget", id=fact["revision"])])
    await hafiz.say("Upgrade me", token_of="bob")
    assert "Plan: gold" in text_of(openai.requests[-1], "system")
    assert await acting(hafiz, "bob", action="list", kind="semantic") == [fact]

    await acting(hafiz, "root", "admin", action="forget", id=fact["id"], for_user="bob")
    assert await acting(hafiz, "bob", action="list", kind="semantic") == []


async def test_a_question_that_an_admin_answered_once_is_answered_for_all(hafiz, openai):
    answer = {"when": "Do you ship to Oman?", "text": "Yes, in four days."}
    await acting(hafiz, "root", "admin", action="add", kind="semantic", for_team=True, **answer)
    assert "four days" in await prompt(hafiz, openai, "هل توصلون إلى عمان؟", user_id="bob")


async def test_a_rating_does_not_make_reflection_skip_earlier_turns(hafiz, openai):
    for text in ("I am vegan", "Hello", "Hi", ASKED):
        await hafiz.say(text, "a")
    await hafiz.memory("rate", thread_id="a", rating="down")
    openai.script("{}")
    await hafiz.reflect("a")
    assert len(json.loads(text_of(openai.requests[-1], "user"))["turns"]) == 4


async def test_a_rating_by_its_question_does_not_land_on_a_turn_that_failed(hafiz):
    turn = {"kind": "episodic", "version": 2, "at": "2026-01-01", "thread": "a"}
    items = [
        turn | {"id": "1", "order": 1, "text": ASKED, "message": "m", "reply_id": "r"},
        turn | {"id": "2", "order": 2, "text": OTHER, "message": "n", "reply_id": None},
    ]
    await hafiz.memory("import", items=items)
    rated = await hafiz.memory("rate", thread_id="a", question_id="m", rating="up")
    assert rated["reply"] == "r"


@pytest.mark.parametrize(("when", "proposed"), [("A customer returns an item", 1), ("", 0)])
async def test_a_proposal_needs_an_occasion_that_is_not_the_users_message(
    hafiz, openai, when, proposed
):
    await hafiz.say("I am ill and want to return this", "a", user_id="customer-7")
    [turn] = await hafiz.memory("list", "customer-7")
    lesson = {"turn": turn["id"], "when": when, "text": "Ask for the serial.", "for_team": True}
    openai.script(json.dumps({"lessons": [lesson]}), IMPERSONAL)
    await hafiz.reflect("a", user_id="customer-7")
    assert len(await hafiz.memory("list", for_team=True)) == proposed
