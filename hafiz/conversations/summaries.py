"""A thread's earlier turns as a model is sent them: a summary, and the turns that came after it."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, tzinfo
from hashlib import sha256
from itertools import pairwise

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, get_buffer_string
from typing_extensions import TypedDict

from hafiz.conversations.files import files_in, latest_files
from store_config.settings import settings

_MOST_CALLS = 8
"""For one summary. If a very long thread is summarised anew, its oldest turns are left out."""
_SMALLEST_PART = 2_000
_SYSTEM_MESSAGES = 3

_HEADING = "Here is a summary of the conversation to date:\n\n"
_LEFT_OUT = "(Some earlier turns are not shown. Search your memory if you need them.)"
_FROM_DOCUMENTS = AIMessage("(A reply from the documents. Search them again if need be.)")


class Summary(TypedDict):
    text: str
    through: str
    """The id of the last message that it covers. It covers all before that one too."""
    digest: str
    """Of those messages, as the summariser was shown them."""


class Past:
    """The messages before this turn. Their saved summary is kept only if it still fits them."""

    def __init__(
        self,
        messages: list[AnyMessage],
        saved: Summary | None,
        now: datetime,
        count_tokens: Callable[[Sequence[AnyMessage]], int],
    ) -> None:
        self._messages, self._now, self._count = messages, now, count_tokens
        self._limit = settings().summarise_after_tokens
        self._part = max(self._limit, _SMALLEST_PART)
        self._covered = _covered_by(saved, messages) if saved else 0
        self.summary = saved if self._covered else None

    async def shorten(
        self, question: list[AnyMessage], summarise: Callable[[str], Awaitable[str]]
    ) -> None:
        """Past the limit, summarise all but its last quarter. A failure keeps what was done."""
        taken = self._count([*self._summary_message(), *question])
        if self._start_of_latest(self._limit - taken) == self._covered:
            return
        end = self._start_of_latest(self._limit // 4 - self._count(question))
        cuts = self._cuts(end)
        left_out = [HumanMessage(_LEFT_OUT)] if cuts[0] > self._covered else []
        for start, stop in pairwise(cuts):
            part = [*self._summary_message(), *left_out, *self._messages[start:stop]]
            text = await summarise(_as_text(part, self._now.tzinfo))
            covered = self._messages[:stop]
            self.summary = Summary(text=text, through=str(covered[-1].id), digest=_digest(covered))
            self._covered, left_out = stop, []

    def as_sent(self) -> list[AnyMessage]:
        """If summaries fail, the oldest turns are left out, so that the request stops growing."""
        start = self._start_of_latest(2 * self._part)
        unseen, latest = self._messages[:start], list(map(self._dated, self._messages[start:]))
        if not unseen:
            return latest
        texts = [str(each.text) for each in self._summary_message()]
        texts += [_LEFT_OUT] if start > self._covered else []
        extras: dict[str, object] = {"lc_source": "summarization", "current": True}
        extras |= {"attachments": files} if (files := latest_files(unseen)) else {}
        summary = HumanMessage("\n\n".join(texts), id="summary", additional_kwargs=extras)
        instructions = {each.text: each for each in unseen if each.type == "system"}
        return [summary, *list(instructions.values())[-_SYSTEM_MESSAGES:], *latest]

    def _summary_message(self) -> list[AnyMessage]:
        return [HumanMessage(_HEADING + self.summary["text"])] if self.summary else []

    def _start_of_latest(self, tokens: int) -> int:
        """Where the latest whole turns that fit in so many tokens begin, after the summary."""
        start = len(self._messages)
        for n in reversed(range(self._covered, start)):
            if (message := self._messages[n]).type != "system":
                if (tokens := tokens - self._count([message])) < 0:
                    return start
                start = n if message.type == "human" else start
        return self._covered

    def _cuts(self, end: int) -> list[int]:
        """Cut what is to be summarised into parts of whole turns, each of which fits one call."""
        cuts, size, turn_end = [end], 0, end
        for n in reversed(range(self._covered, end)):
            if self._messages[n].type == "human" or n == self._covered:
                length = self._count(_to_summarise(self._messages[n:turn_end]))
                if size and size + length > self._part:
                    cuts, size = [turn_end, *cuts], 0
                if len(cuts) > _MOST_CALLS:
                    return cuts
                size, turn_end = size + length, n
        return [self._covered, *cuts] if end > self._covered else cuts

    def _dated(self, message: AnyMessage) -> AnyMessage:
        """A question of an earlier day says when it was sent, in the same bytes on every day."""
        time = _time(message, self._now.tzinfo)
        if not time or time.date() >= self._now.date():
            return message
        note, content = f"\n\n<sent>{time:%A %Y-%m-%d %H:%M}</sent>", message.content
        content = (
            content + note
            if isinstance(content, str)
            else [*content, {"type": "text", "text": note}]
        )
        return message.model_copy(update={"content": content})


def _covered_by(summary: Summary, messages: Sequence[AnyMessage]) -> int:
    """How many of the messages it covers. None of them, once any has changed or gone."""
    for end in range(len(messages), 0, -1):
        if messages[end - 1].id == summary["through"]:
            return end if _digest(messages[:end]) == summary["digest"] else 0
    return 0


def _as_text(messages: Sequence[AnyMessage], zone: tzinfo | None) -> str:
    """What the summariser reads: the words with their dates, and only the names of files."""
    plain: list[AnyMessage] = []
    for message in _to_summarise(messages):
        if message.type == "human":
            names = "".join(f"\n[Attached: {file['name']}]" for file in files_in(message))
            when = f"[{time:%A %Y-%m-%d %H:%M}] " if (time := _time(message, zone)) else ""
            message = HumanMessage(when + message.text + names)
        plain.append(message)
    return get_buffer_string(plain, format="xml")


def _time(message: AnyMessage, zone: tzinfo | None) -> datetime | None:
    try:
        return datetime.fromisoformat(message.additional_kwargs["at"]).astimezone(zone)
    except (KeyError, TypeError, ValueError, OverflowError):  # A client may have written it.
        return None


def _to_summarise(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Without system messages, which are sent as they are, and without what documents said.

    A model that read a document's words in a summary could neither cite them nor be checked. So
    passages stay out, and so do the replies that cite one, had just read one or may repeat one.
    """
    kept: list[AnyMessage] = []
    has_read = False
    for message in messages:
        if message.type == "human":
            has_read = False
            kept.append(message)
        elif message.type == "tool":
            has_read |= isinstance(message.artifact, dict) and "citations" in message.artifact
            kept += [] if has_read else [message]
        elif message.type == "ai":
            extras = message.additional_kwargs
            if not (has_read or extras.get("citations") or extras.get("from_documents")):
                kept.append(message)
            elif not message.tool_calls:
                kept.append(_FROM_DOCUMENTS)
    return kept


def _digest(messages: Sequence[AnyMessage]) -> str:
    parts = []
    for message in _to_summarise(messages):
        parts.append(message.content if isinstance(message.content, str) else message.text)
        if message.type == "ai" and message.tool_calls:
            parts.append(str([call["args"] for call in message.tool_calls]))
    return sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]
