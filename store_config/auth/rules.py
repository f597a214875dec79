"""What `auth.path` points at. Everything is its owner's alone, and the rest is denied.

These rules guard the HTTP API only. Graph code reaches the store unguarded, so each graph takes
its user from `runtime.server_info`.

A user's identity names their tenant too (`Scope.identity`). So what is kept apart by user here,
such as threads, crons, limits and quotas, is kept apart by tenant.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any, NoReturn

import jwt
from langgraph_sdk import Auth
from langgraph_sdk.errors import NotFoundError

from hafiz_memory.scope import DEFAULT_TENANT, Scope
from store_config import loopback
from store_config.auth import blocking, limits, quotas, sizes
from store_config.auth.refusal import refuse
from store_config.auth.tokens import (
    RETRY_SECONDS,
    NotAdmitted,
    check_provider,
    permissions_of,
    verify,
)
from store_config.identity import (
    ADMIN,
    BLOCKED,
    DEFAULT_USER,
    OPEN,
    OPERATOR,
    OWNER,
    is_local_server,
)
from store_config.namespaces import DOCUMENTS, USERS
from store_config.settings import settings

Context = Auth.types.AuthContext
Filter = dict[str, Any] | None
Rule = Callable[[Context, dict[str, Any]], Filter]

check_provider()  # Every server loads this file, so none starts with such settings.
auth = Auth()


@auth.authenticate
async def authenticate(headers: dict[bytes, bytes]) -> Auth.types.MinimalUserDict:
    """What this returns is stored with each run, so it never includes the token."""
    if _is_open():
        return {"identity": DEFAULT_USER, "permissions": [OPEN, ADMIN]}
    if not settings().auth_enabled:
        refuse(401, "Set HAFIZ_AUTH_SECRET or HAFIZ_AUTH_JWKS_URL on the server")
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer":
        refuse(401, "This server needs a bearer token")
    try:
        user, permissions = await asyncio.to_thread(verify, token.strip())
    except jwt.PyJWKClientConnectionError:
        refuse(503, "The server cannot fetch the keys at HAFIZ_AUTH_JWKS_URL", RETRY_SECONDS)
    except NotAdmitted as error:
        refuse(401, str(error))
    except jwt.PyJWTError as error:  # Its message may quote the token.
        refuse(401, f"The token is not valid ({type(error).__name__})")
    await blocking.check(user)
    return {"identity": user, "permissions": permissions}


def _is_open() -> bool:
    return is_local_server() and not settings().auth_enabled


def _forbid(ctx: Context, reason: str) -> NoReturn:
    refuse(403, reason, user=ctx.user.identity, resource=ctx.resource, action=ctx.action)


def _with_studio_rights(ctx: Context) -> Context:
    """Studio's users skip `authenticate`. On a deployment, LangSmith has vouched for them."""
    if not isinstance(ctx.user, Auth.types.StudioUser):
        return ctx
    if _is_open():
        return replace(ctx, permissions=[OPEN, ADMIN])
    if not (ctx.user.is_authenticated and ctx.user.identity):
        refuse(401, "This server needs a bearer token")
    roles = [role.strip() for role in settings().studio_roles.split(",") if role.strip()]
    return replace(ctx, permissions=permissions_of(roles))


def _complete_user(ctx: Context, run: dict[str, Any]) -> None:
    """Give the run's user the permissions that the graphs read. Studio's and a cron's lack them."""
    configurable = ((run.get("kwargs") or {}).get("config") or {}).get("configurable") or {}
    user = configurable.get("langgraph_auth_user")
    if isinstance(user, Auth.types.StudioUser):
        permissions = list(ctx.permissions)
    elif hasattr(user, "identity") and not hasattr(user, "permissions"):
        permissions = [OPEN, ADMIN] if _is_open() else []
    else:
        return
    identity = configurable["langgraph_auth_user_id"]
    configurable["langgraph_auth_user"] = {"identity": identity, "permissions": permissions}
    configurable["langgraph_auth_permissions"] = permissions


async def _admit(ctx: Context, run: dict[str, Any]) -> None:
    """Every way to start a run ends here, before it is stored: REST, MCP, crons, routes of ours."""
    _complete_user(ctx, run)
    if "kwargs" not in run or loopback.from_graph.get():
        # On Aegra, deploy/workarounds/limits.py does this. Runs that graph code queues are free.
        return
    sizes.check(run["kwargs"] | {"metadata": run["metadata"]}, ctx.permissions)
    owner = None if _is_open() else ctx.user.identity
    await sizes.check_history(run["kwargs"], run["thread_id"], owner)
    if user := limits.user_of(run["kwargs"]["config"]["configurable"]):
        place = await limits.admit(user, ctx.permissions)
        place.run, place.thread = str(run["run_id"]), run["thread_id"]
        if not place.thread:
            run["metadata"][limits.RUN] = place.run


def _guards(register: Callable[[Any], Any]) -> Callable[[Rule], Rule]:
    """Register a rule, which holds everywhere but on the open development server."""

    def decorate(rule: Rule) -> Rule:
        @wraps(rule)
        async def handler(ctx: Context, value: dict[str, Any]) -> Filter:
            ctx = _with_studio_rights(ctx)
            is_open = OPEN in ctx.permissions or _is_open()
            if not is_open:  # Crons and runs under way act without a token.
                await blocking.check(ctx.user.identity)
            if ctx.action == "create_run":
                await _admit(ctx, value)
            elif ctx.resource == "crons" and ctx.action in ("create", "update"):
                sizes.check(value.get("payload") or value, ctx.permissions)
            if is_open:
                return None
            if ctx.resource == "assistants" and ctx.action in ("update", "delete"):
                await _keep_default_assistant(ctx, value.get("assistant_id"))
            allowed = rule(ctx, value)
            if ADMIN not in ctx.permissions and not loopback.from_graph.get():
                await quotas.check(ctx.user.identity, ctx.resource, ctx.action, value)
            return allowed

        register(handler)
        return rule

    return decorate


@_guards(auth.on)
def _deny(ctx: Context, value: dict[str, Any]) -> Filter:
    _forbid(ctx, "No rule allows this")


@_guards(auth.on.threads)
@_guards(auth.on.crons)
def _own(ctx: Context, value: dict[str, Any]) -> Filter:
    """A user reaches only their own threads and crons, and a run only through its thread.

    The caller becomes the owner of what they write, whatever its metadata claims.
    """
    if ctx.action in ("create", "create_run", "update") and "metadata" in value:
        value["metadata"][OWNER] = ctx.user.identity
    return {OWNER: ctx.user.identity}


@_guards(auth.on.assistants)
def _assistants(ctx: Context, value: dict[str, Any]) -> Filter:
    """Everyone may use a graph's default assistant, and any that an admin of theirs has shared.

    `shared: true` is stored as it is in the default tenant, and as the tenant's name in any other.
    That way one filter on `shared` finds a tenant's shared assistants, and no other tenant's.
    """
    me, tenant = ctx.user.identity, Scope.of(ctx.user.identity).tenant
    ours = True if tenant == DEFAULT_TENANT else tenant
    if (value.get("metadata") or {}).get("shared") is True:
        value["metadata"]["shared"] = ours
    visible = {"$or": [{OWNER: me}, {"shared": ours}, {"created_by": "system"}]}
    if ctx.action in ("read", "search"):
        return visible
    metadata = value.get("metadata", {})
    if "created_by" in metadata:
        _forbid(ctx, "The server sets created_by")
    if metadata.get("shared") and ADMIN not in ctx.permissions:
        _forbid(ctx, "Sharing an assistant needs the admin scope")
    if metadata.get("shared") and metadata["shared"] != ours:
        _forbid(ctx, "An assistant's `shared` is true or false")
    if ctx.action == "create":
        metadata.setdefault("shared", False)
    metadata[OWNER] = me
    is_admin = ADMIN in ctx.permissions or OPERATOR in ctx.permissions
    return visible if is_admin else {OWNER: me, "shared": False}


async def _keep_default_assistant(ctx: Context, assistant: object) -> None:
    """All tenants run a graph's default assistant, so no tenant's admin may change it."""
    if not settings().auth_tenant_claim or OPERATOR in ctx.permissions or not assistant:
        return
    with suppress(NotFoundError):
        found = await loopback.as_server(loopback.client().assistants.get(str(assistant)))
        if (found["metadata"] or {}).get("created_by") == "system":
            _forbid(ctx, "All tenants share a default assistant. Create one of your own")


@_guards(auth.on.store)
def _store(ctx: Context, value: dict[str, Any]) -> Filter:
    """A user has their own namespace. An admin also has the documents and who is blocked.

    A namespace is taken to be within the caller's tenant, so a client need not know of tenants.
    """
    scope, is_admin = Scope.of(ctx.user.identity), ADMIN in ctx.permissions
    namespace, root = tuple(value["namespace"] or ()), scope.shared()
    if namespace[: len(root)] != root:
        value["namespace"] = namespace = scope.shared(*namespace)
    if ctx.action in ("search", "list_namespaces") and namespace in (root, scope.shared(USERS)):
        value["namespace"] = scope.own()
    elif namespace == scope.shared(*BLOCKED) and is_admin:
        if ctx.action == "put" and value["key"] == scope.user:
            _forbid(ctx, "You cannot block yourself")
        blocking.expect_change()
    else:
        allowed = [scope.own(), *[scope.shared(DOCUMENTS)] * is_admin]
        if not any(namespace[: len(prefix)] == prefix for prefix in allowed):
            _forbid(ctx, "This namespace is not yours")
    return None
