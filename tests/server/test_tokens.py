"""Which tokens the authentication handler accepts."""

import json
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from langgraph_sdk import Auth
from structlog.testing import capture_logs

from store_config.auth.rules import authenticate
from store_config.auth.tokens import auth_settings, mint

SECRET = "a secret of at least thirty-two bytes, " * 2
KEY = ec.generate_private_key(ec.SECP256R1())


@pytest.fixture
def env(monkeypatch):
    def apply(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        auth_settings.cache_clear()

    apply()
    yield apply
    auth_settings.cache_clear()


@pytest.fixture(scope="module")
def jwks_url():
    keys = [jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}]

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": keys}).encode())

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
async def test_a_token_gives_its_subject_and_at_most_the_admin_scope(env, scope, permissions):
    env(HAFIZ_AUTH_SECRET=SECRET)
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
async def test_a_bad_token_is_refused_and_logged_without_its_text(env, token):
    env(HAFIZ_AUTH_SECRET=SECRET)
    with capture_logs() as logs:
        assert await refused(token)
    assert [entry["event"] for entry in logs] == ["request_refused"]
    assert not token or token not in str(logs)


async def test_a_provider_s_keys_verify_its_tokens_and_no_others(env, jwks_url):
    env(HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_AUDIENCE="hafiz", HAFIZ_AUTH_ISSUER="sso")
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


async def test_minted_tokens_work_beside_a_provider_s(env, jwks_url):
    env(HAFIZ_AUTH_SECRET=SECRET, HAFIZ_AUTH_JWKS_URL=jwks_url, HAFIZ_AUTH_AUDIENCE="hafiz")
    assert (await caller(mint("al", timedelta(hours=1), admin=True)))["permissions"] == ["admin"]
    assert (await caller(signed(KEY, "ES256", aud="hafiz")))["identity"] == "سارة"


async def test_with_no_secret_only_the_development_server_is_open(env):
    env(HAFIZ_AUTH_SECRET="", LANGSMITH_LANGGRAPH_API_VARIANT="local_dev")
    assert "open" in (await authenticate({}))["permissions"]
    for variant in ("", "local", "cloud"):
        env(LANGSMITH_LANGGRAPH_API_VARIANT=variant)
        assert await refused(signed())
