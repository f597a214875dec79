"""What is wrong with a piece of JSON, in the words of whoever typed it and not the parser's."""

import re
from json import JSONDecodeError

_CAUSES = {  # how the parser's message starts: ours
    "Unterminated string": 'a text has no closing "',
    "Invalid control character": 'a text has no closing ", or holds a line break or a tab',
    "Invalid \\": "a backslash in a text must be written twice",
    "Expecting ','": 'a comma is missing, or a " within a text is not written \\"',
    "Expecting ':'": "a colon is missing after a name",
    "Expecting property name": "a name must be in double quotation marks",
    "Extra data": "more follows where it should end; put each record on one line of its own",
}
_NO_VALUE = "a value is missing, or a text is not in double quotation marks"


def json_fault(error: ValueError | RecursionError, text: str) -> tuple[int, str]:
    """The line of `text` on which parsing failed, and the cause."""
    if isinstance(error, RecursionError):
        return _line(text, r"(?:[\[{][^\[\]{}]*){100}"), "its brackets are nested far too deeply"
    if not isinstance(error, JSONDecodeError):
        return _line(text, r"\d{4000}"), "a number has thousands of digits"
    before, rest = text[: error.pos].rstrip(), text[error.pos :]
    if not rest.strip():
        cause = "it ends before a closing } or ]" if before else "it is empty"
        return before.count("\n") + 1, cause
    cause = next(
        (ours for start, ours in _CAUSES.items() if error.msg.startswith(start)), _NO_VALUE
    )
    if "trailing comma" in error.msg or (before.endswith(",") and rest[0] in "]}"):
        return text[: error.pos + 1].rpartition(",")[0].count("\n") + 1, "its last comma must go"
    if rest[0] in "'“”‘’«»":
        cause = f'write straight double quotation marks (") instead of {rest[0]}'
    elif rest[0] in "،؛":
        cause = f"write a Latin comma (,) instead of {rest[0]}"
    elif rest.startswith(("//", "/*", "#")):
        cause = "it cannot hold comments"
    elif word := re.match(r"(?:True|False|None)\b", rest):
        cause = f"write {word[0].lower().replace('none', 'null')} instead of {word[0]}"
    return error.lineno, f"{cause} (column {error.colno})"


def _line(text: str, pattern: str) -> int:
    found = re.search(pattern, text)
    return text.count("\n", 0, found.end() if found else 0) + 1
