"""Finding the thread that a request continues. OpenAI's clients name none: they resend it all.

So a thread is labelled with two hashes: of the conversation up to its last question, and of the
same with the reply. Only what the thread lacks is sent to it, and no turn is remembered twice.
"""

import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from hafiz.client import Connection
from hafiz.turns import Message, is_question, messages_in, removals, text_of
from store_config.identity import OWNER

_ASKED, _ANSWERED = "openai_asked", "openai_answered"
_MAX_HISTORY_CHARS = 50_000  # Half of what the assistant takes in one turn


_in_use: set[str] = set()
"""Threads that requests to this process have chosen, and whose runs may not have begun yet."""


@asynccontextmanager
async def open_thread(
    server: Connection, messages: list[Message]
) -> AsyncIterator[tuple[str, list[Message]]]:
    """The thread for a conversation that ends with the user's words, and the input to send it."""
    history, input = _split(messages)
    threads, labels = server.sdk.threads, {OWNER: server.user, _ASKED: _digest(messages)}
    with ExitStack() as claims:
        thread = await _claim(server, _ASKED, messages, claims)  # a retry, or "regenerate"
        saved = messages_in(await threads.get_state(thread)) if thread else []
        if not history and sum(map(is_question, saved)) > len(input):
            saved = []  # It was continued elsewhere, such as on the page, and must not be replaced.
        if thread and (turn := _last_turn(saved, input[-1])):
            if history:
                input = [*removals(turn[1:]), turn[0]]
            else:  # It may as well be a new conversation, whose sources must begin at [1].
                await threads.delete(thread)
                await threads.create(thread_id=thread)
                input = [*input[:-1], turn[0]]  # Under the same ids, memory sees the same turn.
        elif not (thread := await _claim(server, _ANSWERED, history, claims)):
            # An edit cannot be told from another conversation that began alike, so both are kept.
            thread = _hold((await threads.create())["thread_id"], claims)
            input = [*recent(history), *input]
        await threads.update(thread, metadata=labels | {_ANSWERED: ""})
        yield thread, input


async def close_turn(server: Connection, thread: str, messages: list[Message], reply: str) -> None:
    """Label the thread with what the client will send back as its history."""
    answered = _digest([*messages, {"role": "assistant", "content": reply}])
    await server.sdk.threads.update(thread, metadata={_ANSWERED: answered})


def recent(history: list[Message]) -> list[Message]:
    """The text of the latest turns that fit. They are context, and leave no episodes."""
    kept: list[Message] = []
    size = 0
    for message in reversed(history):
        if (size := size + len(text := text_of(message))) > _MAX_HISTORY_CHARS:
            break
        if text:
            kept.insert(0, {"role": message["role"], "content": text})
    return kept


def _split(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """Up to the last reply, and what the user has said since."""
    end = max((n + 1 for n, each in enumerate(messages) if each["role"] != "user"), default=0)
    return messages[:end], messages[end:]


def _last_turn(saved: list[Message], question: Message) -> list[Message]:
    """The saved question and what followed it. Empty if it was refused, or the thread moved on."""
    start = max((n for n, message in enumerate(saved) if is_question(message)), default=len(saved))
    turn = saved[start:]
    return turn if turn and text_of(turn[0]).split() == text_of(question).split() else []


async def _claim(
    server: Connection, label: str, messages: list[Message], claims: ExitStack
) -> str | None:
    """A thread with this conversation's hash, in which nothing else is going on."""
    labels = {OWNER: server.user, label: _digest(messages)}
    for thread in await server.sdk.threads.search(metadata=labels) if messages else []:
        if thread["status"] != "busy" and thread["thread_id"] not in _in_use:
            return _hold(thread["thread_id"], claims)
    return None


def _hold(thread: str, claims: ExitStack) -> str:
    _in_use.add(thread)
    claims.callback(_in_use.discard, thread)
    return thread


def _digest(messages: list[Message]) -> str:
    """Clients trim replies and respell plain text as a list of parts. Neither counts."""
    said = [
        [
            each["role"],
            text_of(each).split(),
            [part for part in each["content"] if isinstance(part, dict) and "text" not in part],
        ]
        for each in messages
    ]
    return hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()
