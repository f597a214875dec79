"""However a regeneration or an edit fails, what was finished before it is still there."""

import uuid

import pytest

from tests.support.clients import api
from tests.support.openai_mock import Error, call

pytestmark = pytest.mark.slow


class Conversation:
    """It calls the page's endpoints as the page's scripts do."""

    def __init__(self, server, key=None, user=""):
        self.server, self.key, self.user = server, key, user
        self.path, self.shown = f"/chat/api/threads/{uuid.uuid4()}", {"version": None}

    def post(self, action, body, user=None):
        query = {"user": user or self.user}
        sent = api(self.server, self.key, "POST", f"{self.path}/{action}", json=body, params=query)
        sent.raise_for_status()
        self.read()

    def read(self):
        query = {"user": self.user}
        self.shown = api(self.server, self.key, "GET", self.path, params=query).json()

    def ask(self, text, user=None, **more):
        self.post("ask", {"text": text, "seen": self.shown["version"], **more}, user)

    def regenerate(self, **more):
        first = self.shown["turns"][0]
        self.ask(first["text"], replaces=first["id"], **more)

    def approve(self):
        [pause] = self.shown["pauses"]
        self.post("resume", {"id": pause["id"], "choices": [{"choice": "approve"}]})

    @property
    def replies(self):
        return [turn["reply"] and turn["reply"]["text"] for turn in self.shown["turns"]]


@pytest.fixture
def talk(open_server, user):
    talk = Conversation(open_server, user=user)
    talk.ask("first")
    return talk


def test_the_old_reply_follows_a_call_that_the_failed_attempt_made(talk, mock):
    mock.script(call("pay", amount=9), Error(400))
    talk.regenerate()
    talk.approve()
    assert talk.replies == ["Re: first"]
    assert [each["name"] for each in talk.shown["turns"][0]["calls"]] == ["pay"]
    talk.ask("second")
    assert talk.replies == ["Re: first", "Re: second"]
    assert "Paid 9." in str(mock.requests[-1])


def test_the_old_reply_returns_when_a_new_message_withdraws_the_attempt(talk, mock):
    for _ in range(2):
        mock.script(call("pay", amount=9))
        talk.regenerate(withdraws=True)
        assert talk.shown["pauses"]
    talk.ask("second", withdraws=True)
    assert talk.replies == ["Re: first", "Re: second"]


@pytest.mark.parametrize("text", ["first", "edited"])
def test_a_question_that_the_assistant_refuses_removes_nothing(talk, text):
    talk.ask("second")
    talk.ask(text, user="someone else", replaces=talk.shown["turns"][0]["id"])
    assert "another user" in talk.shown["failure"]["detail"]
    assert talk.replies == ["Re: first", "Re: second"]
    talk.ask("third")
    assert talk.replies == ["Re: first", "Re: second", "Re: third"]


def test_the_reply_to_a_large_image_is_put_back(server, key, mock):
    talk = Conversation(server, key)
    mock.script("A cat", Error(400))
    talk.ask("Look", files=[{"name": "a.png", "type": "image/png", "base64": "A" * 3_000_000}])
    talk.regenerate()
    assert talk.replies == ["A cat"]
