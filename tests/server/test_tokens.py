"""Which tokens the authentication handler accepts."""

import json
import threading
import time
from contextlib import nullcontext
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis
from hypothesis import strategies as st
from langgraph_sdk import Auth
from structlog.testing import capture_logs

from hafiz.server.ports import free_port
from store_config.auth.rules import authenticate
from store_config.auth.tokens import check_provider, mint
from tests.support.examples import examples

SECRET = "a secret of at least thirty-two bytes, " * 2
HOUR = timedelta(hours=1)
KEY = ec.generate_private_key(ec.SECP256R1())
BROKEN = {"page": "<html>Sign in</html>", "empty": '{"keys": []}', "list": "[]"}


@pytest.fixture(scope="module")
def jwks_url():
    keys = [jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}]

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            body = BROKEN.get(self.path.rpartition("/")[2], json.dumps({"keys": keys}))
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{provider.server_port}/keys"
        provider.shutdown()


def signed(key=SECRET, algorithm="HS256", **claims):
    claims = {"sub": "سارة", "exp": time.time() + 600} | claims
    present = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(present, key, algorithm, headers={"kid": "1"})


async def caller(token):
    return await authenticate({b"authorization": f"Bearer {token}".encode()})


async def refused(token):
    with pytest.raises(Auth.exceptions.HTTPException) as refusal:
        await caller(token)
    return refusal.value.status_code == 401


@pytest.mark.parametrize(
    ("scope", "permissions"),
    [
        (None, []),
        ("read admin", ["admin"]),
        (["admin"], ["admin"]),
        ("administrator", []),
        ("open", []),
        ({"admin": False}, []),
    ],
)
async def test_a_token_gives_its_subject_and_at_most_the_admin_scope(configure, scope, permissions):
    configure(HAFIZ_AUTH_SECRET=SECRET)
    assert await caller(signed(scope=scope)) == {"identity": "سارة", "permissions": permissions}


@pytest.mark.parametrize(
    "token",
    [
        "",
        "not.a.token",
        "نص",
        signed(key="another secret of at least thirty-two bytes"),
        signed(key=None, algorithm="none"),
        signed(algorithm="HS512"),
        signed(key=KEY, algorithm="ES256"),
        signed(exp=1),
        signed(exp=None),
        signed(sub=None),
        signed(sub=" "),
        signed(sub=42),
        signed(aud="another service"),
    ],
    ids=lambda _: "token",
)
async def test_a_bad_token_is_refused_and_logged_without_its_text(configure, token):
    configure(HAFIZ_AUTH_SECRET=SECRET)
    with capture_logs() as logs:
        assert await refused(token)
    assert [entry["event"] for entry in logs] == ["request_refused"]
    assert not token or token not in str(logs)


async def test_a_provider_s_keys_verify_its_tokens_and_no_others(configure, jwks_url):
    configure(HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_AUDIENCE="hafiz", HAFIZ_AUTH_ISSUER="sso")
    good = {"key": KEY, "algorithm": "ES256", "aud": "hafiz", "iss": "sso"}
    assert (await caller(signed(**good)))["identity"] == "سارة"
    for wrong in (
        {"key": ec.generate_private_key(ec.SECP256R1())},
        {"key": SECRET, "algorithm": "HS256"},
        {"aud": "another service"},
        {"aud": None},
        {"iss": "another provider"},
    ):
        assert await refused(signed(**good | wrong)), wrong


async def test_minted_tokens_work_beside_a_provider_s(configure, jwks_url):
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_AUDIENCE="hafiz")
    assert (await caller(mint("al", HOUR, admin=True)))["permissions"] == ["admin"]
    assert (await caller(signed(KEY, "ES256", aud="hafiz")))["identity"] == "سارة"


async def test_with_no_secret_only_the_development_server_is_open(configure):
    configure(HAFIZ_AUTH_SECRET="", LANGSMITH_LANGGRAPH_API_VARIANT="local_dev")
    assert "open" in (await authenticate({}))["permissions"]
    for variant in ("", "local", "cloud"):
        configure(LANGSMITH_LANGGRAPH_API_VARIANT=variant)
        assert await refused(signed())


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("roles", {"roles": ["hr", "admin"]}),  # Entra
        ("realm_access.roles", {"realm_access": {"roles": ["hr", "admin"]}}),  # Keycloak
        ("access.my.app.roles", {"access": {"my": 1, "my.app": {"roles": ["hr", "admin"]}}}),
        ("groups", {"groups": ["hr", 7, "", "hr", "admin"]}),  # Okta
        ("https://example.com/roles", {"https://example.com/roles": ["hr", "admin"]}),  # Auth0
        ("scp", {"scp": "hr admin"}),
    ],
)
async def test_roles_come_from_the_claim_that_the_operator_names(configure, claim, claims):
    configure(HAFIZ_AUTH_SECRET=SECRET)
    assert (await caller(signed(**claims)))["permissions"] == []
    configure(HAFIZ_AUTH_ROLES_CLAIM=claim)
    for token in (signed(**claims), mint("al", HOUR, roles=["hr", "admin"])):
        assert (await caller(token))["permissions"] == ["admin", "role:hr", "role:admin"]


@pytest.mark.parametrize("claim", ["", "roles", "scope"])
async def test_a_provider_s_scope_never_makes_an_admin(configure, jwks_url, claim):
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_ROLES_CLAIM=claim)
    assert "admin" not in (await caller(signed(KEY, "ES256", scope="admin")))["permissions"]
    assert "admin" in (await caller(mint("al", HOUR, admin=True)))["permissions"]
    assert "operator" in (await caller(mint("al", HOUR, operator=True)))["permissions"]


async def test_required_claims_keep_the_rest_of_a_provider_s_users_out(configure, jwks_url):
    required = {"hd": "example.org", "org.teams": ["sales", "hr"], "email_verified": True}
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_JWKS_URL=jwks_url)
    configure(HAFIZ_AUTH_REQUIRE=json.dumps(required))
    good = {"hd": "example.org", "org": {"teams": ["it", "hr"]}, "email_verified": True}
    assert await caller(signed(KEY, "ES256", **good))
    assert await caller(mint("al", HOUR))
    for wrong in (
        {"hd": None},
        {"hd": "example.org.example"},
        {"hd": "example"},
        {"org": {"teams": []}},
        {"email_verified": False},
    ):
        with pytest.raises(Auth.exceptions.HTTPException, match=r"401.*HAFIZ_AUTH_REQUIRE"):
            await caller(signed(KEY, "ES256", **good | wrong))


async def test_a_minted_token_gets_no_role_for_its_being_required(configure):
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_ROLES_CLAIM="roles")
    configure(HAFIZ_AUTH_REQUIRE='{"roles": ["admin", "staff"]}')
    assert (await caller(mint("al", HOUR)))["permissions"] == []


MICROSOFT = "https://login.microsoftonline.com"


@pytest.mark.parametrize(
    ("issuer", "keys", "is_public"),
    [
        ("https://accounts.google.com", "https://www.googleapis.com/oauth2/v3/certs", True),
        ("accounts.google.com", "https://mirror.example/keys", True),
        ("", "https://www.googleapis.com/oauth2/v3/certs", True),
        (f"{MICROSOFT}/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0", f"{MICROSOFT}/keys", True),
        ("", f"{MICROSOFT}/our-tenant/discovery/v2.0/keys", True),
        (f"{MICROSOFT}/our-tenant/v2.0", f"{MICROSOFT}/common/discovery/v2.0/keys", False),
        ("https://ours.eu.auth0.com/", "https://ours.eu.auth0.com/.well-known/jwks.json", True),
        ("https://gitlab.com", "https://gitlab.com/oauth/discovery/keys", True),
        ("https://gitlab.company.example", "https://gitlab.company.example/keys", False),
    ],
)
def test_a_provider_that_anyone_can_join_needs_required_claims(configure, issuer, keys, is_public):
    configure(HAFIZ_AUTH_ISSUER=issuer, HAFIZ_AUTH_JWKS_URL=keys)  # Nothing here fetches them.
    with pytest.raises(ValueError, match="HAFIZ_AUTH_REQUIRE") if is_public else nullcontext():
        check_provider()
    configure(HAFIZ_AUTH_REQUIRE='{"hd": "example.org"}')
    check_provider()


async def test_the_user_is_the_claim_that_the_operator_names(configure, jwks_url):
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_USER_CLAIM="oid")
    for token in (signed(KEY, "ES256", oid="al"), mint("al", HOUR), signed(sub="al")):
        assert (await caller(token))["identity"] == "al"
    with pytest.raises(Auth.exceptions.HTTPException, match="HAFIZ_AUTH_USER_CLAIM"):
        await caller(signed(KEY, "ES256"))
    configure(HAFIZ_AUTH_USER_CLAIM="email")
    assert await caller(signed(KEY, "ES256", email="al@example.org", email_verified=True))
    assert await refused(signed(KEY, "ES256", email="al@example.org", email_verified=False))


async def test_keycloak_s_access_token_brings_its_roles_if_it_was_issued_to_us(configure, jwks_url):
    configure(HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_AUDIENCE="hafiz")
    configure(HAFIZ_AUTH_ROLES_CLAIM="realm_access.roles")
    good = {"aud": "account", "azp": "hafiz", "realm_access": {"roles": ["admin"]}}
    for audience in ("account", ["realm-management", "account"]):
        token = signed(KEY, "ES256", **good | {"aud": audience})
        assert "admin" in (await caller(token))["permissions"]
    for wrong in ({"azp": "wiki"}, {"azp": None}, {"aud": "payroll"}):
        assert await refused(signed(KEY, "ES256", **good | wrong))


async def test_a_missing_roles_claim_is_logged_once_and_an_overage_is_refused(configure, jwks_url):
    configure(HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_ROLES_CLAIM="groups")
    with capture_logs() as logs:
        for claims in ({"groups": []}, {}, {}):
            assert (await caller(signed(KEY, "ES256", **claims)))["permissions"] == []
    assert ["no `groups`" in entry["event"] for entry in logs] == [True]
    for overage in ({"_claim_names": {"groups": "src1"}}, {"hasgroups": True}):
        with pytest.raises(Auth.exceptions.HTTPException, match="groups overage"):
            await caller(signed(KEY, "ES256", **overage))


def test_a_role_is_not_minted_where_no_server_would_read_it(configure):
    configure(HAFIZ_AUTH_SECRET=SECRET)
    with pytest.raises(ValueError, match="HAFIZ_AUTH_ROLES_CLAIM"):
        mint("al", HOUR, roles=["hr"])


async def test_a_clock_may_be_a_minute_ahead_but_no_token_outlives_its_time(configure):
    configure(HAFIZ_AUTH_SECRET=SECRET)
    assert await caller(signed(nbf=time.time() + 30, iat=time.time() + 30))
    assert await refused(signed(nbf=time.time() + 300))
    assert await refused(signed(exp=time.time() - 2))


@pytest.mark.parametrize("fault", ["down", *BROKEN])
async def test_keys_that_cannot_be_had_are_the_server_s_fault(configure, jwks_url, fault):
    url = f"http://127.0.0.1:{free_port()}" if fault == "down" else f"{jwks_url}/{fault}"
    configure(HAFIZ_AUTH_JWKS_URL=url)
    for _ in range(2):
        with pytest.raises(Auth.exceptions.HTTPException, match=r"503.*JWKS_URL") as refusal:
            await caller(signed(KEY, "ES256"))
        assert refusal.value.headers == {"Retry-After": "10"}


WORDS = st.sampled_from(["admin", "Admin", "open", "Wiki admin", "role:admin", "", "\0", "\ud800"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=5,
)


@hypothesis(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(VALUES)
async def test_only_the_very_role_admin_makes_an_admin_and_no_role_opens_the_server(
    configure, roles
):
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_ROLES_CLAIM="realm.roles")
    permissions = (await caller(signed(realm={"roles": roles})))["permissions"]
    is_admin = roles == "admin" or (isinstance(roles, list) and "admin" in roles)
    assert [each for each in permissions if not each.startswith("role:")] == ["admin"] * is_admin


@pytest.fixture
def with_secret(configure):
    configure(HAFIZ_AUTH_SECRET=SECRET)


@hypothesis(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=examples(300))
@given(st.sampled_from(["sub", "exp", "nbf", "iat", "aud", "iss", "scope", "jti"]), VALUES)
async def test_a_claim_of_any_shape_gives_a_storable_user_or_a_401(with_secret, name, value):
    claims = json.dumps({"sub": "sara", "exp": time.time() + 600, name: value})
    try:
        user = await caller(jwt.api_jws.encode(claims.encode(), SECRET))
    except Auth.exceptions.HTTPException as refusal:
        assert refusal.status_code == 401
    else:
        assert user["identity"].strip() and b"\0" not in user["identity"].encode()


@pytest.mark.parametrize(
    ("claim", "identity"),
    [
        ("acme", "tenants/acme/al"),
        (7, "tenants/7/al"),
        (["a.b"], "tenants/a~2e~b/al"),
        ("default", "al"),
    ],
)
async def test_the_tenant_is_part_of_the_identity(configure, claim, identity):
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_TENANT_CLAIM="org.id")
    assert (await caller(signed(sub="al", org={"id": claim})))["identity"] == identity


@pytest.mark.parametrize("claim", [None, "", " ", True, [], ["a", "b"], {"a": 1}, "a\0", "a" * 101])
async def test_a_token_that_names_no_single_tenant_is_refused(configure, claim):
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_TENANT_CLAIM="org")
    with pytest.raises(Auth.exceptions.HTTPException, match="must name one tenant"):
        await caller(signed(org=claim))


@pytest.mark.parametrize("claim", ["roles", "scope"])
async def test_no_provider_makes_an_operator(configure, jwks_url, claim):
    configure(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_ROLES_CLAIM=claim)
    token = signed(KEY, "ES256", scope="operator", roles=["operator"])
    assert (await caller(token))["permissions"] == ["role:operator"]
