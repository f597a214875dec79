"""Bearer tokens: signed with a shared secret, or by a provider that publishes its keys."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import jwt
from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from store_config.identity import ADMIN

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

    @property
    def enabled(self) -> bool:
        return bool(self.secret or self.jwks_url)


@cache
def auth_settings() -> AuthSettings:
    return AuthSettings()


def mint(user: str, lifetime: timedelta, *, admin: bool = False) -> str:
    """A token that a server with the same settings accepts."""
    config = auth_settings()
    if not config.secret:
        raise ValueError("Set HAFIZ_AUTH_SECRET to the secret that the server uses.")
    optional = {"scope": ADMIN if admin else None, "aud": config.audience, "iss": config.issuer}
    claims = {"sub": user, "exp": datetime.now(UTC) + lifetime}
    claims |= {name: value for name, value in optional.items() if value}
    return jwt.encode(claims, config.secret.get_secret_value(), "HS256")


def verify(token: str) -> tuple[str, list[str]]:
    """The user and permissions of a token, or `PyJWTError`. It blocks while it fetches keys."""
    config = auth_settings()
    key: Any
    # Each kind of key has its own algorithms, so a public key can never pass for the secret.
    if config.jwks_url and jwt.get_unverified_header(token).get("alg") != "HS256":
        key = _provider(config.jwks_url).get_signing_key_from_jwt(token).key
        algorithms = _PUBLIC_KEY_ALGORITHMS
    elif config.secret:
        key, algorithms = config.secret.get_secret_value(), ["HS256"]
    else:
        raise jwt.InvalidAlgorithmError("This server takes no tokens signed with a shared secret")
    claims = jwt.decode(
        token,
        key,
        algorithms,
        options={"require": ["sub", "exp"], "verify_iat": False},  # Clocks differ a little.
        audience=config.audience,
        issuer=config.issuer,
    )
    if not claims["sub"].strip():
        raise jwt.InvalidTokenError("The token's subject is empty")
    scope = claims.get("scope")
    scopes = scope.split() if isinstance(scope, str) else scope
    return claims["sub"], [ADMIN] if isinstance(scopes, list) and ADMIN in scopes else []


@cache
def _provider(url: str) -> jwt.PyJWKClient:
    return jwt.PyJWKClient(url, timeout=10)
