"""Whose memory a request uses. A chat application often holds one key for all its users."""

import hashlib
from dataclasses import replace
from datetime import timedelta

import jwt
from langgraph_sdk.errors import NotFoundError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from hafiz.requests import Caller, caller_of
from hafiz_memory.scope import Scope
from store_config.auth.tokens import mint
from store_config.namespaces import user_namespace

_GET_A_GATEWAY_KEY = "To serve several people, use a key from: hafiz token NAME --gateway"


async def person_of(request: Request, key: Caller, user_field: str | None) -> Caller:
    """The connection of the person who is speaking. `user_field` is the body's `user`."""
    forwarded = _forwarded(request)
    named = (forwarded or user_field or "").strip()
    secret = request.headers.get("authorization", "").partition(" ")[2].strip()
    if "{{" in named or len(named) > 256:  # An unfilled placeholder would make all users one.
        raise HTTPException(400, "The user's name is too long, or is an unfilled placeholder.")
    if key.anonymous:
        return replace(key, user=named or (f"key:{_hash(secret)}" if secret else key.user))
    holder = Scope.of(key.user)
    if key.gateway:
        if not named:
            raise HTTPException(
                400,
                "A gateway's request must name its user. In Open WebUI, set "
                "ENABLE_FORWARD_USER_INFO_HEADERS=true.",
            )
        return await caller_of(request, token=mint(named, timedelta(hours=1), tenant=holder.tenant))
    if named not in ("", holder.user) and (forwarded or not await _is_holder(key, secret, named)):
        raise HTTPException(403, f"This key is one person's. {_GET_A_GATEWAY_KEY}")
    return key


def _forwarded(request: Request) -> str | None:
    """The user in the headers. Open WebUI may sign them, but it is the key that is trusted."""
    headers = request.headers
    if name := headers.get("x-hafiz-user") or headers.get("x-openwebui-user-id"):
        return name.encode("latin-1").decode(errors="replace")
    if signed := headers.get("x-openwebui-user-jwt"):
        try:
            return str(jwt.decode(signed, options={"verify_signature": False})["sub"])
        except (jwt.PyJWTError, KeyError):
            raise HTTPException(400, "X-OpenWebUI-User-Jwt is not a JWT with a `sub`.") from None
    return headers.get("x-openwebui-user-email")


async def _is_holder(key: Caller, secret: str, name: str) -> bool:
    """Whether this is the first name that came with the key.

    LibreChat sends its own id for a user even with their personal key. Only a second name shows
    that a key is shared.
    """
    store, place = key.sdk.store, (user_namespace(key.user, "keys"), _hash(secret))
    try:
        known = await store.get_item(*place)
    except NotFoundError:  # Other servers answer null.
        known = None
    if not known:
        await store.put_item(*place, {"holder": _hash(name)}, index=False)
    return not known or known["value"]["holder"] == _hash(name)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
