"""The assistant as it runs with no key."""

import re

import pytest

from agent.offline.intents import intent_of
from agent.offline.phrases import SAYS
from hafiz.samples import HANDBOOK
from store_config.text import language
from tests.rag.support import Library


@pytest.fixture
async def samples(hafiz, store):
    await Library(store).add({path.name: path.read_text("utf-8") for path in HANDBOOK.glob("*.md")})
    return hafiz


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
        ("من در تهران زندگی می‌کنم", "به شیراز نقل مکان کردم", "اسمم ساراست", "کجا زندگی می‌کنم؟"),
    ],
)
async def test_the_newer_statement_leads_with_its_date(hafiz, old, new, unrelated, asked):
    for text in (unrelated, old, new):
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


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("چند روز مرخصی دارم؟", "26 days"),
        ("چند روز مرخصی دارم", "26 days"),
        ("كم يوم إجازة لي في السنة؟", "26 days"),
        ("how much vacation do i get", "26 days"),
        ("Tell me the parental leave policy", "20 weeks"),
        ("parental leave", "20 weeks"),
        ("What does the handbook say about parental leave?", "20 weeks"),
        ("اشرح لي بدل السفر", "٦٠ دولارًا"),
        ("ساعت کاری را توضیح بده", "۱۰ تا ۱۵"),
    ],
)
async def test_the_samples_answer_however_the_question_is_put(samples, asked, answer):
    reply = await samples.say(asked)
    assert answer in reply
    assert "[1]" in reply


async def test_a_request_is_never_quoted_back_as_a_memory(samples):
    for text in ("Tell me the parental leave policy", "parental leave", "Explain the gym policy"):
        await samples.say(text)
    for asked in ("How long is parental leave?", "What is the gym policy?"):
        assert "You told me" not in await samples.say(asked)


@pytest.mark.parametrize(
    ("text", "kind", "rest"),
    [
        ("Please tell me about sick leave.", "question", "sick leave."),
        ("I’d like to know the hotel limit", "question", "the hotel limit"),
        ("does the company pay for internet", "question", "does the company pay for internet"),
        ("می خوام بدونم سقف وام", "question", "سقف وام"),
        ("از این به بعد کوتاه توضیح بده", "set_rule", "کوتاه توضیح بده"),
        ("Remember to tell me the time", "remember", "to tell me the time"),
        ("Will is my brother", "statement", "Will is my brother"),
        ("", "statement", ""),
        ("What does the handbook say about sick leave?", "question", "sick leave"),
        ("من الآن أجب باختصار", "set_rule", "أجب باختصار"),
        ("من الان در شیراز هستم", "statement", "من الان در شیراز هستم"),
        ("همیشه به پارک می‌روم", "statement", "همیشه به پارک می‌روم"),
    ],
)
def test_intents(text, kind, rest):
    assert intent_of(text) == (kind, rest)


@pytest.mark.parametrize(
    "text", ["I like tea", "Hello there", "اسمي سارة", "أسكن طهران", "مهندسم", "سلام", "Nice work!"]
)
async def test_small_talk_and_news_of_oneself_are_not_searched_for(samples, text):
    state = await samples.send(text)
    assert [message.type for message in state["messages"]] == ["human", "ai"]


@pytest.mark.parametrize(
    "asked",
    [
        "Do I get leave for my wedding?",
        "How many days of bereavement leave do I get?",
        "How long is study leave?",
        "حقوقم چقدره؟",
    ],
)
async def test_nothing_is_found_for_a_subject_that_is_in_no_passage(samples, asked):
    assert (await samples.say(asked)).startswith(tuple(SAYS["unknown"].values()))


async def test_a_result_is_a_whole_passage_with_the_words_that_it_lacks(samples):
    title, passage, lacking, *_ = (await samples.say("How often are phones replaced?")).split(
        "\n\n"
    )
    assert (title, lacking) == ("Search results:", "Words not found: phones")
    assert re.fullmatch(r"> Laptops are replaced .* locked remotely\. \[1\]", passage)


async def test_a_follow_up_finds_its_own_subject(samples):
    await samples.say("كم بدل السفر اليومي؟", "t")
    assert "١٥٠" in await samples.say("وماذا عن الفندق؟", "t")


async def test_a_passage_of_several_lines_keeps_its_mark(hafiz, empty):
    await empty.add({"vpn.md": "To connect to the VPN, run:\n\n```sh\nvpn up hosts[1]"})
    state = await hafiz.send("How do I connect to the VPN?")
    assert "> vpn up hosts[1]\n> ```\n>\n> [1]" in state["messages"][-1].text
    assert state["sources"] == ["vpn.md"]


def with_lease(text):
    lease = "# Lease\n\n## Rent\n\nThe rent is 900 euros.\n\n## Notice\n\nGive 45 days of notice."
    file = {"type": "text-plain", "text": lease, "mime_type": "text/plain", "title": "lease.md"}
    return {"role": "user", "content": [{"type": "text", "text": text}, file]}


async def test_an_attachment_is_searched_in_its_own_turn_and_in_later_ones(samples):
    reply = await samples.say(with_lease("How many days of notice do I give?"), "t")
    assert "> Give 45 days of notice. (lease.md)" in reply
    assert "[1]" not in reply
    assert "900 euros" in await samples.say("What is the rent?", "t")
    reply = await samples.say("How long is parental leave?", "t")
    assert "20 weeks" in reply
    assert "lease.md" not in reply


@pytest.mark.parametrize("text", ["", "Summarise this", "What is this?"])
async def test_an_attachment_without_a_question_is_shown(samples, text):
    assert "(lease.md)" in await samples.say(with_lease(text))


async def test_it_saves_what_is_asked_in_a_thread_that_has_read_documents(samples):
    await samples.say("How long is parental leave?", "t")
    await samples.say("Remember that my desk is 4B", "t")
    assert await samples.texts("semantic") == ["my desk is 4B"]


@pytest.mark.parametrize(
    "text", ["Hello", "Good morning", "What can you do?", "السلام عليكم", "چه کارهایی می‌تونی بکنی؟"]
)
async def test_a_greeting_is_told_what_it_can_do(hafiz, text):
    assert (await hafiz.say(text)).startswith(SAYS["help"][language(text)])


@pytest.mark.parametrize(
    ("second", "kept"),
    [("Forget my manager", []), ("Forget my manager is Omar", ["Lina"]), ("No", ["Lina", "Omar"])],
)
async def test_when_several_memories_fit_it_lists_them_before_it_forgets(hafiz, second, kept):
    for text in ("I like tea", "Remember that my manager is Omar", "My manager is Lina now"):
        await hafiz.say(text)
    assert re.search(r"would forget.*\n.*Lina.*\n.*Omar", await hafiz.say("Forget my manager", "t"))
    await hafiz.say(second, "t")
    assert re.findall("Lina|Omar", await hafiz.say("Who is my manager?")) == kept
    assert "I like tea" in await hafiz.texts("episodic")


async def test_it_shows_an_answer_that_an_admin_gave_the_team(hafiz):
    asked = "Where can I park my bicycle?"
    await hafiz.memory("add", kind="lesson", when=asked, text="In the yard.", for_team=True)
    assert re.match(r"From your team:\n.*In the yard", await hafiz.say(asked))


LIFE = [
    "My name is Sara",
    "I live in Tehran",
    "I work at Acme",
    "My favourite colour is blue",
    "My sister lives in Berlin",
    "I moved to Shiraz",
    "I changed jobs, I'm at Globex now",
    "Actually my favourite colour is green",
    "I went to Paris on holiday",
]


async def test_among_many_memories_the_related_ones_are_shown_newest_first(hafiz):
    for text in LIFE:
        await hafiz.say(text, "life")
    expected = {
        "What is my name?": "Sara",
        "Where do I live?": "Shiraz.*Tehran",
        "Where do I work?": "Globex.*Acme",
        "Tell me my favourite colour": "green.*blue",
        "Where does my sister live?": "Berlin",
    }
    for asked, pattern in expected.items():
        assert re.search(pattern, await hafiz.say(asked), re.DOTALL), asked
    for asked in ("What is my favourite film?", "What car do I drive?", "What is my phone number?"):
        assert (await hafiz.say(asked)).startswith("I don't know"), asked


async def test_a_corrected_fact_is_not_quoted_from_the_turn_that_gave_it(hafiz):
    await hafiz.say("Remember that my desk is 4B")
    [fact] = await hafiz.memory("list", kind="semantic")
    await hafiz.memory("edit", revision=fact["revision"], text="my desk is 7C")
    reply = await hafiz.say("Where is my desk?")
    assert "7C" in reply
    assert "4B" not in reply


@pytest.mark.parametrize(
    "asked", ["What do you know about me?", "ماذا تعرف عني؟", "دربارهٔ من چی می‌دونی؟"]
)
async def test_it_tells_what_it_knows_of_the_user(samples, asked):
    for text in ("I am allergic to peanuts", "My desk is 4B"):
        await samples.say(text)
    lines = (await samples.say(asked)).splitlines()[1:3]
    assert [line.split("»")[0] for line in lines] == [
        "- «My desk is 4B",
        "- «I am allergic to peanuts",
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("How long is parental leave?", "And how long must a password be?"),
        ("كم بدل السفر اليومي؟", "أين أسكن؟"),
    ],
)
async def test_a_new_subject_does_not_inherit_the_last(samples, first, second):
    await samples.say("أسكن في طهران")
    await samples.say(first, "t")
    reply = await samples.say(second, "t")
    assert re.search("Passwords|طهران", reply)
    assert not re.search("weeks|دولار|not found", reply)


@pytest.mark.parametrize("text", ["Remember that I keep bees", "I keep bees."])
async def test_a_private_message_is_told_that_nothing_was_kept(hafiz, text):
    assert (await hafiz.say(text, learn=False)).startswith(SAYS["private"]["en"])


@pytest.mark.parametrize(
    ("told", "request_", "gone", "stays"),
    [
        ("I am diabetic so I cycle to Oslo", "Forget that I am diabetic", "diabetic", "to Oslo"),
        ("I keep bees. My manager is Omar.", "Forget my manager", "Omar", "I keep bees"),
        ("من دیابت دارم و در شیراز معلم هستم", "فراموش کن که دیابت دارم", "دیابت", "در شیراز"),
    ],
)
async def test_forgetting_takes_only_what_it_names(hafiz, told, request_, gone, stays):
    for _ in range(2):
        await hafiz.say(told)
    assert (await hafiz.say(request_)).startswith(SAYS["forgot"][language(request_)])
    assert gone not in await hafiz.everything_stored()
    assert stays in (await hafiz.texts("episodic"))[0]


async def test_a_fact_that_says_more_than_was_named_is_shown_before_it_goes(hafiz):
    await hafiz.say("Remember that I am diabetic and I live in Oslo")
    assert "would forget" in await hafiz.say("Forget that I am diabetic")
    assert await hafiz.texts("semantic") == ["I am diabetic and I live in Oslo"]


async def test_the_line_that_answers_comes_before_newer_ones_that_are_like_it(hafiz):
    await hafiz.say("My sister's name is Mina.")
    for whose in ("brother", "mother", "cat", "dentist", "neighbour", "landlord"):
        await hafiz.say(f"My {whose}'s name is Alex.")
    assert "Mina" in (await hafiz.say("What is my sister's name?")).splitlines()[1]
