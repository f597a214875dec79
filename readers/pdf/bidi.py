"""From the order in which a line is seen to the order in which it is read.

This runs the Unicode bidirectional algorithm backwards, on whole glyphs: reversing characters
instead is what turns the ligature لا into ال.
"""

import re
import unicodedata
from functools import cache

CELL_BORDER = " | "

# A line is matched as a string with one symbol for each glyph: see `_kind`.
_NUMBER = r"9+(?:\.9+)*%?"
_LATIN = r"[9%]*L(?:[^R|()]*[L9]%?|[^R|()]*\([^R|()]*\))*"
_LEFT_TO_RIGHT = re.compile(rf"{_LATIN}|{_NUMBER}")
_RIGHT_TO_LEFT = re.compile(r"R(?:[^L]*R)?")
_PUNCTUATION = {"%": "%", "٪": "%", "(": "(", "[": "(", ")": ")", "]": ")", CELL_BORDER: "|"}

_OPENING, _CLOSING = "([{«", ")]}»"
_BRACKETS = f"[{re.escape(_OPENING + _CLOSING)}]+"


def leaning(text: str) -> tuple[int, int]:
    """How many letters run right to left, and how many left to right."""
    kinds = [_kind(char) for char in text]
    return kinds.count("R"), kinds.count("L")


def logical(seen: list[str], *, right_to_left: bool) -> str:
    """The text of a line whose glyphs are given from left to right."""
    kinds = "".join(map(_kind, seen))
    if right_to_left:
        return _face_brackets("".join(_reverse(seen, kinds)))
    read = list(seen)
    for run in _RIGHT_TO_LEFT.finditer(kinds):
        read[run.start() : run.end()] = _reverse(seen[run.start() : run.end()], run[0])
    return "".join(read)


def _reverse(seen: list[str], kinds: str) -> list[str]:
    """Reverse a line, except within its numbers and Latin phrases."""
    turned = list(seen)
    for run in _LEFT_TO_RIGHT.finditer(kinds):
        turned[run.start() : run.end()] = reversed(seen[run.start() : run.end()])
    return turned[::-1]


@cache
def _kind(glyph: str) -> str:
    classes = {unicodedata.bidirectional(char) for char in glyph}
    if classes & {"R", "AL"}:
        return "R"
    if "L" in classes:
        return "L"
    if glyph in ("٫", "٬") or ("CS" in classes and glyph.strip()):
        return "."
    if classes & {"EN", "AN"}:
        return "9"
    return _PUNCTUATION.get(glyph, " ")


def _face_brackets(text: str) -> str:
    """Turn each bracket towards the word that it touches.

    Right-to-left text mirrors its brackets, and producers disagree on whether to record the
    character that was typed or the shape that was drawn.
    """
    opened, closed = str.maketrans(_CLOSING, _OPENING), str.maketrans(_OPENING, _CLOSING)
    text = re.sub(rf"(?<!\S){_BRACKETS}(?=\w)", lambda run: run[0].translate(opened), text)
    return re.sub(
        rf"(?<=[\w\u064b-\u0652.!؟%٪])(?<!\(\)){_BRACKETS}(?![^\s.,:;!،؛؟])",
        lambda run: run[0] if run[0] in ("()", "[]", "{}") else run[0].translate(closed),
        text,
    )
