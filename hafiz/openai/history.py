"""A client resends its whole conversation. This works out what its thread must be sent.

A question's id begins with a digest of what was asked. So the thread's questions can be matched
with the client's, and a question that is asked again is the same turn to memory.
"""

import hashlib
import json
from difflib import SequenceMatcher

from hafiz.openai.replies import WAITING
from hafiz.openai.wrapping import words_of
from hafiz.turns import Message, is_question, removals, text_of
from store_config.sizes import attachments, fault

INSTRUCTIONS = "client-instructions"
"""The id of the client's system prompt, so that a thread only ever holds the latest."""

_OURS = "openai-"
_CONTEXT_MESSAGES = 100
_LEFT_OUT = "[A message or attachment is left out here.]"


def input_for(
    saved: list[Message], messages: list[Message], instructions: list[Message]
) -> list[Message]:
    """What makes a thread that holds `saved` into the client's conversation. The question is last.

    Turns after the last one that both have were edited away or are to be answered again, so they
    are removed. Whatever else the thread lacks is added as context.
    """
    *history, question = _since_cleared(messages)
    stale = [each for each in saved if each["id"] == INSTRUCTIONS and not instructions]
    saved = [each for each in saved if each["id"] != INSTRUCTIONS]
    kept, missing = _shared(saved, history)
    if any(_is_asked_elsewhere(each) for each in saved[kept:]):
        kept = len(saved)
    added: list[Message] = []
    before = next((each["id"] for each in reversed(saved[:kept]) if each["type"] == "human"), "")
    for message, sent in [*_as_context(missing, [*instructions, question]), (question, question)]:
        if message["role"] == "user":
            before = f"{_OURS}{digest(message)}-{_hash(before)}"
            sent = sent | {"id": before}
        added.append(sent)
    return [*removals([*stale, *saved[kept:]]), *instructions, *added]


def digest(message: Message) -> str:
    """A hash that stays the same when a client resends the message.

    Clients trim its text, respell it as a list of parts, and wrap passages into the last one.
    """
    files = [part for part in attachments([message]) if part["type"] != "text-plain"]
    return _hash([message["role"], words_of(message).split(), files])


def is_reply(message: Message) -> bool:
    return message["type"] == "ai" and not message.get("tool_calls")


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def _since_cleared(messages: list[Message]) -> list[Message]:
    """The messages after the last /clear and its reply. The client still sends the earlier ones."""
    cleared = (n + 2 for n, each in enumerate(messages[:-2]) if words_of(each).lower() == "/clear")
    return messages[max(cleared, default=0) :]


def _is_asked_elsewhere(message: Message) -> bool:
    """Such as on the page. The client has never seen that turn, so it cannot have dropped it."""
    return is_question(message) and not message["id"].startswith(_OURS)


def _shared(saved: list[Message], history: list[Message]) -> tuple[int, list[Message]]:
    """How many saved messages the client still has, and those of its history that come after.

    Either side may lack the first turns. A client drops them to save tokens, and in a thread of
    an earlier release a summary may have replaced them.
    """
    ours = [n for n, each in enumerate(saved) if each["type"] == "human"]
    theirs = [n for n, each in enumerate(history) if each["role"] == "user"]
    digests = [saved[n]["id"].removeprefix(_OURS).partition("-")[0] for n in ours]
    matcher = SequenceMatcher(None, digests, [digest(history[n]) for n in theirs], autojunk=False)
    if not (matches := matcher.get_matching_blocks()[:-1]):
        return 0, history
    a, b, size = matches[-1]
    kept, rest = [*ours, len(saved)][a + size], history[theirs[b + size - 1] + 1 :]
    if not rest or rest[0]["role"] == "user":
        return kept, rest
    shown, last = " ".join(text_of(rest[0]).split()), saved[kept - 1]
    if shown.endswith(WAITING) or (is_reply(last) and " ".join(text_of(last).split()) in shown):
        return kept, rest[1:]
    return kept - is_reply(last), rest  # The user saw another reply: one they stopped, or edited.


def _as_context(history: list[Message], beside: list[Message]) -> list[tuple[Message, Message]]:
    """The latest messages that fit, each with the form in which it is sent.

    They may have been private, forgotten or refused. So `lc_source` keeps them out of memory, and
    what is too large in them is left out.
    """
    fitting: list[tuple[Message, Message]] = []
    for message in reversed(history[-_CONTEXT_MESSAGES:]):
        sent = {"role": message["role"], "additional_kwargs": {"lc_source": "client"}}
        forms = [message["content"], f"{words_of(message)}\n\n{_LEFT_OUT}", _LEFT_OUT]
        taken = [*beside, *(each for _, each in fitting)]
        fits = (each for each in forms if not fault([*taken, sent | {"content": each}]))
        if (content := next(fits, None)) is None:
            break
        if content:
            fitting.append((message, sent | {"content": content}))
    return fitting[::-1]
