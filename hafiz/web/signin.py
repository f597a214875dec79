"""Who is signed in, and OpenID Connect's code flow with PKCE.

The browser's tab keeps the flow's secrets and the tokens, so the server holds no session and any
of its processes can take any step.
"""

from contextlib import suppress
from functools import cache
from typing import Any

import jwt
import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from langgraph_sdk import Auth
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from hafiz.requests import Caller, Problem, answering, parsed
from hafiz.web.endpoints import endpoint
from store_config.auth.rules import authenticate
from store_config.namespaces import name_of
from store_config.settings import settings

_NAMES = ("name", "preferred_username", "email")
_log = structlog.get_logger(__name__)


class Step(BaseModel):
    """With nothing but `redirect_uri` it begins a sign-in; with `code` it finishes one."""

    redirect_uri: str = ""
    code: str = ""
    code_verifier: str = ""
    nonce: str = ""
    refresh_token: str = ""


@answering
async def methods(request: Request) -> Response:
    return JSONResponse({"required": settings().auth_enabled, "oidc": _provider() is not None})


@endpoint
async def session(request: Request, caller: Caller) -> Any:
    graphs = sorted(await caller.graphs())
    rights = {"admin": caller.admin, "reviewer": caller.admin or caller.has_roles}
    name = _name(request) or name_of(caller.user)
    return {"user": caller.user, "name": name, "graphs": graphs} | rights


def _name(request: Request) -> str | None:
    """A provider's `sub` is often a UUID, so a name is shown if the verified token has one."""
    with suppress(jwt.PyJWTError):
        token = request.headers.get("authorization", "").partition(" ")[2]
        claims = jwt.decode(token, options={"verify_signature": False})
        return next((str(claims[key]) for key in _NAMES if key in claims), None)
    return None


@answering
async def oidc(request: Request) -> Response:
    step = await parsed(request, Step)
    if not (provider := _provider()):
        raise HTTPException(404, "Set HAFIZ_AUTH_ISSUER and HAFIZ_OIDC_CLIENT_ID on the server.")
    try:
        if step.code:
            tokens = await provider.fetch_access_token(
                step.redirect_uri, code=step.code, code_verifier=step.code_verifier
            )
            await provider.parse_id_token(tokens, nonce=step.nonce)
        elif step.refresh_token:
            tokens = await provider.fetch_access_token(
                grant_type="refresh_token", refresh_token=step.refresh_token
            )
        else:  # url, state, nonce and code_verifier
            return JSONResponse(await provider.create_authorization_url(step.redirect_uri))
    except AuthlibBaseError as error:
        raise Problem(401, "provider", f"The identity provider refused: {error.error}.") from None
    except Exception as error:  # authlib passes on the errors of whichever HTTP client it found
        _log.warning("oidc_failed", error=type(error).__name__)
        raise Problem(502, "provider", "The provider at HAFIZ_AUTH_ISSUER failed.") from None
    answer = {"token": await _accepted(tokens), "refresh_token": tokens.get("refresh_token")}
    return JSONResponse(answer, headers={"Cache-Control": "no-store"})


async def _accepted(tokens: dict[str, Any]) -> str:
    """The access token, or the ID token where that is opaque or meant for another API."""
    refusal = "The identity provider sent no token"
    for name in ("access_token", "id_token"):
        if token := tokens.get(name):
            try:
                await authenticate({b"authorization": f"Bearer {token}".encode()})
            except Auth.exceptions.HTTPException as error:
                refusal = error.detail
            else:
                return str(token)
    raise Problem(401, "provider", f"{refusal}. Check HAFIZ_AUTH_JWKS_URL and HAFIZ_AUTH_AUDIENCE.")


@cache
def _provider() -> Any:
    config = settings()
    if not (config.auth_issuer and config.oidc_client_id):
        return None
    return OAuth().register(
        "provider",
        client_id=config.oidc_client_id,
        client_secret=config.oidc_client_secret and config.oidc_client_secret.get_secret_value(),
        server_metadata_url=f"{config.auth_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": config.oidc_scope, "code_challenge_method": "S256"},
    )
