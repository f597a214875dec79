"""Bearer tokens: signed with a shared secret, or by a provider that publishes its keys."""

import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import Any, TypeGuard

import jwt
import structlog

from hafiz_memory.scope import DEFAULT_TENANT, Scope
from store_config.identity import ADMIN, GATEWAY, OPERATOR, ROLE
from store_config.settings import settings

Claims = Mapping[str, Any]

RETRY_SECONDS = 10
"""How long a provider is left alone after its keys could not be fetched."""

MAX_TENANT_CHARS = 100

_CLOCK_SKEW_SECONDS = 60
_SCOPES = ("scope", "scp")
_PUBLIC_KEY_ALGORITHMS = [
    *(family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")),
    "EdDSA",
]
_MICROSOFT = r"login\.microsoftonline\.com|login\.windows\.net|sts\.windows\.net"
_PUBLIC_PROVIDERS = (
    r"(accounts|securetoken)\.google\.com|www\.googleapis\.com|appleid\.apple\.com|login\.live\.com"
    r"|gitlab\.com|token\.actions\.githubusercontent\.com|(www\.)?(facebook|linkedin|slack)\.com"
    r"|[\w.-]+\.auth0\.com"  # Sign-up is open until a tenant's owner closes it.
    # Microsoft's addresses for all tenants, and its tenant of personal accounts
    rf"|({_MICROSOFT})/(common|organizations|consumers|9188040d-6c67-4c5b-b112-36a304b66dad)"
)


class NotAdmitted(jwt.InvalidTokenError):
    """A genuine token that this server does not take. The message quotes nothing of it."""


def check_provider() -> None:
    """Raise ValueError if anyone in the world could get a token that these settings accept."""
    config = settings()
    if config.auth_tenant_claim and not config.auth_enabled:
        raise ValueError(
            "HAFIZ_AUTH_TENANT_CLAIM needs tokens: set HAFIZ_AUTH_SECRET or HAFIZ_AUTH_JWKS_URL."
        )
    if not config.auth_jwks_url or config.auth_require:
        return
    # Microsoft signs for all tenants with the same keys, so only the issuer tells them apart.
    public = _PUBLIC_PROVIDERS if config.auth_issuer else f"{_PUBLIC_PROVIDERS}|{_MICROSOFT}"
    address = config.auth_issuer or config.auth_jwks_url
    if found := re.match(rf"(https?://)?({public})(?=/|$)", address.strip(), re.IGNORECASE):
        raise ValueError(
            f"Anyone may be able to join {found[2]}. Set HAFIZ_AUTH_REQUIRE to the claims that "
            'only your people have, such as {"hd": "example.org"} for Google Workspace.'
        )


def mint(
    user: str,
    lifetime: timedelta,
    *,
    admin: bool = False,
    gateway: bool = False,
    operator: bool = False,
    roles: Sequence[str] = (),
    tenant: str | None = None,
) -> str:
    """A token that a server with the same settings accepts."""
    config = settings()
    if not config.auth_secret:
        raise ValueError("Set HAFIZ_AUTH_SECRET to the secret that the server uses.")
    if roles and not config.auth_roles_claim:
        raise ValueError("Set HAFIZ_AUTH_ROLES_CLAIM here and on the server, for example to roles.")
    if operator and tenant is None:
        tenant = DEFAULT_TENANT
    if not config.auth_tenant_claim and tenant not in (None, DEFAULT_TENANT):
        raise ValueError("Set HAFIZ_AUTH_TENANT_CLAIM here and on the server, for example to org.")
    if config.auth_tenant_claim and not _is_tenant(tenant):
        raise ValueError(
            f"HAFIZ_AUTH_TENANT_CLAIM is set, so give --tenant, of 1 to {MAX_TENANT_CHARS} "
            f"characters. What was stored before is in the tenant {DEFAULT_TENANT}."
        )
    claims = {path: _listed(wanted)[0] for path, wanted in config.auth_require.items()}
    scopes = [ADMIN] * admin + [GATEWAY] * gateway + [OPERATOR] * operator
    claims |= {
        "scope": " ".join(scopes) or None,
        "aud": config.auth_audience,
        "iss": config.auth_issuer,
        "exp": datetime.now(UTC) + lifetime,
        "sub": user,
        config.auth_user_claim: user,
    }
    if config.auth_roles_claim:  # Only the roles asked for, even if one is required.
        own = scopes if config.auth_roles_claim == "scope" else [ADMIN] * admin
        claims[config.auth_roles_claim] = [*roles, *own]
    if config.auth_tenant_claim:
        claims[config.auth_tenant_claim] = tenant
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, config.auth_secret.get_secret_value(), "HS256")


def verify(token: str) -> tuple[str, list[str]]:
    """The identity and permissions of a token, or `PyJWTError`. It blocks to fetch keys."""
    config = settings()
    key: Any
    # Each kind of key has its own algorithms, so a public key can never pass for the secret.
    if config.auth_jwks_url and jwt.get_unverified_header(token).get("alg") != "HS256":
        key = _keys(config.auth_jwks_url).get_signing_key_from_jwt(token).key
        algorithms = _PUBLIC_KEY_ALGORITHMS
    elif config.auth_secret:
        key, algorithms = config.auth_secret.get_secret_value(), ["HS256"]
    else:
        raise jwt.InvalidAlgorithmError("This server takes no tokens signed with a shared secret")
    claims = jwt.decode(
        token,
        key,
        algorithms,
        options={"require": ["exp"], "verify_iat": False},
        audience=_audience(jwt.decode(token, options={"verify_signature": False})),
        issuer=config.auth_issuer,
        leeway=_CLOCK_SKEW_SECONDS,
    )
    if int(claims["exp"]) <= time.time():  # The leeway is for `nbf`: no token outlives its time.
        raise jwt.ExpiredSignatureError("The token has expired")
    from_provider = algorithms is _PUBLIC_KEY_ALGORITHMS
    _check_required(claims, from_provider)
    user = Scope(_user(claims, from_provider), _tenant(claims)).identity
    return user, _permissions(user, claims, from_provider)


def permissions_of(roles: Sequence[str]) -> list[str]:
    """`role:NAME` for each role, and `admin` for the role of that name."""
    return [ADMIN] * (ADMIN in roles) + [ROLE + role for role in roles]


def _audience(claims: Claims) -> list[str] | None:
    """The audiences to accept.

    With Keycloak, only the access token has the roles. Its audience is `account`, and it names our
    client in `azp`.
    """
    if not (audience := settings().auth_audience):
        return None
    return [audience, "account"] if claims.get("azp") == audience else [audience]


def _check_required(claims: Claims, from_provider: bool) -> None:
    """A list, in the token or in the setting, stands for any of its items."""
    for path, wanted in settings().auth_require.items():
        if path == settings().auth_roles_claim and not from_provider:
            continue  # Otherwise `hafiz token` would have to give everyone that role.
        if not any(value in _listed(wanted) for value in _listed(_find(claims, path))):
            raise NotAdmitted(f"The token lacks the `{path}` that HAFIZ_AUTH_REQUIRE asks for")


def _user(claims: Claims, from_provider: bool) -> str:
    path = settings().auth_user_claim
    user = _find(claims, path)
    if user is None and not from_provider:
        user = claims.get("sub")
    if not _is_name(user):
        raise NotAdmitted(f"The token names no user in `{path}` (HAFIZ_AUTH_USER_CLAIM)")
    if path == "email" and claims.get("email_verified") in (False, "false"):
        raise NotAdmitted("The token's `email` is not verified")
    return user


def _tenant(claims: Claims) -> str:
    """Providers send a name, a number, or a list of the user's organisations."""
    if not (path := settings().auth_tenant_claim):
        return DEFAULT_TENANT
    named = [str(each) if type(each) is int else each for each in _listed(_find(claims, path))]
    if len(named) != 1 or not _is_tenant(named[0]):
        raise NotAdmitted(f"The token must name one tenant in `{path}` (HAFIZ_AUTH_TENANT_CLAIM)")
    return named[0]


def _is_tenant(value: object) -> TypeGuard[str]:
    return _is_name(value) and len(value) <= MAX_TENANT_CHARS


def _is_name(value: object) -> TypeGuard[str]:
    """No database could hold a NUL, or half of a surrogate pair."""
    is_text = isinstance(value, str) and bool(value.strip())
    return is_text and not re.search("[\0\ud800-\udfff]", str(value))


def _permissions(user: str, claims: Claims, from_provider: bool) -> list[str]:
    """Some providers give a client any scope that it asks for, so theirs never makes an admin."""
    path = settings().auth_roles_claim
    permissions = permissions_of(_names(claims, path) if path else [])
    if not from_provider:
        scopes = [scope for scope in (ADMIN, GATEWAY, OPERATOR) if scope in _names(claims, "scope")]
        return list(dict.fromkeys(scopes + permissions))
    if path and _find(claims, path) is None:
        if _find(claims, f"_claim_names.{path}") or (path == "groups" and claims.get("hasgroups")):
            raise NotAdmitted(
                f"The identity provider left `{path}` out of the token, as this user is in too "
                "many groups (a groups overage). Have it send app roles, or only this app's groups"
            )
        _log_missing_roles(user, path)
    return [each for each in permissions if each != ADMIN or path not in _SCOPES]


@lru_cache(maxsize=10_000)
def _log_missing_roles(user: str, path: str) -> None:
    """Once for each user. It is no refusal, since Entra leaves the claim out when it is empty."""
    structlog.get_logger(__name__).warning(
        f"The token has no `{path}` (HAFIZ_AUTH_ROLES_CLAIM), so its user has no roles", user=user
    )


def _names(claims: Claims, path: str) -> list[str]:
    """Only scopes are words in a string. Elsewhere, "Wiki admin" is one role and not two."""
    value = _find(claims, path)
    names = value.split() if isinstance(value, str) and path in _SCOPES else _listed(value)
    return list(dict.fromkeys(name for name in names if isinstance(name, str) and name))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _find(value: Any, path: str) -> Any:
    """Follow a dotted path. A name may hold dots of its own, as Auth0's URLs do."""
    if not isinstance(value, Mapping):
        return None
    if path in value:
        return value[path]
    inner = (
        _find(value[name], path.removeprefix(f"{name}."))
        for name in value
        if path.startswith(f"{name}.")
    )
    return next((found for found in inner if found is not None), None)


class _Keys(jwt.PyJWKClient):
    """Any failure to get keys is a connection error, since it is no fault of the token's."""

    _down_until = 0.0

    def fetch_data(self) -> Any:
        # Fetches take turns, so without this each waiting request would add its own timeout.
        if time.monotonic() < self._down_until:
            raise jwt.PyJWKClientConnectionError("The last attempt failed a moment ago")
        try:
            keys = super().fetch_data()
            jwt.PyJWKSet.from_dict(keys)
        except (jwt.PyJWTError, ValueError, OSError) as error:
            self._down_until = time.monotonic() + RETRY_SECONDS
            raise jwt.PyJWKClientConnectionError(str(error)) from error
        return keys


@cache
def _keys(url: str) -> jwt.PyJWKClient:
    return _Keys(url, timeout=5)
