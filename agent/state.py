"""The assistant's state. A thread's owner can read all of it, so it holds no secret or memory."""

from typing import Annotated, Any, NotRequired, Required

from langchain.agents import AgentState
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel
from langgraph.graph.message import _messages_delta_reducer

from agent.migrations import ASSISTANT_STATE, version_channel
from agent.reducers import recent

_Version = version_channel(ASSISTANT_STATE)


class State(AgentState[Any]):
    messages: Required[Annotated[list[AnyMessage], DeltaChannel(_messages_delta_reducer)]]
    """Merges by message id. A checkpoint holds only what changed, so storage grows linearly."""

    remembered: NotRequired[Annotated[list[str], OmitFromInput, recent(50)]]
    """Merges. The ids of the facts and rules that this conversation saved."""

    sources: NotRequired[Annotated[list[str], OmitFromInput, recent(20)]]
    """Merges. The documents that this conversation cited."""

    version: NotRequired[Annotated[int, PrivateStateAttr, _Version]]
    """Overwritten. The format of this state."""

    owner: NotRequired[Annotated[str, PrivateStateAttr]]
    """Written once. The thread's first user."""

    accepted: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """Overwritten. The id of the last user message that passed the guard."""

    refusal: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """Overwritten. Why this turn's input was turned away, if it was."""

    model: NotRequired[Annotated[str, PrivateStateAttr]]
    """Overwritten. This turn's model, as a resumed run arrives without its context."""

    learn: NotRequired[Annotated[bool, PrivateStateAttr]]
    """Overwritten. Whether this turn may change memory, kept for the same reason."""

    reflection_key: NotRequired[Annotated[str, PrivateStateAttr]]
    """Written once. Random, so that nobody can claim this thread's reflection thread first."""
