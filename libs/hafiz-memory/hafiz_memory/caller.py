"""Whose memory a run uses, and on what terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any

from langgraph.config import get_config

from .errors import refuse
from .judge import Ask
from .scope import Scope


@dataclass(frozen=True)
class Caller:
    scope: Scope
    learn: bool = True
    """False in a private turn, which recalls but adds nothing."""
    zone: tzinfo = UTC
    is_admin: bool = False
    """Whether they may change the team's memory, and other users'."""
    ask: Ask | None = None
    """Puts memory's own questions to a model. Without it, the agent's model is asked."""
    model: str = ""
    """That model's name, if runs can choose. A turn is reflected on by the model that had it."""
    brings_text: bool = False
    """Whether the run's context puts text into the prompt that the user did not type."""


def default_caller(
    state: Mapping[str, Any], runtime: Any, scope_of: Callable[[Any], Scope] | None = None
) -> Caller:
    """Clients can put anything in the run context, so a token's user comes first."""

    def given(name: str) -> Any:
        context = runtime.context
        value = context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)
        return get_config()["configurable"].get(name) if value is None else value

    signed_in = runtime.server_info.user if runtime.server_info else None
    # A run that resumes after a pause has no context, and goes on as the thread's user.
    mark = state.get("memory_turn") or {}
    owner = Scope(mark["user"], mark.get("tenant")) if "user" in mark else None
    try:
        scope = scope_of(runtime) if scope_of else None
    except (AttributeError, KeyError, TypeError):
        if not (owner and runtime.context is None):
            raise
        scope = owner
    if not scope:
        user = (signed_in and signed_in.identity) or given("user_id")
        scope = (owner or Scope()) if user is None else Scope.of(str(user))
        scope = scope.in_project(given("project"))
    if not scope.user:
        refuse("no_user", "Memory needs a user: sign in, or put `user_id` in the run's context.")
    if owner and scope.in_project(None) != owner:
        refuse("not_owner", "This thread belongs to another user. Start a new one.")
    is_admin = "admin" in getattr(signed_in, "permissions", ())
    return Caller(scope, learn=given("learn") is not False, is_admin=is_admin)
