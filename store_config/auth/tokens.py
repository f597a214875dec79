"""Bearer tokens: signed with a shared secret, or by a provider that publishes its keys."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import jwt
from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from store_config.auth.claims import permissions
from store_config.auth.keys import provider
from store_config.identity import ADMIN

_CLOCK_SKEW_SECONDS = 60
_PUBLIC_KEY_ALGORITHMS = [
    *(family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")),
    "EdDSA",
]


class AuthSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HAFIZ_AUTH_", env_ignore_empty=True)

    secret: SecretStr | None = None
    jwks_url: str | None = None
    audience: str | None = None
    issuer: str | None = None
    roles_claim: str | None = None

    @property
    def enabled(self) -> bool:
        return bool(self.secret or self.jwks_url)


@cache
def auth_settings() -> AuthSettings:
    return AuthSettings()


def mint(user: str, lifetime: timedelta, *, admin: bool = False, roles: Sequence[str] = ()) -> str:
    """A token that a server with the same settings accepts."""
    config = auth_settings()
    if not config.secret:
        raise ValueError("Set HAFIZ_AUTH_SECRET to the secret that the server uses.")
    if roles and not config.roles_claim:
        raise ValueError("Set HAFIZ_AUTH_ROLES_CLAIM here and on the server, for example to roles.")
    optional = {
        "scope": ADMIN if admin else None,
        "aud": config.audience,
        "iss": config.issuer,
    }
    claims = {"sub": user, "exp": datetime.now(UTC) + lifetime}
    claims |= {name: value for name, value in optional.items() if value}
    if config.roles_claim and roles:
        claims[config.roles_claim] = [*roles, ADMIN] if admin else list(roles)
    return jwt.encode(claims, config.secret.get_secret_value(), "HS256")


def verify(token: str) -> tuple[str, list[str]]:
    """The user and permissions of a token, or `PyJWTError`. It blocks while it fetches keys."""
    config = auth_settings()
    key: Any
    # Each kind of key has its own algorithms, so a public key can never pass for the secret.
    if config.jwks_url and jwt.get_unverified_header(token).get("alg") != "HS256":
        key = provider(config.jwks_url).get_signing_key_from_jwt(token).key
        algorithms = _PUBLIC_KEY_ALGORITHMS
    elif config.secret:
        key, algorithms = config.secret.get_secret_value(), ["HS256"]
    else:
        raise jwt.InvalidAlgorithmError("This server takes no tokens signed with a shared secret")
    claims = jwt.decode(
        token,
        key,
        algorithms,
        options={"require": ["sub", "exp"], "verify_iat": False},
        audience=config.audience,
        issuer=config.issuer,
        leeway=_CLOCK_SKEW_SECONDS,
    )
    if int(claims["exp"]) <= time.time():  # The leeway is for `nbf`: no token outlives its time.
        raise jwt.ExpiredSignatureError("The token has expired")
    if not claims["sub"].strip() or re.search("[\0\ud800-\udfff]", claims["sub"]):
        raise jwt.InvalidTokenError("The token's subject is empty, or no database could hold it")
    from_provider = algorithms is _PUBLIC_KEY_ALGORITHMS
    return claims["sub"], permissions(claims, config.roles_claim, from_provider=from_provider)
