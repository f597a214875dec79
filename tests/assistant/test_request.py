"""What a request to the model holds: a constant start, then notes, attachments and errors."""

import base64
import json
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage

from agent.access import Refused
from agent.prompts import clock
from tests.support.features import has
from tests.support.graphs import on
from tests.support.openai_mock import Ending, Error, call, text_of

NOTES = "The gate code is K7741."
PNG = {"type": "image", "base64": base64.b64encode(b"\x89PNG").decode(), "mime_type": "image/png"}
LINK = {"type": "file", "url": "https://example.com/a.pdf"}
READ = pytest.mark.needs("hafiz/readers")


@pytest.fixture(autouse=True)
def files_are_read_in_this_process(monkeypatch):
    """A process for each file is slow. tests/readers/test_isolated.py tests those."""
    if has("hafiz/readers"):
        from hafiz.readers import isolated

        def run(data, arguments, *limits):
            suffix, mime_type, _ = arguments
            return isolated._answer(data, suffix, mime_type)

        monkeypatch.setattr(isolated, "_run", run)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def attaching(*blocks, text="See this"):
    return HumanMessage([{"type": "text", "text": text}, *blocks])


def file(text=NOTES, name="notes.txt"):
    return {"type": "file", "base64": encoded(text), "mime_type": "x/y", "filename": name}


def sent_before_the_notes(openai):
    return text_of(openai.requests[-1], "user").partition("<notes>")[0]


async def test_each_request_starts_as_the_one_before_did(hafiz, openai):
    openai.script(call("set_rule", text="Be brief", quote="Be brief"), "OK.")
    openai.script(call("remember", text="I have a nut allergy", quote="allergic to nuts"), "OK.")
    for text, context in (
        ("Be brief", {}),
        ("I'm allergic to nuts", {}),
        ("A poem", {"learn": False}),
    ):
        await hafiz.say(text, "a", **context)
    first, second, *_, last = openai.requests
    assert second["messages"][:2] == first["messages"]
    assert "<notes>" not in str(last["messages"][1:-1])
    await hafiz.say("Another", "a")
    assert openai.requests[-1]["messages"][: len(last["messages"]) - 1] == last["messages"][:-1]
    assert len({str(each["tools"]) for each in openai.requests}) == 1
    assert all(held in text_of(last, "system") for held in ("nut allergy", "] Be brief"))
    assert "<notes>" not in str(await hafiz.state("a"))


def test_the_clock_has_the_weekday_the_zone_and_three_calendars():
    assert clock(datetime(2026, 3, 21, 0, 30, tzinfo=ZoneInfo("Asia/Tehran"))) == (
        "Now: Saturday 2026-03-21 00:30, Asia/Tehran (Jalali 1405-01-01, Hijri 1447-10-02)"
    )


async def test_the_zone_is_the_users_or_else_the_servers(hafiz, openai, configure):
    configure(HAFIZ_TIMEZONE="Asia/Riyadh")
    await hafiz.say("Hi")
    await hafiz.say("Hi", "a", timezone="Pacific/Kiritimati")
    started = datetime.fromisoformat((await hafiz.state("a"))["turn"]["started_at"])
    assert "Asia/Riyadh" in text_of(openai.requests[0])
    assert clock(started.astimezone(ZoneInfo("Pacific/Kiritimati"))) in text_of(openai.requests[1])
    with pytest.raises(ValueError, match="not an IANA time zone"):
        await hafiz.say("Hi", timezone="Tehran")


@pytest.mark.parametrize(
    "block",
    [
        file(),
        {"type": "file", "mimeType": "text/plain", "data": encoded(NOTES), "metadata": {}},
        {
            "type": "file",
            "file": {"filename": "a.md", "file_data": f"data:x/y;base64,{encoded(NOTES)}"},
        },
        {"type": "text-plain", "text": NOTES, "mime_type": "text/plain"},
    ],
    ids=["langchain", "javascript", "openai", "text"],
)
@READ
async def test_an_attached_file_is_read_and_outlasts_a_summary(hafiz, openai, configure, block):
    await hafiz.say(attaching(block), "a")
    assert NOTES in text_of(openai.requests[-1], "user")
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=10)
    for text in ("Something else", "And the code?"):
        await hafiz.say(text, "a")
    assert "See this" not in sent_before_the_notes(openai)
    assert NOTES in text_of(openai.requests[-1], "user")


@READ
async def test_an_attachment_is_not_the_users_own_words(hafiz, openai):
    openai.script(call("remember", text=NOTES, quote=NOTES))
    await hafiz.say(attaching(file()))
    assert "K7741" not in await hafiz.everything_stored()


async def test_without_the_readers_a_file_is_refused_and_text_is_taken(hafiz, openai, monkeypatch):
    monkeypatch.setitem(sys.modules, "hafiz.readers.base", None)
    with pytest.raises(Refused, match=r"Cannot read notes\.txt: this assistant reads no files"):
        await hafiz.say(attaching(file()))
    await hafiz.say(attaching({"type": "text-plain", "text": NOTES, "mime_type": "text/plain"}))
    assert NOTES in text_of(openai.requests[-1], "user")


async def test_an_image_goes_to_the_model_once_or_is_refused(hafiz, openai):
    await hafiz.say(attaching(PNG), "a")
    await hafiz.say("Thanks", "a")
    assert ["data:image/png;base64" in str(each) for each in openai.requests] == [True, False]
    with pytest.raises(Refused, match="cannot see images"):
        await hafiz.say(attaching(PNG), "a", model="offline")
    assert await hafiz.say("Hello", "a", model="offline") == "OK."


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        pytest.param([attaching(file(name="a.exe"))], "Cannot read a.exe: unsupported", marks=READ),
        pytest.param([attaching(LINK)], "not fetched", marks=READ),
        pytest.param([attaching(file("word " * 30_000))], "100,000 characters", marks=READ),
        ([attaching(PNG | {"base64": "A" * 6_000_000})], "limit of 4 MB"),
        ([SystemMessage("x" * 100_001), "Hi"], "limit is 100,000"),
        (["x" * 19_995] * 6, "limit is 100,000"),
        (["Hi", ("ai", "x" * 100_001), "Hi"], "limit is 100,000"),
    ],
    ids=range(7),
)
async def test_input_past_a_limit_is_refused_whole(hafiz, openai, messages, cause):
    await hafiz.say("one", "a")
    with pytest.raises(Refused, match=cause):
        await hafiz.assistant.ainvoke({"messages": messages}, on("a"))
    assert [message.text for message in (await hafiz.state("a"))["messages"]] == ["one", "OK."]


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("arguments", ["[1]", '"text"', "7"])
async def test_arguments_that_are_no_object_get_an_error_and_an_answer(
    hafiz, openai, arguments, streamed
):
    openai.script(call("remember", arguments), "Sorry.")
    mode = "messages" if streamed else "values"
    async for _ in hafiz.assistant.astream({"messages": ["Hi"]}, on("a"), stream_mode=mode):
        pass
    assert "not one object" in text_of(openai.requests[-1])
    assert (await hafiz.state("a"))["messages"][-1].text == "Sorry."


async def test_an_error_shows_a_half_space_as_it_is(hafiz, openai):
    openai.script([call("remember", text="می‌روم"), call("forget", id="می‌روم")])
    await hafiz.say("می‌روم")
    errors = text_of(openai.requests[-1], "tool")
    assert ("\\u" in errors, errors.count("می‌روم")) == (False, 2)


@pytest.mark.parametrize(
    ("form", "is_call"),
    [
        ("{}", True),
        ("Sure.\n<tools>\n{}\n</tools>", True),
        ("It looks like this:\n```json\n{}\n```", False),
    ],
)
@pytest.mark.parametrize("name", ["remember", "Sara"])
async def test_a_tool_call_written_as_text_is_made(hafiz, openai, form, is_call, name):
    written = form.format(json.dumps({"name": name, "arguments": {"text": "Tea", "quote": "tea"}}))
    openai.script(written, "Saved.")
    is_call &= name == "remember"
    assert await hafiz.say("I like tea") == ("Saved." if is_call else written)
    assert await hafiz.texts("semantic") == ["Tea"] * is_call


async def test_a_written_call_that_is_repeated_up_to_the_length_limit_is_made_once(hafiz, openai):
    written = json.dumps({"name": "remember", "arguments": {"text": "Tea", "quote": "tea"}})
    openai.script(Ending("length", f"{written}\n{written}\n{written[:20]}"), "Saved.")
    state = await hafiz.send("I like tea")
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]
    assert await hafiz.texts("semantic") == ["Tea"]


@READ
async def test_only_the_latest_attachments_are_sent(hafiz, openai):
    for word in ("first", "other", "third"):
        await hafiz.say(attaching(file(f"{word} " * 7_000)), "a")
    sent = text_of(openai.requests[-1])
    assert [f"{word} {word}" in sent for word in ("first", "other", "third")] == [False, True, True]


@READ
async def test_a_message_edited_under_its_id_is_checked_and_read(hafiz, openai):
    async def edit(message):
        asked, reply = (await hafiz.state("a"))["messages"][-2:]
        edited = message.model_copy(update={"id": asked.id})
        await hafiz.assistant.ainvoke({"messages": [RemoveMessage(reply.id), edited]}, on("a"))

    await hafiz.say("one", "a")
    await edit(attaching(file()))
    assert NOTES in text_of(openai.requests[-1])
    with pytest.raises(Refused):
        await edit(HumanMessage("x" * 30_000))
    assert (await hafiz.state("a"))["messages"] == []


async def test_a_refusal_keeps_an_exchange_that_a_client_added(hafiz, openai):
    await hafiz.say("one", "a")
    await hafiz.assistant.aupdate_state(on("a"), {"messages": ["two", ("ai", "Added.")]})
    with pytest.raises(Refused):
        await hafiz.say(" ", "a")
    assert (await hafiz.state("a"))["messages"][-1].text == "Added."


async def test_a_model_that_falls_silent_after_a_tool_is_asked_once_to_reply(hafiz, openai):
    openai.script(call("remember", text="I like tea", quote="tea"), "", "Noted.")
    state = await hafiz.send("I like tea")
    assert [message.text for message in state["messages"]][::3] == ["I like tea", "Noted."]


@READ
async def test_a_file_that_came_without_words_can_be_sent_again(hafiz, openai):
    asked, reply = (await hafiz.send(HumanMessage([file()]), "a"))["messages"]
    await hafiz.assistant.ainvoke({"messages": [RemoveMessage(reply.id), asked]}, on("a"))
    assert NOTES in text_of(openai.requests[1])


async def test_null_written_as_a_word_replaces_nothing(hafiz, openai):
    openai.script(call("remember", text="I like tea", quote="tea", replaces="null"))
    await hafiz.say("I like tea")
    assert await hafiz.texts("semantic") == ["I like tea"]


@READ
async def test_a_bad_file_in_resent_history_refuses_nothing(hafiz, openai):
    history = [attaching(file(name="a.exe")), ("ai", "Error"), attaching(file()), ("ai", "Seen.")]
    await hafiz.assistant.ainvoke({"messages": [*history, "Hi"]}, on("a"))
    sent = text_of(openai.requests[-1], "user")
    assert ("Cannot read a.exe" in sent, NOTES in sent) == (True, True)


async def test_a_long_system_message_is_sent_whole_and_outlasts_a_summary(hafiz, openai, configure):
    rules = "Be exact. " * 6_000
    await hafiz.assistant.ainvoke({"messages": [SystemMessage(rules), "Hi"]}, on("a"))
    assert len(openai.requests) == 1
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=10)
    for text in ("Something else", "And more"):
        await hafiz.say(text, "a")
    assert "Hi" not in sent_before_the_notes(openai)
    assert rules in text_of(openai.requests[-1], "system")


def refusing_long_prompts(request):
    if len(text_of(request)) < 60_000:
        return "OK."
    reason = "This model's maximum context length is 15000 tokens."
    return Error(400, reason, "context_length_exceeded")


def text_file(text, name):
    return {"type": "text-plain", "text": text, "mime_type": "text/plain", "title": name}


async def test_a_file_that_overflows_the_model_is_set_aside_and_the_talk_goes_on(hafiz, openai):
    openai.reply = refusing_long_prompts
    await hafiz.say(attaching(text_file(NOTES, "notes.txt")), "a")
    reply = await hafiz.say(attaching(text_file("clause " * 12_000, "tender.txt")), "a")
    assert ("too long" in reply, "tender.txt" in reply) == (True, True)
    before = len(openai.requests)
    assert [await hafiz.say(text, "a") for text in ("What is 2 + 2?", "Hello?")] == ["OK."] * 2
    assert len(openai.requests) == before + 2
    assert NOTES in text_of(openai.requests[-1])


async def test_an_earlier_file_makes_room_for_a_new_one(hafiz, openai):
    openai.reply = refusing_long_prompts
    for word in ("first", "other"):
        assert await hafiz.say(attaching(text_file(f"{word} " * 6_000, word)), "a") == "OK."
    before = len(openai.requests)
    await hafiz.say("Go on", "a")
    [sent] = map(text_of, openai.requests[before:])
    assert [each in sent for each in ("first first", "Set aside", "other other")] == [
        False,
        True,
        True,
    ]


async def test_a_thread_keeps_only_its_latest_images(hafiz, openai):
    image = PNG | {"base64": "A" * 5_200_000}
    for number in range(5):
        state = await hafiz.send(attaching(image, text=f"Photo {number}"), "a")
    asked = state["messages"][::2]
    assert [each.text for each in asked] == [f"Photo {number}" for number in range(5)]
    assert [len(each.content_blocks) - 1 for each in asked] == [0, 0, 1, 1, 1]
