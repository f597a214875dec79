"""What `auth.path` points at. Everything is its owner's alone, and the rest is denied.

These rules guard the HTTP API only. Graph code reaches the store unguarded, so each graph takes
its user from `runtime.server_info`.
"""

import asyncio
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

import jwt
import structlog
from langgraph_sdk import Auth

from store_config.auth.tokens import auth_settings, verify
from store_config.identity import ADMIN, DEFAULT_USER, OPEN, OWNER
from store_config.namespaces import USERS, user_namespace

Context = Auth.types.AuthContext
Filter = dict[str, Any] | None
Rule = Callable[[Context, dict[str, Any]], Filter]

auth = Auth()
_log = structlog.get_logger(__name__)


@auth.authenticate
async def authenticate(headers: dict[bytes, bytes]) -> Auth.types.MinimalUserDict:
    """What this returns is stored with each run, so it never includes the token."""
    if _is_open():
        return {"identity": DEFAULT_USER, "permissions": [OPEN, ADMIN]}
    if not auth_settings().enabled:
        _refuse(401, "Set HAFIZ_AUTH_SECRET or HAFIZ_AUTH_JWKS_URL on the server")
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer":
        _refuse(401, "This server needs a bearer token")
    try:
        user, permissions = await asyncio.to_thread(verify, token.strip())
    except jwt.PyJWKClientConnectionError:
        _refuse(401, "The server cannot fetch the keys at HAFIZ_AUTH_JWKS_URL")
    except jwt.PyJWTError as error:  # Its message may quote the token.
        _refuse(401, f"The token is not valid ({type(error).__name__})")
    return {"identity": user, "permissions": permissions}


def _is_open() -> bool:
    variant = os.environ.get("LANGSMITH_LANGGRAPH_API_VARIANT")
    return variant == "local_dev" and not auth_settings().enabled


def _refuse(status: int, reason: str, **fields: str) -> NoReturn:
    _log.warning("request_refused", status=status, reason=reason, **fields)
    raise Auth.exceptions.HTTPException(status, reason)


def _forbid(ctx: Context, reason: str) -> NoReturn:
    _refuse(403, reason, user=ctx.user.identity, resource=ctx.resource, action=ctx.action)


def _complete_user(run: dict[str, Any]) -> None:
    """A cron remembers only its user's name, and the graphs also read their permissions."""
    configurable = ((run.get("kwargs") or {}).get("config") or {}).get("configurable") or {}
    user = configurable.get("langgraph_auth_user")
    if hasattr(user, "identity") and not hasattr(user, "permissions"):
        permissions = [OPEN, ADMIN] if _is_open() else []
        configurable["langgraph_auth_user"] = {
            "identity": configurable["langgraph_auth_user_id"],
            "permissions": permissions,
        }
        configurable["langgraph_auth_permissions"] = permissions


def _guards(register: Callable[[Any], Any]) -> Callable[[Rule], Rule]:
    """Register a rule, which holds everywhere but on the open development server."""

    def decorate(rule: Rule) -> Rule:
        @wraps(rule)
        async def handler(ctx: Context, value: dict[str, Any]) -> Filter:
            if ctx.action == "create_run":
                _complete_user(value)
            return None if OPEN in ctx.permissions or _is_open() else rule(ctx, value)

        register(handler)
        return rule

    return decorate


@_guards(auth.on)
def _deny(ctx: Context, value: dict[str, Any]) -> Filter:
    _forbid(ctx, "No rule allows this")


@_guards(auth.on.threads)
@_guards(auth.on.crons)
def _own(ctx: Context, value: dict[str, Any]) -> Filter:
    """Stamp what is written with its caller, whatever it claims. A run counts as its thread."""
    if ctx.action in ("create", "create_run", "update") and "metadata" in value:
        value["metadata"][OWNER] = ctx.user.identity
    return {OWNER: ctx.user.identity}


@_guards(auth.on.assistants)
def _assistants(ctx: Context, value: dict[str, Any]) -> Filter:
    """Everyone may use a graph's default assistant, and any with `shared: true` in its metadata."""
    visible = {"$or": [{OWNER: ctx.user.identity}, {"shared": True}, {"created_by": "system"}]}
    if ctx.action in ("read", "search"):
        return visible
    metadata = value.get("metadata", {})
    if "created_by" in metadata:
        _forbid(ctx, "The server sets created_by")
    if metadata.get("shared") and ADMIN not in ctx.permissions:
        _forbid(ctx, "Sharing an assistant needs the admin scope")
    if ctx.action == "create":
        metadata.setdefault("shared", False)
    metadata[OWNER] = ctx.user.identity
    return visible if ADMIN in ctx.permissions else {OWNER: ctx.user.identity, "shared": False}


@_guards(auth.on.store)
def _store(ctx: Context, value: dict[str, Any]) -> Filter:
    """A user has their own namespace. An admin also has the documents, but no other user's."""
    own = user_namespace(ctx.user.identity)
    namespace = tuple(value["namespace"] or ())
    if ctx.action in ("search", "list_namespaces") and namespace in ((), (USERS,)):
        value["namespace"] = own
    elif namespace[:2] != own and not (
        ADMIN in ctx.permissions and namespace[:1] == ("documents",)
    ):
        _forbid(ctx, "This namespace is not yours")
    return None
