"""Small requests that the platform would answer with a 500: nested too deep, or paged too far."""

import json
from collections.abc import Mapping
from typing import Any

import orjson

MAX_DEPTH = 100
MAX_OFFSET = 10**9

_ORJSON_DEPTH = 254


def paging_fault(fields: Mapping[str, Any]) -> str | None:
    """For a query string or a body. What is no number at all is left to the route."""
    for name in ("offset", "limit"):
        try:
            if abs(float(fields.get(name, 0))) > MAX_OFFSET:
                return f"{name} may be at most {MAX_OFFSET:,}"
        except (TypeError, ValueError):
            continue
    return None


def body_fault(body: bytearray) -> str | None:
    """Try to write the body as the platform will: with orjson, inside levels of its own."""
    try:
        given = padded = json.loads(body)
        for _ in range(_ORJSON_DEPTH - MAX_DEPTH):
            padded = [padded]
        orjson.dumps(padded)
    except ValueError:  # A file, or else the route says that it is not JSON.
        return None
    except (RecursionError, TypeError):
        return (
            f"The request is nested over {MAX_DEPTH} levels deep, or holds an integer of over "
            "64 bits or half a surrogate pair"
        )
    return paging_fault(given) if isinstance(given, dict) else None
