import pytest


@pytest.mark.parametrize(
    ("told", "asked", "opening"),
    [
        ("اسمي سارة وأعمل في الهندسة", "ما اسمي وما مهنتي؟", "قلتَ لي"),
        ("اسم من سارا است و مهندس هستم", "اسم و شغل من چیست؟", "به من گفته‌اید"),
        ("My name is Sara and I work in engineering", "what is my name and job", "You told me"),
    ],
)
async def test_a_new_thread_recalls_what_was_said(hafiz, told, asked, opening):
    await hafiz.say(told)
    reply = await hafiz.say(asked)
    assert reply.startswith(opening)
    assert told in reply


@pytest.mark.parametrize(
    ("old", "new", "unrelated", "asked"),
    [
        ("I live in Tehran", "I moved to Shiraz", "My name is Sara", "Where do I live?"),
        ("أسكن في طهران", "انتقلت إلى شيراز", "اسمي سارة", "أين أسكن؟"),
        ("در تهران زندگی می‌کنم", "به شیراز نقل مکان کردم", "اسمم ساراست", "کجا زندگی می‌کنم؟"),
    ],
)
async def test_the_newer_statement_leads_with_its_date(hafiz, old, new, unrelated, asked):
    for text in (old, new, unrelated):
        await hafiz.say(text)
    today = (await hafiz.memory("list"))[0]["at"][:10]
    assert (await hafiz.say(asked)).splitlines()[1:3] == [f"- «{t}» ({today})" for t in (new, old)]


@pytest.mark.parametrize(
    ("request_", "fact"),
    [
        ("Please remember that I am allergic to peanuts", "I am allergic to peanuts"),
        ("REMEMBER: my desk is 4B", "my desk is 4B"),
        ("تذكّر أن لوني المفضل أزرق", "لوني المفضل أزرق"),
        ("يادت باشه كه چای دوست دارم", "چای دوست دارم"),
    ],
)
async def test_an_explicit_request_saves_a_fact(hafiz, request_, fact):
    await hafiz.say(request_)
    assert await hafiz.texts("semantic") == [fact]


async def test_rules_and_forgetting_go_through_the_tools(hafiz):
    await hafiz.say("From now on answer briefly")
    await hafiz.say("Remember that I am allergic to peanuts")
    assert (await hafiz.say("Forget my shoe size")).startswith("I don't know")
    assert (await hafiz.say("Forget that I am allergic to peanuts")).startswith("Forgotten")
    assert await hafiz.texts("procedural") == ["From now on answer briefly"]
    assert "peanuts" not in await hafiz.everything_stored()


async def test_it_says_once_that_it_is_offline(hafiz):
    replies = [await hafiz.say(text, "one") for text in ("Remember I like tea", "Hello", "Bye")]
    assert ["OPENAI_API_KEY" in reply for reply in replies] == [True, False, False]


async def test_it_does_not_quote_what_is_unrelated(hafiz):
    await hafiz.say("I am allergic to peanuts")
    assert (await hafiz.say("What is the capital of Peru?")).startswith("I don't know")


async def test_repeating_a_question_does_not_bury_its_answer(hafiz):
    await hafiz.say("My name is Sara")
    for number in range(25):
        reply = await hafiz.say(f"What is my name, for time {number}?", "asking")
    assert "My name is Sara" in reply
