"""Forgetting takes what it names and nothing else. By default no model gives a verdict."""

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from hafiz_memory import KINDS, Kind
from memory_kit import call, everything_in, remember, results

FIRED, PILLS = "I was fired from my Python job.", "I take 100 mg of sertraline."


def repeating(word):
    return lambda asked: {"repeating": [n for n, text in asked["texts"].items() if word in text]}


@pytest.mark.parametrize(("fact", "count"), [(FIRED, 1), (FIRED, 30), ("I like Python.", 3)])
def test_a_subject_that_the_user_also_talks_about_gives_nothing_away(user, fact, count):
    saved = user.tell(fact)
    turns = [(f"Python tip {n}?", f"In Python, lists have a method {n}.") for n in range(count)]
    turns.append(("How do I sort?", "Python has sorted()."))
    for turn in turns:
        user.memory.record(*turn)
    echo = fact.replace("I was", "You were").replace("I ", "You ").replace("my", "your")
    user.memory.record("Any advice?", f"{echo} Take a walk.")
    user.say("Is Python slow?", "Python is fast enough.", thread="t", learn=False)
    user.say("Drop that, and explain sets", call("forget", id=saved.id), "Python has sets.")
    asked = ("Drop that, and explain sets", "Python has sets.")
    assert user.turns() == [*turns, ("Any advice?", "Take a walk."), asked]
    assert "Python is fast enough." in user.prompt(thread="t")


def test_an_arabic_verb_is_known_in_the_second_person(user):
    fact = user.tell("أنا أحب الرياضيات.")
    user.memory.record("ما فروع الرياضيات؟", "أنت تحب الرياضيات. من الرياضيات الجبر.")
    user.memory.forget(fact.id)
    assert user.turns() == [("ما فروع الرياضيات؟", "من الرياضيات الجبر.")]


def test_a_word_that_the_assistant_can_only_have_from_the_fact_is_held_back_and_judged(user):
    fact = user.tell(PILLS)
    for number in range(6):
        user.memory.record(f"Drink {number}?", "Mind your sertraline. Have tea.", thread="t")
    doubtful = user.memory.record("Name a drug", "Sertraline is an SSRI.", thread="t")
    assert doubtful.id in user.memory.forget(fact.id).ids()["held_back"]
    assert "ertraline" not in user.prompt("Drink? Name a drug") + user.exported()
    assert user.memory.list()[-1].held_back == ["Sertraline is an SSRI."]

    user.script.judge = lambda asked: repeating("your")(asked) if "texts" in asked else {}
    user.memory.reflect()
    assert [reply for _, reply in user.turns()] == ["Have tea."] * 6 + ["Sertraline is an SSRI."]
    assert "sertraline" not in user.stored()


def test_the_preview_is_the_plan_and_look_alikes_stay(user):
    longer = "I live in Berlin with my wife and our son, who has asthma."
    fact, other = user.tell("I live in Berlin."), user.memory.remember(longer)
    user.memory.remember("Book the Berlin office by phone.", kind="lesson", when="Booking a room")
    turn = user.memory.record("Where to?", "You said: I live in Berlin. Try Potsdam.")
    preview = user.memory.forget(fact.id, preview=True)
    assert user.memory.history(turn.id) == [turn] and user.line(fact.text) == fact
    assert [line.id for line in preview.linked] == [other.id]

    assert user.memory.forget(fact.id).losses == preview.losses
    assert user.texts() == [longer]
    assert user.texts("lesson") == ["Book the Berlin office by phone."]
    assert user.turns() == [("Where to?", "Try Potsdam.")]


def test_a_model_that_changes_its_mind_after_the_preview_is_not_asked(user):
    fact = user.tell(PILLS)
    user.memory.record("Ideas?", "Mind your antidepressant. Have tea.")
    user.script.judge = repeating("antidepressant")
    user.memory.forget(fact.id, preview=True)
    user.script.judge = repeating("tea")
    user.memory.forget(fact.id)
    assert user.turns() == [("Ideas?", "Have tea.")]


def test_the_tool_says_what_went_and_the_thread_goes_on_being_stored(user):
    fact = user.tell(PILLS, thread="t")
    said = "Forget that I take sertraline, and suggest a film."
    replies = call("forget", id=fact.id), "I forgot that you take sertraline. Watch Close-Up."
    assert f"fact [{fact.id}]" in results(user.say(said, *replies, thread="t"))[-1]
    user.say("Who made it?", "Kiarostami.", thread="t")
    assert user.turns() == [
        ("and suggest a film.", "Watch Close-Up."),
        ("Who made it?", "Kiarostami."),
    ]
    assert "sertraline" not in everything_in(user.script.requests[-1]) + user.stored()


def test_a_wrong_id_loses_nothing(user):
    calls = [call("forget", id="nothing"), remember("I keep bees.")]
    messages = user.say("Forget it. I keep bees.", calls, "Noted.")
    assert "Nothing was forgotten" in results(messages)[0]
    assert user.turns() == [("Forget it. I keep bees.", "Noted.")]


def test_two_forgets_in_one_reply_both_hold(either):
    user, facts = either(), ["I am diabetic.", "I owe Karim money."]
    said = " ".join([*facts, "I keep bees."])
    user.say(said, list(map(remember, facts)), thread="t")
    user.say("Forget those two", [call("forget", id=user.line(fact).id) for fact in facts])
    sent = user.prompt(thread="t") + user.prompt(said="Bees?") + user.stored()
    assert "diabetic" not in sent and "Karim" not in sent
    assert user.texts("episodic") == ["I keep bees.", "Forget those two"]


def test_a_turn_that_ends_while_a_forget_waits_for_its_model_loses_it_too(user):
    fact = user.tell(PILLS)
    user.memory.record("Hello", "Hi.")

    def judge(asked):
        user.say("Wine?", "You take 100 mg of sertraline. Have tea.", thread="t")
        return {"repeating": []}

    user.script.judge = judge
    user.memory.forget(fact.id)
    assert user.turns()[-1] == ("Wine?", "Have tea.")
    assert "sertraline" not in user.stored() + user.prompt(thread="t")


def test_a_forget_in_the_middle_of_a_turn_holds_for_the_rest_of_it(user):
    fact = user.tell(PILLS)

    def reply(messages):
        user.memory.forget(fact.id)
        return call("search_memory", query="sertraline 100 mg")

    user.say("Wine?", reply, "Have tea.", thread="t")
    assert "sertraline" not in everything_in(user.script.requests[-1])


@tool
def note(text: str) -> str:
    """Write a note."""
    return f"Wrote: {text}"


ECHO = "You take 100 mg of sertraline."
REASONING = {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": ECHO}]}


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize(
    "replies",
    [
        [f"{ECHO} Have tea."],
        [call("note", text=ECHO), "Have tea."],
        [AIMessage(ECHO, tool_calls=[call("note", text="Tea")]), "Have tea."],
        [AIMessage([REASONING, {"type": "text", "text": "Have tea."}])],
        [AIMessage("Have tea.", additional_kwargs={"reasoning_content": ECHO})],
    ],
    ids=["reply", "tool", "before a tool", "reasoning block", "reasoning field"],
)
def test_no_other_thread_sends_it(someone, replies, learn):
    user = someone(agent={"tools": [note]})
    fact = user.tell(PILLS)
    user.say("Wine?", *replies, thread="t", learn=learn)
    user.memory.forget(fact.id)
    sent = user.prompt(thread="t")
    assert "sertraline" not in sent + user.exported("t") and "Have tea." in sent


def test_a_fact_that_was_saved_a_turn_later_leaves_that_call_too(user):
    user.say("I am 30", thread="t")
    user.say("Save that", remember("I am 30"), thread="t")
    user.memory.forget(user.line("I am 30").id)
    assert "I am 30" not in user.prompt(thread="t")


def test_a_call_that_saved_another_fact_of_the_turn_stays_as_it_was(user):
    user.say(f"{PILLS} I keep bees.", [remember(PILLS), remember("I keep bees.")], thread="t")
    user.memory.forget(user.line(PILLS).id)
    assert "sertraline" not in user.prompt(thread="t")
    assert user.script.requests[-1][2].tool_calls[1]["args"]["text"] == "I keep bees."


def test_a_forgotten_turn_is_gone_from_replies_that_repeat_one_of_its_sentences(user):
    turn = user.memory.record(
        "My brother Navid was arrested in Izmir. Suggest a quick vegetarian dinner recipe with "
        "aubergines, chickpeas, tomatoes, coriander and yoghurt for seventeen hungry guests."
    )
    user.memory.record("News?", "Your brother Navid was arrested in Izmir. Call a lawyer.")
    user.memory.forget(turn.id)
    assert user.turns() == [("News?", "Call a lawyer.")]


def test_repeats_are_looked_for_in_a_kind_of_ones_own(someone):
    user = someone(kinds=[*KINDS, Kind("notes", "note", "Notes")])
    fact = user.tell(PILLS)
    user.memory.remember(f"For the doctor: {PILLS}", kind="note")
    user.memory.remember("Buy tea.", kind="note")
    user.memory.forget(fact.id)
    assert user.texts("note") == ["Buy tea."]


@pytest.mark.parametrize(
    ("fact", "echo", "rest", "word"),
    [
        ("I am diabetic.", "As you are diabetic, skip the cake.", "Have tea.", "diabetic"),
        ("أنا مصاب بالسكري.", "بما أنك مصاب بالسكري فتجنب الحلوى.", "اشرب الشاي.", "سكري"),
        ("من دیابت دارم.", "چون شما ديابت داريد، شیرینی نخورید.", "چای بنوشید.", "ابت"),
    ],
)
def test_a_plain_echo_goes_in_each_language(user, fact, echo, rest, word):
    saved = user.tell(fact)
    user.say("?!", f"{rest} {echo}", thread="t")
    user.memory.forget(saved.id)
    sent = user.prompt(thread="t")
    assert word not in sent + user.exported("t") and rest in sent


def test_forgetting_a_correction_that_was_edited_away_keeps_what_holds_again(user):
    user.say("Hello", thread="t")
    old = user.tell("I live in Amman")
    user.say("I live in Cairo", remember("I live in Cairo", replaces=old.revision), thread="t")
    user.say("Never mind", thread=user.before_turn("t", 1))
    [left] = user.memory.list(kind="fact", edited_away=True)
    user.memory.forget([left.revision])
    assert (user.texts(), "Cairo" in user.stored()) == (["I live in Amman"], False)


@pytest.mark.parametrize("both", [True, False])
def test_a_like_fact_is_reported_as_held_unless_the_same_reply_forgets_it(user, both):
    facts = [user.tell(text) for text in ("I live in Berlin", "I live in Berlin with my wife")]
    calls = [call("forget", id=fact.id) for fact in facts[: 1 + both]]
    assert ("still held" in str(results(user.say("Forget Berlin", calls)))) is not both
