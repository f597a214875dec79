"""The versions of the assistant's threads, and the steps that bring an old one up to date.

A migration is a pure function from one version's fields to the next one's. Lists of them are
append-only: the first turns version 1 into 2, and so on. docs/migrations.md has the recipe.
"""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired, Self

from langchain.agents.middleware.types import AgentState, PrivateStateAttr
from langgraph.channels import LastValue

from hafiz_memory.formats import Format as Format


def version_channel(data_format: Format) -> type[LastValue[int]]:
    """The channel for a state's `version` field, which refuses to load a newer thread.

    A node would be too late: a run saves its input before any node starts, and that checkpoint
    would lack the fields that this release does not know.
    """

    class Version(LastValue[int]):
        def from_checkpoint(self, checkpoint: int) -> Self:
            if isinstance(checkpoint, int):
                data_format.check(checkpoint)
            return super().from_checkpoint(checkpoint)

        def update(self, values: Any) -> bool:
            for version in values:
                data_format.check(version)
            return super().update(values)

    return Version


def _add_turn_fields(state: dict[str, Any]) -> dict[str, Any]:
    """Version 2 has more fields and fewer nodes. Every new field may be absent."""
    return state


def _gather_turn(state: dict[str, Any]) -> dict[str, Any]:
    """Version 3 has one record of the turn, in place of a field for each part of it."""
    rest = {
        key: value for key, value in state.items() if key not in ("run_context", "model", "learn")
    }
    turn = {
        "context": (state.get("run_context") or {}) | {"learn": state.get("learn", True)},
        "model": state.get("model"),
        "format": 2 if "run_context" in state else 1,
    }
    return rest | {"turn": turn}


def _keep_messages(state: dict[str, Any]) -> dict[str, Any]:
    """In version 4 a summary replaces no messages.

    `format` in the turn's record tells the guard to bring back those that an old summary replaced.
    """
    return state | {"turn": {"format": 3} | (state.get("turn") or {})}


ASSISTANT_STATE = Format("thread", migrations=[_add_turn_fields, _gather_turn, _keep_messages])


def defaults(state: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that the migrations gave old threads, for the fields that a new one lacks."""
    if "version" in state:
        return {}
    migrated = dict(state)
    for migrate in ASSISTANT_STATE.migrations:
        migrated = migrate(migrated)
    # A field that merges is never absent: it starts empty.
    return {key: value for key, value in migrated.items() if state.get(key) in (None, [], {})}


class RetiredFields(AgentState[Any]):
    """LangGraph loads only declared keys, so those that a migration reads stay declared here."""

    run_context: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]
    model: NotRequired[Annotated[str | None, PrivateStateAttr]]
    learn: NotRequired[Annotated[bool | None, PrivateStateAttr]]
