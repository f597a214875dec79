"""Questions about a list of messages."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import AnyMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.messages.utils import count_tokens_approximately


def user_messages(messages: Sequence[BaseMessage]) -> list[HumanMessage]:
    """What the user wrote. A summary has their role too, but a model wrote it."""
    return [
        message
        for message in messages
        if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
    ]


def since_last_question(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The user's last message and all that followed it."""
    for start in reversed(range(len(messages))):
        if user_messages([messages[start]]):
            return list(messages[start:])
    return []


def typed(message: BaseMessage) -> str:
    """What the user typed, in a message as it is sent to the model."""
    return re.split(r"(?:\A|\n\n)<(?:notes>\n|attachment |sent>)", message.text)[0].strip()


def with_extras(message: AnyMessage, **extras: Any) -> AnyMessage:
    """A copy with more `additional_kwargs`, which no model is sent."""
    return message.model_copy(update={"additional_kwargs": message.additional_kwargs | extras})


def text_tokens(text: str) -> int:
    """An estimate that holds for Arabic script, where a token is about two letters, not four."""
    return (len(text.encode(errors="replace")) + 3) // 4


def count_tokens(messages: Iterable[Any]) -> int:
    """langchain's estimate, which assumes English, plus what other scripts cost beyond it."""
    converted = convert_to_messages(messages)
    extra = sum(text_tokens(message.text) - len(message.text) // 4 for message in converted)
    return count_tokens_approximately(converted) + extra
