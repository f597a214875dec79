"""The assistant's state. A thread's owner can read all of it, so it holds no secret or memory."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NotRequired, Required

from langchain.agents.middleware.model_call_limit import ModelCallLimitState
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel
from langgraph.graph.message import _messages_delta_reducer

from agent.migrations import ASSISTANT_STATE, version_channel

Reducer = Callable[[Sequence[str] | None, Sequence[str] | None], list[str]]


def recent(limit: int) -> Reducer:
    """Keep the last `limit` distinct items, oldest first. An item seen again moves to the end."""

    def merge(left: Sequence[str] | None, right: Sequence[str] | None) -> list[str]:
        newest_first = dict.fromkeys(reversed([*(left or ()), *(right or ())]))
        return list(newest_first)[:limit][::-1]

    return merge


def _highest(left: int, right: int) -> int:
    return max(left, right)


_Version = version_channel(ASSISTANT_STATE)


# The base class is langchain's AgentState plus two counters, which threads of 0.1.0 hold.
class State(ModelCallLimitState[Any]):
    messages: Required[Annotated[list[AnyMessage], DeltaChannel(_messages_delta_reducer)]]
    """Merges by message id. A checkpoint holds only what changed, so storage grows linearly."""

    remembered: NotRequired[Annotated[list[str], OmitFromInput, recent(50)]]
    """Merges. The ids of the facts and rules that this conversation saved."""

    sources: NotRequired[Annotated[list[str], OmitFromInput, recent(20)]]
    """Merges. The documents that this conversation cited."""

    last_passage: NotRequired[Annotated[int, PrivateStateAttr, _highest]]
    """Merges. The highest number given to a passage, so that no two get the same one."""

    version: NotRequired[Annotated[int, PrivateStateAttr, _Version]]
    """Overwritten. The format of this state."""

    owner: NotRequired[Annotated[str, PrivateStateAttr]]
    """Written once. The thread's first user."""

    accepted: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """Overwritten. The id of the last user message that passed the guard."""

    refusal: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """Overwritten. Why this turn's input was turned away, if it was."""

    run_context: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    """Overwritten. This turn's context, as a run that resumes after a pause arrives without it."""

    model: NotRequired[Annotated[str, PrivateStateAttr]]
    """Overwritten. This turn's model, also when the context left the choice to the server."""

    learn: NotRequired[Annotated[bool, PrivateStateAttr]]
    """Overwritten. Whether this turn may change memory."""

    keep_replies: NotRequired[Annotated[bool, PrivateStateAttr]]
    """Overwritten. False once a reply may repeat a document or a private turn, until /clear."""

    started_at: NotRequired[Annotated[str, PrivateStateAttr]]
    """Overwritten. When this turn began: the time that the model is told."""

    last_turn_at: NotRequired[Annotated[str, PrivateStateAttr]]
    """Overwritten. When the turn before ended. Memory finds edited-away turns by it."""

    reflection_key: NotRequired[Annotated[str, PrivateStateAttr]]
    """Written once. Random, so that nobody can claim this thread's reflection thread first."""
