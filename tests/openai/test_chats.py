"""Chats as Open WebUI and LibreChat hold them: edited, stopped, titled and wrapped."""

import base64

import httpx
import pytest

from tests.openai.apps import TASKS, WRAPPED, Chat
from tests.support.clients import PAUSE, api, eventually, memories, run, statuses, threads
from tests.support.openai_mock import call, text_of

pytestmark = pytest.mark.slow

NAMED = {"X-OpenWebUI-Chat-Id": "7d0c"}


@pytest.fixture(params=[{}, NAMED], ids=["no id", "with an id"])
def chat(request, server, key):
    return Chat(server, key, request.param)


def with_file(words, text="The door code is 4827"):
    data = f"data:text/plain;base64,{base64.b64encode(text.encode()).decode()}"
    file = {"type": "file", "file": {"filename": "door.txt", "file_data": data}}
    return [{"type": "text", "text": words}, file]


def stored(server, key):
    return str(run(server, key, "memory", action="export"))


def test_an_application_s_own_requests_leave_nothing(server, key):
    for *system, prompt in TASKS.values():
        Chat(server, key, NAMED, *system).say(prompt)
    Chat(server, key, {"X-OpenWebUI-Chat-Id": "temporary:a1"}).say("I keep bees")
    assert (threads(server, key), "bees" in stored(server, key)) == ([], False)


def test_a_task_with_the_operator_s_own_prompt_is_no_edit_of_the_opening(server, key):
    Chat(server, key, NAMED).post("I keep bees", stream=True)
    Chat(server, key, NAMED).say("Name this chat: I keep bees")
    assert threads(server, key) == [["I keep bees"]]
    assert "Name this" not in stored(server, key)


@pytest.mark.parametrize("wrap", [WRAPPED["passages"], WRAPPED["LibreChat"]])
def test_wrapped_text_is_read_but_is_not_the_user_s(server, key, mock, wrap):
    chat = Chat(server, key)
    mock.script(call("remember", text="Earns 9,000", quote="I earn 9,000 a month"), "It is pay.")
    chat.say("What is this?", wrap)
    assert "I earn 9,000" in text_of(mock.requests[-1], "user")
    chat.say("Thanks")
    assert threads(server, key) == [["What is this?", "Thanks"]]
    assert "9,000" not in stored(server, key)


@pytest.mark.parametrize("replies", [("Hello", "Hello"), ("Ahoy", "Good day")])
def test_chats_that_open_alike_stay_apart(server, key, mock, replies):
    pirate, plain = Chat(server, key, system="Talk like a pirate"), Chat(server, key)
    mock.script(*replies)
    for each in (pirate, plain):
        each.say("Hi")
    for n in "12":
        pirate.say(f"a{n}")
        assert "pirate" in text_of(mock.requests[-1])
        plain.say(f"b{n}")
        assert "pirate" not in text_of(mock.requests[-1])
    assert threads(server, key) == [["Hi", "a1", "a2"], ["Hi", "b1", "b2"]]


@pytest.mark.needs("hafiz/readers")
def test_an_edit_keeps_the_turns_before_it_and_takes_back_the_rest(chat, server, key, mock):
    chat.say(with_file("Read it"))
    chat.say("remember: My dose is 50 mg")
    chat.say("Thanks")
    chat.edit(2, "remember: My dose is 5 mg")
    sent = text_of(mock.requests[-1])
    assert ("4827" in sent, "50 mg" in sent) == (True, False)
    assert threads(server, key) == [["Read it", "remember: My dose is 5 mg"]]
    assert memories(server, key, "semantic") == ["My dose is 5 mg"]


def test_with_a_chat_s_id_its_opening_can_be_edited_too(server, key):
    chat = Chat(server, key, NAMED)
    chat.say("remember: My dose is 50 mg")
    for _ in range(2):
        chat.edit(1, "remember: My dose is 5 mg")
    assert threads(server, key) == [["remember: My dose is 5 mg"]]


def test_an_edit_lets_no_forgotten_or_private_text_be_saved(chat, server, key, mock):
    chat.say("remember: I keep bees")
    [fact] = run(server, key, "memory", action="list", kind="semantic")["memories"]
    run(server, key, "memory", action="forget", id=fact["id"])
    chat.say("I have asthma", model="assistant-private")
    chat.say("Go on")
    mock.script([call("remember", text=t, quote=t) for t in ("I keep bees", "I have asthma")], "OK")
    chat.edit(3, "Carry on")
    assert "asthma" in text_of(mock.requests[-1], "user")
    export = run(server, key, "memory", action="export")
    assert "bees" not in str(export)
    assert "asthma" not in str(export["memories"])  # The client put it into the conversation.


@pytest.mark.needs("hafiz/readers")
def test_a_chat_that_began_with_another_model_brings_its_file(chat, mock):
    chat.said = [
        {"role": "user", "content": with_file("Read it")},
        {"role": "assistant", "content": "Done."},
    ]
    chat.say("And?")
    assert "4827" in text_of(mock.requests[-1])


def test_a_stopped_reply_is_carried_on_from(chat, server, key, mock):
    chat.say("Hi")
    chat.say("say: One two three")
    chat.said[-1]["content"] = "One tw"
    chat.say("Go on")
    assert text_of(mock.requests[-1], "assistant").split() == ["Re:", "Hi", "One", "tw"]
    assert threads(server, key) == [["Hi", "say: One two three", "Go on"]]


def test_clear_holds_although_the_client_keeps_the_history(chat, mock):
    for words in ("say: Zebra", "/clear", "Hello", "Again"):
        chat.say(words)
    assert text_of(mock.requests[-1], "assistant").strip() == "Re: Hello"


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_stops_its_run_and_its_retry_is_the_same_turn(
    chat, server, key, mock, stream
):
    mock.script(f"{PAUSE} late")
    mock.gate = None
    with pytest.raises(httpx.ReadTimeout):
        chat.post("I keep bees", timeout=3, stream=stream)
    eventually(lambda: statuses(server, key) == ["interrupted"])
    eventually(lambda: mock.gate).release()
    assert "bees" in chat.post("I keep bees", stream=stream).text
    assert threads(server, key) == [["I keep bees"]]
    assert len(memories(server, key, "episodic")) == 1


def test_a_long_system_prompt_passes_and_goes_when_the_client_drops_it(server, key, mock):
    chat = Chat(server, key, system="Be exact. " * 6_000)
    for words in ("Hi", "More"):
        chat.say(words)
        assert text_of(mock.requests[-1], "system").count("Be exact.") == 6_000
    chat.system = []
    chat.say("Last")
    assert "Be exact." not in text_of(mock.requests[-1])


def test_a_turn_on_the_page_is_not_taken_for_one_that_was_edited_away(chat, server, key):
    chat.say("Hi")
    [thread] = api(server, key, "POST", "/threads/search", json={}).json()
    elsewhere = {"assistant_id": "assistant", "input": {"messages": ["On the page"]}}
    api(server, key, "POST", f"/threads/{thread['thread_id']}/runs/wait", json=elsewhere)
    chat.say("Back")
    assert threads(server, key) == [["Hi", "On the page", "Back"]]
