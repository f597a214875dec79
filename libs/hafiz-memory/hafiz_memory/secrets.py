"""Keeping out of memory what must not be there: keys, tokens and control characters."""

import re
from collections.abc import Iterable

HIDDEN = "[secret]"

_START = r"(?a:\b)"  # A key may follow an Arabic prefix with no space.
_VALUE = r"(?=[^\s'\"]{0,200}\d)(?P<value>[^\s'\"&,;<>()]{6,})"
_SECRETS = re.compile(
    "|".join(
        [
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
            r"(?a:(?<![\w-]))eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # a JSON Web Token
            # Providers' own prefixes.
            rf"{_START}(?:[srp]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|lsv2_|gsk_"
            r"|whsec_|ya29\.|SG\.)(?P<key>(?a:[\w.-]{15,}[\w-]))",
            _START + r"(?:(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|\d{8,10}:AA[\w-]{30,})",
            # What the text itself calls a secret: in a URL, a header or an assignment.
            r"(?P<url>://[^\s/:@]{0,200}:)[^\s/]{1,200}(?=@)",
            r"(?P<header>\b(?:Bearer|Authorization: (?:Basic|Token)) +)[\w.~+/=-]{16,}",
            r"(?P<name>(?i:password|passwd|secret|token|(?:api|access|private|secret)[_ -]?key)"
            rf"['\"]? ?[=:] ?['\"]?){_VALUE}",
            # Any long run of mixed case and digits. Order and tracking numbers have one case.
            r"(?<![\w/=.+-])(?P<run>[A-Za-z0-9+_-]{32,}={0,2})(?![\w/])",
        ]
    )
)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def storable(text: str, known: Iterable[str] = ()) -> str:
    """The text without its secrets. A password in prose has no shape, so it must be `known`."""
    text = _SECRETS.sub(_hidden, _CONTROLS.sub("", text))
    for secret in known:
        for start, end in reversed(places_of(secret, text)):
            text = text[:start] + HIDDEN + text[end:]
    return text


def places_of(secret: str, text: str) -> list[tuple[int, int]]:
    """The PIN 1234 is not in the order 9912345."""
    if len(secret) <= 2 or secret not in text:
        return []
    return [
        m.span() for m in re.finditer(rf"(?<![A-Za-z\d]){re.escape(secret)}(?![A-Za-z\d])", text)
    ]


def secrets_in(text: str) -> list[str]:
    """Those that have a shape. A reply may repeat one without the words that gave it away."""
    hidden = ((match[0], _hidden(match)) for match in _SECRETS.finditer(text))
    return [was[len(now) - len(HIDDEN) :] for was, now in hidden if now != was]


def _hidden(match: re.Match[str]) -> str:
    if run := match["run"]:
        # A name such as `getHttp2ConnectionTimeoutInSeconds` changes case or script far less often.
        changes = len(re.findall(r"[a-z]+|[A-Z]+|\d+", run))
        is_mixed = all(re.search(kind, run) for kind in ("[a-z]", "[A-Z]", r"\d"))
        return HIDDEN if is_mixed and changes > 0.45 * len(run) else run
    if match["key"] and not _is_random(match["key"]):
        return match[0]
    is_count = re.fullmatch(r"[\d_.]{1,12}\W*", match["value"] or "")
    if is_count and "token" in match["name"].lower():  # as in max_token=100000
        return match[0]
    return (match["url"] or match["header"] or match["name"] or "") + HIDDEN


def _is_random(text: str) -> bool:
    """A name such as `customer_orders_2024` is made of words and short numbers. A key is not."""
    for part in re.split(r"[-_.]", text):
        runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", part)
        is_jumble = len(part) >= 8 and len(runs) >= 5 and len(part) / len(runs) < 3.5
        if is_jumble or any(len(run) >= 16 for run in runs) or re.fullmatch(r"[\da-f]{16,}", part):
            return True
        if len(part) >= 20 and re.search(r"\d", part):
            return True
    return False
