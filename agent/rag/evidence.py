"""Passages as evidence: how the model is shown them, and what is checked of its answer in code.

The assistant and the `rag` graph both use it. A mark such as [2] names the passage whose `n` is 2.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from hafiz.marks import ANY, Scope, cited, escaped, respelled, without_marks
from hafiz.splitting import sentences
from store_config.text import words

_SOURCE_LIST = re.compile(r"\n\n- \[\d+\] .*(?:\n- \[\d+\] .*)*\Z")
_LINK = re.compile(r"(?:://|www\.|\]\(|mailto:)([^\s<>()\"'«»]*[\w/])|([\w.+-]+@[\w.-]*\w)")


class Passage(TypedDict):
    source: str
    text: str
    heading: NotRequired[str]
    page: NotRequired[int]
    date: NotRequired[str]
    collection: NotRequired[str]
    also_in: NotRequired[list[str]]
    """The other documents that hold the same paragraph."""
    score: float
    """How well it matches the query, from 0 to 1."""


class Citation(Passage):
    n: int


def numbered(passages: Iterable[Passage], first: int = 1) -> list[Citation]:
    return [{**passage, "n": n} for n, passage in enumerate(passages, start=first)]


def shown(passage: Citation) -> dict[str, Any]:
    """A passage as the model sees it. It is sent as JSON, so its text cannot pose as a prompt."""
    where = {key: passage.get(key) for key in ("source", "heading", "page", "date", "also_in")}
    known = {key: value for key, value in where.items() if value}
    return {"cite": f"[{passage['n']}]"} | known | {"text": escaped(passage["text"])}


def as_json(passages: Sequence[Citation]) -> str:
    """A tool's result, with one passage to a line."""
    lines = [json.dumps(shown(each), ensure_ascii=False) for each in passages]
    return '{"passages": [\n' + ",\n".join(lines) + "\n]}"


def with_heading(passage: Passage) -> str:
    """A passage's text under its heading, which often names what it is about."""
    return f"{passage.get('heading', '')}\n{passage['text']}".strip()


def with_name(source: str, text: str) -> str:
    """A passage's text, preceded by the words of its file's path that it lacks.

    A contract that never names its client can then be found by the file's name.
    """
    known = set(words(text))
    name = re.findall(r"[^/_.\-\s]+", re.sub(r"\.\w{1,5}$", "", source))
    return f"{' '.join(word for word in name if not known.issuperset(words(word)))}\n{text}".strip()


def cited_in(text: str, passages: Sequence[Citation], scope: Scope = ANY) -> list[Citation]:
    """Those of the passages that the text cites, in order of first mention."""
    by_number = {passage["n"]: passage for passage in passages}
    return [by_number[n] for n in cited(text, scope) if n in by_number]


def fault_in(
    answer: str, passages: Sequence[Citation], scope: Scope = ANY, also_read: str = ""
) -> str:
    """What is certainly wrong with an answer, in words for the model. Empty if nothing is.

    An answer that cites may hold a link only from a passage that it cites, or from `also_read`.
    """
    known = {passage["n"] for passage in passages}
    if wrong := [n for n in cited(answer, scope) if n not in known]:
        return f"It cites [{wrong[0]}], which is not one of the passages."
    if not (sources := cited_in(answer, passages, scope)):
        return ""
    link = invented_link(answer, "\n".join([also_read, *map(with_heading, sources)]))
    return link and f"The address {link} is not in the passages that it cites."


def invented_link(text: str, read: str) -> str:
    """The first web or e-mail address in the text that is not in what was read."""
    for link in map("".join, _LINK.findall(text)):
        whole = rf"(?<![\w-]){re.escape(link.rstrip('/'))}(?![\w-]|\.\w)"  # x.co is not x.com
        if not re.search(whole, read, re.IGNORECASE | re.ASCII):
            return link
    return ""


def is_quoted(draft: str, sources: Sequence[str]) -> bool:
    """Whether the draft is whole sentences of its sources. Part of one may have lost a "not"."""
    said = words(without_marks(draft))
    known = [words(sentence) for source in sources for sentence in sentences(source)]
    ends = {0}
    for start in range(len(said)):
        if start in ends:
            ends |= {start + len(each) for each in known if said[start : start + len(each)] == each}
    return len(said) in ends


def renumbered(
    text: str, passages: Sequence[Citation], scope: Scope = ANY
) -> tuple[str, list[Citation]]:
    """The text with its marks counted from 1, and the passages that they then name."""
    citations: list[Citation] = []
    marks = {each["n"]: f"[{listed(each, citations)}]" for each in cited_in(text, passages, scope)}
    return respelled(text, lambda n: marks.get(n, ""), scope), citations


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
    copies = f"also in {', '.join(citation['also_in'])}" if "also_in" in citation else ""
    where = ", ".join(filter(None, [citation["source"], citation.get("heading"), page, copies]))
    return f"[{citation['n']}] {where}"


def source_list(citations: Sequence[Citation]) -> str:
    """What follows a reply: its sources in Markdown. Passages from one place share a line."""
    marks: dict[str, list[str]] = {}
    for mark, _, where in (place(each).partition(" ") for each in citations):
        marks.setdefault(re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", where), []).append(mark)
    lines = [f"- {' '.join(each)} {where}" for where, each in marks.items()]
    return "\n\n" + "\n".join(lines) if lines else ""


def without_sources(text: str, citations: Sequence[Citation]) -> str:
    """A reply's text without the list of sources that `source_list` added."""
    return _SOURCE_LIST.sub("", text) if citations else text
