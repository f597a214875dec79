"""The `[n]` marks by which an answer cites passages. Graph code and clients read them alike.

Other brackets, such as those of `items[0]`, a year or a link, are never touched.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

# Models also write [1, 2], [۱ و ۲], [1-3], [^1], [Passage 1] and 【1†source】.
_LABEL = r"(?:\^|(?i:passages?|sources?|منبع|المصدر|المقطع):?)?\s*"
_LIST = rf"\d{{1,9}}(?:\s*(?:[,،;؛و\-–]|and)\s*{_LABEL}\d{{1,9}})*"
_BRACKET = rf"[\[【]{_LABEL}({_LIST})\s*(?:†[^\]】\n]*)?[\]】](?!\()"
_CODE = re.compile(r"(?s:```.*?```)|`[^`\n]*`")
_CODE_OR_BRACKET = re.compile(rf"{_CODE.pattern}|{_BRACKET}")
_AFTER_A_NAME = re.compile(r"[A-Za-z0-9_)](?:\[[^\[\]]*\])*\[\Z")
_ENDS_A_SENTENCE = re.compile(r"(?m)[.!?؟]?[ \t]*$|[.!?؟]\s")
_UNESCAPED = str.maketrans("⟦⟧", "[]")


class Scope(NamedTuple):
    """What the writer has been shown, which decides whether a bracket can be a mark."""

    highest: int = 999
    """The highest number that a passage has."""
    just_read: bool = True
    """Whether it read passages in this turn. If not, only a plain [n] that names one is a mark."""


ANY = Scope()


class Mark(NamedTuple):
    start: int
    end: int
    numbers: list[int]


def marks_in(text: str, scope: Scope = ANY) -> list[Mark]:
    found = _possible_marks(text, scope)
    attached = [mark for mark in found if _is_attached(text, mark)]
    apart = [mark for mark in found if mark not in attached]
    # Some models write "26 days[1]." throughout. From any other, "items[1]" is an index.
    is_habit = not apart and any(_ENDS_A_SENTENCE.match(text, mark.end) for mark in attached)
    return attached if is_habit and scope.just_read else apart


def cited(text: str, scope: Scope = ANY) -> list[int]:
    """The numbers that the text cites, in order of first mention."""
    return list(dict.fromkeys(n for mark in marks_in(text, scope) for n in mark.numbers))


def respelled(text: str, spell: Callable[[int], str], scope: Scope = ANY) -> str:
    """The text with each mark replaced by `spell(n)`. Inside code, `escaped` is undone."""
    for start, end, numbers in reversed(marks_in(text, scope)):
        text = text[:start] + "".join(dict.fromkeys(map(spell, numbers))) + text[end:]
    return _CODE.sub(lambda code: code[0].translate(_UNESCAPED), text)


def without_marks(text: str) -> str:
    return respelled(text, lambda n: "")


def escaped(text: str) -> str:
    """The text with a document's own [7] written as ⟦7⟧, so that quoting it cites nothing."""
    for start, end, _ in reversed(marks_in(text)):
        text = f"{text[:start]}⟦{text[start + 1 : end - 1]}⟧{text[end:]}"
    return text


def claims(text: str, scope: Scope = ANY) -> list[tuple[str, list[int]]]:
    """The text cut after each group of marks, with their numbers. The last piece may have none."""
    pieces, start, numbers = [], 0, list[int]()
    marks = marks_in(text, scope)
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        numbers += mark.numbers
        if not following or text[mark.end : following.start].strip(" ,،"):
            end = len(text) - len(text[mark.end :].lstrip('.,;:!?،؛؟)*_»”"'))
            pieces.append((text[start:end], numbers))
            start, numbers = end, []
    return [*pieces, (text[start:], [])]


def settled(draft: str, messages: Sequence[Mapping[str, Any]]) -> str:
    """As much of a streaming draft as the saved reply will begin with, for a client to show.

    The saved reply counts its marks from 1, and loses a claim whose mark is wrong. So where the
    thread has passages, a sentence waits for its mark, or for the next sentence to begin.
    """
    asked = max((n for n, each in enumerate(messages) if each["type"] == "human"), default=0)
    if not (given := _passages(messages)):
        return draft
    fresh = _passages(messages[asked:])
    scope = Scope(max(given), bool(fresh))
    draft = draft[: _first_doubt(draft, scope, set(fresh))]
    ends = [mark.end for mark in marks_in(draft, scope)]
    ends += [
        found.start() for found in re.finditer(r"(?<=[.!?؟])\s+[^\s\[【]|\n\s*[^\s\[【]", draft)
    ]
    draft = draft[: max(ends, default=0)]
    order = list(dict.fromkeys(fresh[n] for n in cited(draft, scope)))
    return respelled(draft, lambda n: f"[{order.index(fresh[n]) + 1}]", scope).rstrip()


def _first_doubt(draft: str, scope: Scope, fresh: set[int]) -> int:
    """The position of the first thing that the check of the whole reply may still change."""
    # Open code, a bracket that may become a link, a list of sources, and an address.
    outside_code = _CODE.sub(lambda code: "_" * len(code[0]), draft)
    doubtful = re.search(
        r"`|[\[【][^\]】\n]*[\]】]?\Z|\n[-* ]*[\[【]\d|://|www\.|\]\(|\w@\w", outside_code
    )
    marks = _possible_marks(draft, scope)
    unsure = [m.start for m in marks if _is_attached(draft, m) or not fresh >= set(m.numbers)]
    return min([*unsure, doubtful.start() if doubtful else len(draft)])


def _passages(messages: Iterable[Mapping[str, Any]]) -> dict[int, tuple[Any, ...]]:
    """What identifies each passage in these messages' tool results, by its number."""
    return {
        passage["n"]: (passage["source"], passage.get("heading"), passage["text"])
        for message in messages
        if isinstance(artifact := message.get("artifact"), dict)
        for passage in artifact.get("citations", [])
    }


def _possible_marks(text: str, scope: Scope) -> list[Mark]:
    """The brackets that may be citations.

    A bracket with one number that names no passage is taken for a wrong citation. One that holds 0,
    a year or several such numbers is taken for something else.
    """
    marks: list[Mark] = []
    for match in (each for each in _CODE_OR_BRACKET.finditer(text) if each[1]):
        numbers = _numbers(match[1])
        beyond = [n for n in numbers if not 1 <= n <= scope.highest]
        if scope.just_read:
            fits = len(beyond) <= 1 and all(0 < n < 1000 for n in beyond)
        else:
            fits = match[1].isdigit() and not beyond
        if fits or (marks and marks[-1].end == match.start()):
            marks.append(Mark(*match.span(), numbers))
    return marks


def _is_attached(text: str, mark: Mark) -> bool:
    return bool(_AFTER_A_NAME.search(text, max(0, mark.start - 40), mark.start + 1))


def _numbers(inside: str) -> list[int]:
    numbers: list[int] = []
    for first, last in re.findall(r"(\d+)(?:\s*[-–]\s*(\d+))?", inside):
        start, end = int(first), int(last or first)
        numbers += range(start, end + 1) if 0 <= end - start < 20 else [start, end]
    return numbers
