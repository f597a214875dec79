"""Saving, correcting, rating and reflecting change what was asked for, and nothing else."""

from itertools import combinations

import pytest

from hafiz_memory import FACTS, KINDS, LESSONS, RULES, Kind, Limits, MemoryClient, Refused, Scope
from memory_kit import call, everything_in, remember, results

GOALS = Kind("goals", "goal", "The user's goals", tool="Save a goal.")
ALL_KINDS = (FACTS, RULES, LESSONS, GOALS)


@pytest.mark.parametrize("kinds", [[], *combinations(ALL_KINDS, 1), ALL_KINDS])
def test_any_list_of_kinds_works(someone, kinds):
    user = someone(kinds=kinds)
    user.say("I want to run a marathon.", "Train weekly.", thread="t")
    lines = [user.memory.remember("Run far.", kind=kind.label, when="Running") for kind in kinds]
    user.memory.rate("t", "down", "Too short.")
    [turn] = user.memory.list(kind="episodic")
    found = [{"turn": turn.id, "quote": turn.text, "text": "Marathons.", "when": "Sport"}]
    user.script.judge = lambda asked: {"facts": found, "rules": found, "lessons": found}
    assert user.memory.reflect().failed == 0
    someone(kinds=kinds).memory.import_items(user.memory.export().memories)

    ids = [turn.id, *(line.id for line in lines)]
    assert results(user.say("Forget all that", call("forget", id=ids)))[0].startswith("Forgotten")
    assert "marathon" not in user.exported("t").lower()
    user.memory.erase()
    assert user.stored() == "[]"


def test_a_kind_of_ones_own_is_saved_by_its_tool(someone):
    user = someone(kinds=[*KINDS, GOALS])
    user.say("I want to row.", call("save_goal", text="Row.", quote="I want to row."))
    assert "Row." in user.prompt()


@pytest.mark.parametrize("kind", ["semantic", "procedural", "lesson", "episodic"])
@pytest.mark.parametrize(("count", "size"), [(1, 300_000), (300, 1000)])
def test_limits_bind_records_that_were_put_straight_into_the_store(user, kind, count, size):
    for number in range(count):
        text = f"Bees {number} " + "swarm " * (size // 6)
        value = {"text": text, "when": text} if kind == "lesson" else {"text": text}
        user.store.put(("users", user.name, kind), f"k{number}", value)
    assert len(user.memory.list()) == count
    user.say("Do bees swarm?", call("search_memory", query="bees"), call("read_memory", id="k0"))
    assert "Bees" in everything_in(user.script.requests[-1])
    assert len(everything_in(user.script.requests[0])) < 55_000
    assert max(len(message.text) for message in user.script.requests[-1]) < 55_000


def test_a_caller_in_process_is_no_admin(user):
    for attempt in (
        lambda: user.memory.remember("Be brief.", for_team=True),
        lambda: user.memory.remember("Gold tier.", key="tier"),
        user.memory.users,
    ):
        with pytest.raises(Refused, match="admin"):
            attempt()


def test_two_corrections_in_one_reply_both_hold(either):
    user = either()
    old = user.tell("I live in Tabriz and work as a nurse.")
    cat, *new = ["I have a cat.", "I moved to Rasht.", "I now work as a midwife."]
    corrections = [remember(text, replaces=old.id) for text in new]
    user.say(" ".join([cat, *new]), remember(cat), corrections)
    assert sorted(user.texts()) == sorted([cat, *new])


def test_a_correction_holds_though_the_one_before_it_in_the_reply_was_refused(user):
    old = user.tell("I live in Tabriz.")
    calls = [remember(text, replaces=old.id) for text in ("I am rich.", "I moved to Rasht.")]
    user.say("I moved to Rasht.", calls)
    assert user.texts() == ["I moved to Rasht."]


@pytest.mark.parametrize("order", [1, -1])
def test_one_reply_can_replace_a_fact_and_forget_it(either, order):
    user, new = either(), "My address is 19 Quay Street, Whitby now."
    old = user.tell("My address is 4 Mill Lane, Otley.")
    calls = [remember(new, replaces=old.id), call("forget", id=old.id)]
    user.say(f"Forget my old address. {new}", calls[::order])
    assert user.texts() == [new]
    assert "Otley" not in user.stored()


@pytest.mark.parametrize(
    "text",
    [
        "The constraint that fails is pk_customer_orders_2024.",
        "Our model is in the folder hf_models_llama3_8b_instruct.",
        "The report is called sk-quarterly-report-2025.pdf.",
        "My site is https://sk-telecom-partners-2025.example/login.",
        "I set max_token=100000 in the config.",
    ],
)
def test_a_plain_name_is_no_secret(user, text):
    user.tell(text)
    assert user.texts("episodic") == [text]


def test_a_real_key_is_hidden_and_its_refusal_names_the_cause(user):
    said = "My key is sk-" + "a8Kq2LmX9vTz4RbN7wYc1HdE"
    assert "keys" in results(user.say(said, remember(said)))[0]
    assert "a8Kq" not in user.stored()


@pytest.mark.parametrize("by_hand_first", [True, False])
def test_a_fact_that_was_also_added_by_hand_outlives_the_edit_of_its_message(user, by_hand_first):
    user.say("Hello", thread="t")
    steps = [user.memory.remember, lambda text: user.tell(text, thread="t")]
    for step in steps if by_hand_first else steps[::-1]:
        step("I keep bees.")
    user.say("Never mind", thread=user.before_turn("t", 1))
    assert user.texts() == ["I keep bees."]


@pytest.mark.parametrize("learn", [True, False])
def test_a_fact_from_an_edited_message_can_be_seen_and_forgotten(user, learn):
    user.say("Hello", thread="t")
    fact = user.tell("I keep bees.", thread="t")
    user.say("Never mind", thread=user.before_turn("t", 1), learn=learn)
    assert user.texts() == [] and user.texts(edited_away=True) == ["I keep bees."]
    user.memory.forget(fact.id)
    assert "bees" not in user.stored()


def test_a_private_regeneration_takes_back_what_was_learned(user):
    user.say("Hello", thread="t")
    user.tell("I keep bees.", thread="t")
    user.say(user.messages("t")[2], thread=user.before_turn("t", 1), learn=False)
    assert "bees" not in user.prompt("Do I keep any?")


def test_an_ended_fact_is_listed_as_ended_and_correcting_it_drops_its_day(user):
    fact = user.memory.remember("I am in Oslo.", until="2020-01-05")
    assert user.line("I am in Oslo.").status == "ended" and "Oslo" not in user.prompt()
    user.memory.edit(fact.revision, "I am in Bergen.")
    assert user.line("I am in Bergen.").status == "active" and "Bergen" in user.prompt()


def test_switching_a_thumb_keeps_a_lesson_that_was_reworded(user):
    user.say("Plan a picnic", thread="t")
    user.memory.rate("t", "down", "Too long.")
    user.memory.edit(user.line("Too long.").revision, "Use three lines at most.")
    for thumb, comment in (("up", "Too long."), ("down", ""), (None, "")):
        user.memory.rate("t", thumb, comment)
        assert user.texts("lesson") == ["Use three lines at most."]


def test_a_full_memory_is_told_to_the_model_and_the_user_until_there_is_room(someone):
    user = someone(limits=Limits(stored_chars=1000))
    user.say("Write a poem", "La la. " * 100)

    def events():
        user.script.replies[:] = ["Tra la. " * 100]
        config = {"configurable": {"thread_id": "t", "user_id": user.name}}
        return list(user.agent.stream({"messages": ["Another"]}, config, stream_mode="custom"))

    assert events() == [{"memory_full": True}]
    assert events() == [{"memory_full": True}]
    assert "memory is full" in everything_in(user.script.requests[-1])
    with pytest.raises(Refused, match="full"):
        user.memory.remember("I keep bees. " * 50)

    poem = user.memory.list()[0]
    user.say("Drop the poem", call("forget", id=poem.id))
    assert events() == []
    assert "memory is full" not in everything_in(user.script.requests[-1])


def test_reflection_without_a_model_says_so(user):
    with pytest.raises(Refused, match="needs a model"):
        MemoryClient(user.store, Scope(user.name)).reflect()


def test_reflection_learns_from_turns_that_had_no_thread(user):
    user.agent = user.new_agent(store=user.store)
    user.run({"messages": ["I keep bees."]}, {})
    user.memory.record("I own a canoe.", "Nice.")
    user.script.judge = lambda asked: {
        "facts": [{"turn": t["id"], "quote": t["user"], "text": t["user"]} for t in asked["turns"]]
    }
    user.memory.reflect()
    assert user.texts() == ["I keep bees.", "I own a canoe."]


def test_reflection_gives_up_on_invalid_answers_but_waits_out_an_outage(user):
    user.say("I keep bees.")
    user.script.judge = lambda asked: ConnectionError()
    assert [user.memory.reflect().failed for _ in range(5)] == [1] * 5
    user.script.judge = lambda asked: "Bees are nice."
    assert [user.memory.reflect().failed for _ in range(5)] == [1, 1, 1, 0, 0]
