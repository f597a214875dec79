"""A thread's passages and cited replies, as the model is sent them in a later call.

A passage has "fallen" once it has changed, been removed or been closed to the user. The model is no
longer sent that passage, nor the replies that drew on it. Until then, a thread gives the same bytes
in every turn, as prompt caches need.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage

from agent.access import AnyRuntime
from agent.conversation import with_extras
from agent.rag.access import passages_in, passages_stand, reference, unchanged
from agent.rag.evidence import Citation, as_json, same, without_sources
from agent.turn import Turn, turn_of
from hafiz.marks import Scope, respelled, without_marks
from store_config.text import fold, words

FALLEN = "fallen"
"""The key in a reply's `response_metadata` that records which passages its prompt lacked."""

_PASSAGES_WITHHELD = (
    "{} passages of this result are no longer shown. Search again if you need them."
)
_REPLY_WITHHELD = "(This reply is no longer shown: it drew on passages that no longer stand.)"

Fallen = dict[int, list[Citation]]
"""By a message's position, those of its passages that have changed or been closed to the user."""


async def as_documents_stand(
    messages: list[AnyMessage], state: Mapping[str, Any], runtime: AnyRuntime
) -> list[AnyMessage]:
    """A view for `History`: without fallen passages, and the replies that drew on them.

    A reply drew on a passage if it cites it, or had it in its prompt and repeats a figure or a
    phrase of it. Other replies that had it in their prompt are still sent, as one edit of a
    document must not empty a conversation. They are marked `from_documents`, which keeps them out
    of summaries.
    """
    if not (fallen := await fallen_in(messages, turn_of(state, runtime), runtime)):
        return messages
    viewed, mark, traces, just_read = list(messages), 0, set[str](), False
    for position in range(min(fallen), len(messages)):
        message, own = messages[position], fallen.get(position, [])
        mark = _with(mark, own)
        if message.type == "human":
            just_read = False
        elif message.type == "tool" and own:
            viewed[position], just_read = _without(own, message), True
            traces.update(*(_traces(each["text"]) for each in own))
        elif message.type == "ai" and not message.tool_calls:
            saw_one = message.response_metadata.get(FALLEN) != mark
            is_uncited = just_read and not passages_in(message)
            if own or (saw_one and (is_uncited or _repeats(traces, message))):
                viewed[position] = AIMessage(_REPLY_WITHHELD, id=message.id)
            elif saw_one:
                viewed[position] = with_extras(message, from_documents=True)
    return viewed


async def fallen_in(messages: Sequence[AnyMessage], turn: Turn, runtime: AnyRuntime) -> Fallen:
    start = len(messages) - len(turn.messages)
    held = [
        (position, passage)
        for position, message in enumerate(messages)
        if message.type == "tool" or "citations" in message.additional_kwargs
        for passage in passages_in(message)
    ]
    # A long thread shows the same passage many times, so each is looked up once.
    earlier = {_identity(each): each for position, each in held if position < start}
    new = {_identity(each): each for position, each in held if position >= start}
    # Rights are checked for earlier passages only. This turn's searches have just checked theirs,
    # and a run that a reviewer resumed does not have the asker's roles.
    stand = await passages_stand(runtime, turn.user, list(map(reference, earlier.values())))
    stand += await unchanged(runtime, list(map(reference, new.values())))
    stale = {each for each, stands in zip([*earlier, *new], stand, strict=True) if not stands}
    fallen: Fallen = {}
    for position, passage in held if stale else ():
        if _identity(passage) in stale:
            fallen.setdefault(position, []).append(passage)
    return fallen


def mark_of(fallen: Fallen) -> int:
    """A checksum of these passages, which a reply that was written without them records."""
    return _with(0, [passage for passages in fallen.values() for passage in passages])


def numbers_in(message: BaseMessage) -> list[int]:
    """The numbers of the passages that a tool's result shows, or showed until they fell."""
    if not isinstance(message, ToolMessage) or not isinstance(message.artifact, dict):
        return []
    return [*(each["n"] for each in passages_in(message)), *message.artifact.get("withheld", [])]


async def as_sent(
    messages: Sequence[AnyMessage], turn: Turn, runtime: AnyRuntime, *, only_new: bool
) -> list[AnyMessage]:
    """The messages without fallen passages, and with earlier replies as the model wrote them.

    With `only_new`, all passages of earlier turns are left out, so the model must search again.
    """
    start = len(messages) - len(turn.messages)
    fallen = await fallen_in(messages, turn, runtime)
    sent: list[AnyMessage] = []
    given: list[Citation] = []
    for position, message in enumerate(messages):
        passages = passages_in(message)
        if isinstance(message, ToolMessage) and passages:
            given += passages
            hidden = passages if only_new and position < start else fallen.get(position, [])
            message = _without(hidden, message)
        elif isinstance(message, AIMessage) and passages and not message.tool_calls:
            withheld = AIMessage(_REPLY_WITHHELD, id=message.id)
            message = withheld if position in fallen else _as_written(message, given)
        sent.append(message)
    return sent


def _identity(passage: Citation) -> tuple[str | None, ...]:
    return passage.get("collection"), passage["source"], passage.get("heading"), passage["text"]


def _with(mark: int, passages: Sequence[Citation]) -> int:
    """The checksum `mark`, extended by some more fallen passages."""
    for passage in passages:
        mark = crc32(b"%d," % passage["n"], mark)
    return mark


def _without(hidden: Sequence[Citation], result: ToolMessage) -> ToolMessage:
    passages = passages_in(result)
    if (kept := [each for each in passages if each not in hidden]) == passages:
        return result
    # `as_documents_stand` may have withheld some of this result's passages already.
    withheld = result.artifact.get("withheld", []) + [p["n"] for p in passages if p not in kept]
    text = f"{as_json(kept)}\n\n{_PASSAGES_WITHHELD.format(len(withheld))}"
    artifact = result.artifact | {"citations": kept, "withheld": withheld}
    return result.model_copy(update={"content": text, "artifact": artifact})


def _repeats(traces: set[str], reply: AIMessage) -> bool:
    """Whether the reply has one of these, which none of the passages that it cites gave it."""
    if not traces & _traces(text := str(reply.text)):
        return False
    cited = passages_in(reply)
    own = _traces(without_marks(without_sources(text, cited)))
    return bool(traces & own.difference(*(_traces(each["text"]) for each in cited)))


@lru_cache(maxsize=256)
def _traces(text: str) -> set[str]:
    """Each four words in a row, and numbers of two digits or more: any reply may hold a "2"."""
    said = words(text)
    phrases = {" ".join(said[start : start + 4]) for start in range(len(said) - 3)}
    return phrases | set(re.findall(r"\d\d+", re.sub(r"(?<=\d)[,٬](?=\d{3})", "", fold(text))))


def _as_written(reply: AIMessage, given: Sequence[Citation]) -> AIMessage:
    """The reply as the model wrote it: with the thread's numbers, and no list of sources."""
    cited = passages_in(reply)
    marks = {
        each["n"]: next((f"[{p['n']}]" for p in reversed(given) if same(p, each)), "")
        for each in cited
    }
    text = without_sources(reply.text, cited)
    text = respelled(text, lambda n: marks.get(n, f"[{n}]"), Scope(max(marks)))
    return reply.model_copy(update={"content": text})
