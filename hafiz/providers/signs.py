"""Reading an error that a provider's client raised. Each client keeps the facts somewhere else.

The HTTP status is not enough: an error inside a stream comes after a 200.
"""

import re
from contextlib import suppress
from typing import Any

Sign = str | int

# langchain raises an error event of the Responses API as a ValueError with only this text.
_CODE_IN_TEXT = re.compile(r"""\A(\w+): |\A(?:\w+\(|\{')code'?(?:=|: )'(\w+)'""")
# Only its words tell how long OpenAI wants us to wait, once a stream has begun.
_WAIT_IN_TEXT = re.compile(r"(?:try again in|retry after) ([\d.]+) ?(ms|s)", re.I)


def signs_of(error: BaseException) -> set[Sign]:
    """The names of its classes, its status, and the type, code and reasons in its body.

    Classes go by name because the clients are slow to import, and use several HTTP libraries.
    """
    body = _body(error)
    found = [kind.__name__ for kind in type(error).__mro__]
    found += [getattr(error, "status_code", ""), body.get("type", ""), body.get("code", "")]
    found += [detail.get("reason", "") for detail in _details(body)]
    if type(error) is ValueError and (match := _CODE_IN_TEXT.match(str(error))):
        found.append(match[1] or match[2])
    return {int(sign) if sign.isdecimal() else sign for sign in map(str, filter(None, found))}


def asked_wait(error: BaseException) -> float | None:
    """The seconds that the provider asked us to wait: in a header, in the body, or in words."""
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    waits = [(headers.get("retry-after-ms"), "ms"), (headers.get("retry-after"), "s")]
    waits += [(detail.get("retryDelay"), "s") for detail in _details(_body(error))]
    waits += _WAIT_IN_TEXT.findall(str(error))
    for amount, unit in waits:
        with suppress(ValueError):
            return float(str(amount).removesuffix("s")) / (1000 if unit == "ms" else 1)
    return None


def _body(error: BaseException) -> dict[str, Any]:
    """The provider's error object. Gemini's is on the error that langchain wrapped."""
    for each in filter(None, (error, error.__cause__)):
        for body in (getattr(each, "body", None), getattr(each, "details", None), *each.args[:1]):
            if isinstance(body, dict):
                inner = body.get("error")
                return inner if isinstance(inner, dict) else body
    return {}


def _details(body: dict[str, Any]) -> list[dict[str, Any]]:
    details = body.get("details")
    return [each for each in details if isinstance(each, dict)] if isinstance(details, list) else []
