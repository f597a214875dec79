"""The assistant's state, to which each middleware adds the fields that it owns.

A thread's owner can read all of it, so it holds no secret and no recalled memory.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NotRequired, Required

from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AnyMessage
from typing_extensions import TypedDict

from agent.migrations import ASSISTANT_STATE, RetiredFields, version_channel
from hafiz.conversations.channel import Messages

Reducer = Callable[[Sequence[str] | None, Sequence[str] | None], list[str]]


def recent(limit: int) -> Reducer:
    """Keep the last `limit` distinct items, oldest first. An item seen again moves to the end."""

    def merge(left: Sequence[str] | None, right: Sequence[str] | None) -> list[str]:
        newest_first = dict.fromkeys(reversed([*(left or ()), *(right or ())]))
        return list(newest_first)[:limit][::-1]

    return merge


class TurnRecord(TypedDict, total=False):
    """What the guard notes as a turn begins. Read it through `agent.turn.turn_of`."""

    message: str | None
    """The id of the last user message that was admitted. Those after it and its reply are new."""
    context: dict[str, Any]
    model: str
    started_at: str
    refusal: str
    """Why the input was turned away, if it was."""
    format: int
    """The thread format in which the turn began, if that is not the current one."""


_Version = version_channel(ASSISTANT_STATE)


class State(RetiredFields):
    messages: Required[Annotated[list[AnyMessage], Messages()]]
    """Merges by id. The whole conversation. A question's time is `additional_kwargs["at"]`."""

    owner: NotRequired[Annotated[str, PrivateStateAttr]]
    """Written once. The thread's first user."""

    turn: NotRequired[Annotated[TurnRecord, PrivateStateAttr]]
    """Overwritten as each turn begins."""

    version: NotRequired[Annotated[int, PrivateStateAttr, _Version]]
    """Overwritten. The format of this state."""
