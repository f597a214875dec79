"""An identity provider's public keys."""

import time
from functools import cache
from typing import Any

import jwt

RETRY_SECONDS = 10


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
def provider(url: str) -> jwt.PyJWKClient:
    return _Keys(url, timeout=5)
