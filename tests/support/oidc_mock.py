"""An OpenID Connect provider on loopback that insists on PKCE (RFC 7636) and rotates its tokens."""

import base64
import hashlib
import json
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.loopback import Loopback, QuietHandler

CLIENT = "hafiz-page"


class IdentityProvider(Loopback):
    """It signs in `user` without asking, or refuses if that is None.

    With `opaque`, its access tokens are not JWTs. A `nonce` replaces the one that the client sent.
    """

    def __init__(self):
        super().__init__(_Handler)
        self.user, self.opaque, self.nonce = None, False, None
        self.grants = []
        self._codes, self._refresh = {}, {}
        self._key = rsa.generate_private_key(65537, 2048)
        self.url = self.origin
        self.env = {
            "HAFIZ_AUTH_ISSUER": self.url,
            "HAFIZ_AUTH_JWKS_URL": f"{self.url}/keys",
            "HAFIZ_AUTH_AUDIENCE": CLIENT,
            "HAFIZ_AUTH_ROLES_CLAIM": "roles",
            "HAFIZ_OIDC_CLIENT_ID": CLIENT,
        }

    def token(self, user, *roles, seconds=3600, **claims):
        now = int(time.time())
        claims |= {"iss": self.url, "aud": CLIENT, "sub": user, "iat": now, "exp": now + seconds}
        return jwt.encode(claims | {"roles": roles}, self._key, "RS256", {"kid": "1"})

    def _get(self, path, query):
        if path == "/keys":
            key = jwt.algorithms.RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
            return {"keys": [{"kty": "RSA", "n": key["n"], "e": key["e"], "kid": "1"}]}
        if path == "/authorize":
            assert (query["response_type"], query["client_id"]) == ("code", CLIENT)
            assert query["code_challenge_method"] == "S256"
            self._codes[code := secrets.token_hex()] = query
            answer = {"code": code} if self.user else {"error": "access_denied"}
            return f"{query['redirect_uri']}?{urlencode(answer | {'state': query['state']})}"
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
            "id_token_signing_alg_values_supported": ["RS256"],
        }

    def _grant(self, form):
        if form["grant_type"] == "refresh_token":
            asked = self._refresh.pop(form["refresh_token"], None)
        elif asked := self._codes.pop(form["code"], None):
            digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
            proof = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
            if (proof, form["redirect_uri"]) != (asked["code_challenge"], asked["redirect_uri"]):
                asked = None
        if not asked or form["client_id"] != CLIENT:
            return {"error": "invalid_grant"}
        self.grants.append(form["grant_type"])
        self._refresh[refresh := secrets.token_hex()] = asked
        return {
            "token_type": "Bearer",
            "access_token": "opaque" if self.opaque else self.token(self.user, name="سارة"),
            "id_token": self.token(self.user, nonce=self.nonce or asked["nonce"], name="Sara"),
            "refresh_token": refresh,
        }


class _Handler(QuietHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self._send(self.server.mock._get(url.path, dict(parse_qsl(url.query))))

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self._send(self.server.mock._grant(dict(parse_qsl(form))))

    def _send(self, answer):
        """The answer is a URL to redirect to, or a JSON body."""
        if isinstance(answer, str):
            self.send_response(302)
            self.send_header("Location", answer)
        else:
            self.send_response(400 if "error" in answer else 200)
            self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())
