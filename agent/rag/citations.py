"""The `[n]` marks in an answer."""

import re
from collections.abc import Callable, Container, Sequence

from agent.rag.state import Citation, Passage

# Models also write [1, 2], [۱ و ۲], [1-3], [^1], [Passage 1] and 【1†source】.
_LABEL = r"(?:\^|(?i:passages?|sources?|منبع|المصدر|المقطع):?)?\s*"
_LIST = rf"\d{{1,9}}(?:\s*(?:[,،;؛و\-–]|and)\s*{_LABEL}\d{{1,9}})*"
_MARK = rf"[\[【]{_LABEL}({_LIST})\s*(?:†[^\]】\n]*)?[\]】]"
_SPAN_OR_MARK = re.compile(rf"`[^`\n]*`|{_MARK}")
_CODE_OR_MARK = re.compile(rf"(?s:```.*?```)|{_SPAN_OR_MARK.pattern}")
_REARMED = str.maketrans("⟦⟧", "[]")


def cited(text: str, *, lists: bool = True) -> list[int]:
    """The numbers that the text cites, in order of first mention. `items[0]` in code is not one.

    Without `lists`, [1, 2, 3] is not one either.
    """
    marks = (match[1] for match in _CODE_OR_MARK.finditer(text) if match[1])
    return list(
        dict.fromkeys(n for mark in marks if lists or mark.isdigit() for n in _numbers(mark))
    )


def unknown(text: str, passages: Sequence[Passage]) -> list[int]:
    """The cited numbers that name none of the passages: by their `n`, or else by their position."""
    known = {passage.get("n", position) for position, passage in enumerate(passages, start=1)}
    return [n for n in cited(text) if n not in known]


def only_marks_of(text: str, numbers: Container[int], *, lists: bool = True) -> str:
    """The text with these marks, each spelled [n], and no others."""
    return _respelled(text, lambda n: f"[{n}]" if n in numbers else "", lists)


def unmarked(text: str) -> str:
    return _respelled(text, lambda n: "")


def disarmed(text: str) -> str:
    """A document's own footnote marks, respelled so that a quotation of them cites nothing."""
    return _SPAN_OR_MARK.sub(lambda match: f"⟦{match[0][1:-1]}⟧" if match[1] else match[0], text)


def renumbered(text: str, passages: Sequence[Passage], citations: list[Citation]) -> str:
    """Turn marks that count `passages` into marks that count `citations`, adding to those."""
    return _respelled(text, lambda n: f"[{listed(passages[n - 1], citations)}]")


def listed(passage: Passage, citations: list[Citation]) -> int:
    """The passage's number in `citations`, to which it is added if it is new."""
    for citation in citations:
        if same(citation, passage):
            return citation["n"]
    citations.append({**passage, "n": len(citations) + 1})
    return len(citations)


def same(one: Passage, other: Passage) -> bool:
    return all(one.get(field) == other.get(field) for field in ("source", "heading", "text"))


def place(citation: Citation) -> str:
    """Where to look, as in "[1] leave.pdf, Sick leave, p. 3"."""
    page = f"p. {citation['page']}" if "page" in citation else ""
    where = ", ".join(filter(None, [citation["source"], citation.get("heading"), page]))
    return f"[{citation['n']}] {where}"


def source_list(citations: Sequence[Citation]) -> str:
    """What follows a reply: its sources in Markdown, one to a line."""
    lines = [
        f"- [{each['n']}] " + re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", place(each).partition(" ")[2])
        for each in citations
    ]
    return "\n\n" + "\n".join(lines) if lines else ""


def _respelled(text: str, spell: Callable[[int], str], lists: bool = True) -> str:
    def replace(match: re.Match[str]) -> str:
        """Code gets back the brackets that `disarmed` took."""
        is_mark = match[1] and (lists or match[1].isdigit())
        return "".join(map(spell, _numbers(match[1]))) if is_mark else match[0].translate(_REARMED)

    return _CODE_OR_MARK.sub(replace, text)


def _numbers(mark: str) -> list[int]:
    numbers: list[int] = []
    for first, last in re.findall(r"(\d+)(?:\s*[-–]\s*(\d+))?", mark):
        start, end = int(first), int(last or first)
        numbers += range(start, end + 1) if 0 <= end - start < 20 else [start, end]
    return numbers
