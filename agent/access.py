"""Who is calling, and what they may use.

Clients can put anything in the run context, so the user comes from the token when there is one.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from pydantic import TypeAdapter, ValidationError

from agent.context import context_of
from agent.models import default_model
from hafiz_memory import Scope
from hafiz_memory.errors import Refused as Refused
from hafiz_memory.errors import refuse as refuse
from store_config.identity import ADMIN, DEFAULT_USER, OPEN
from store_config.settings import settings

AnyRuntime = Runtime[Any] | ToolRuntime[Any, Any]
T = TypeVar("T")
_adapter: Callable[..., TypeAdapter[Any]] = cache(TypeAdapter)  # Each is slow to build.


def validated(schema: type[T], value: object) -> T:
    """LangGraph does not check input against a TypedDict, so this does, in one clear line."""
    try:
        return cast(T, _adapter(schema).validate_python(value))
    except ValidationError as error:
        problem = error.errors()[0]
        refuse("input", f"Invalid input at {'.'.join(map(str, problem['loc']))}: {problem['msg']}.")


def caller(runtime: AnyRuntime) -> str | None:
    """The authenticated user's identity. None in process, or with authentication off."""
    user = runtime.server_info.user if runtime.server_info else None
    return None if user is None or may(runtime, OPEN) else user.identity or None


def is_admin(runtime: AnyRuntime) -> bool:
    """Whether the run has the admin permission, as all have on the open development server.

    A program that runs a graph in its own process holds the store anyway. On a server, a run
    without a user has no rights.
    """
    return runtime.server_info is None or may(runtime, ADMIN)


def may(runtime: AnyRuntime, permission: str) -> bool:
    """Whether the run's user has a permission. A cron's user comes without any."""
    user = runtime.server_info.user if runtime.server_info else None
    return permission in getattr(user, "permissions", ())


def user_of(state: Mapping[str, Any], runtime: AnyRuntime) -> str:
    """The identity of this run's user, which names their tenant too: see `Scope.identity`.

    A thread stays with its first user, also when a run names nobody.
    """
    owner: str | None = state.get("owner")
    user = caller(runtime) or context_of(runtime).user_id or owner or DEFAULT_USER
    if owner and user != owner:
        refuse("not_owner", "This thread belongs to another user. Start a new one.")
    return user


def tenant_of(runtime: AnyRuntime) -> Scope:
    """The scope of the run's whole tenant.

    Only a run that the server starts itself has no token. Its context names the user.
    """
    user = caller(runtime) or context_of(runtime).user_id
    if not user and settings().auth_tenant_claim and runtime.server_info:
        refuse("no_tenant", "This run has no user, and so no tenant.")
    return Scope(tenant=Scope.of(user or DEFAULT_USER).tenant)


def allowed_model(runtime: AnyRuntime, pinned: str | None = None) -> str:
    """The chat model's name: the context's, else the one pinned before a pause, else the default.

    Any model may be chosen only while there is neither authentication nor a list of allowed ones.
    A run that staff resume has no token, but its asker can have edited the pinned name.
    """
    name = context_of(runtime).model or pinned or default_model()
    allowed = settings().allowed_models.replace(",", " ").split()
    has_auth = caller(runtime) or (runtime.server_info and settings().auth_enabled)
    if (allowed or has_auth) and name not in (default_model(), *allowed):
        refuse("model", f"The model {name!r} is not allowed here (see HAFIZ_ALLOWED_MODELS).")
    return name


def thread_of(runtime: AnyRuntime) -> str | None:
    info = runtime.execution_info
    return str(info.thread_id) if info and info.thread_id else None


def store_of(runtime: AnyRuntime) -> BaseStore:
    if runtime.store is None:
        raise RuntimeError("This graph needs a store: run it on a server, or give it one.")
    return runtime.store


def on_server(runtime: AnyRuntime) -> bool:
    return bool(runtime.server_info and runtime.server_info.graph_id)
