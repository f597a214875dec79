"""Choosing which of `search_memory`'s results to show, newest first."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from langchain_core.messages import ToolMessage

from agent.offline.confidence import coverage
from agent.offline.intents import greetings, intent_of, may_ask
from agent.offline.questions import has_question_word, subject_words
from agent.offline.stopwords import content_words
from agent.rag.retrieval import rerank
from hafiz.marks import escaped
from store_config.embeddings import embeddings

_LINE = re.compile(r"^\[(\S+)\] (\d{4}-\d\d-\d\d) (fact|rule|user|team \w+): (.+)$", re.MULTILINE)
_ORDER = re.compile(r"^Order on [\d-]+: (.+)$", re.MULTILINE)
_FITS, _SURE, _NEWER, _OLDER = 0.4, 0.5, 0.3, 0.45  # cosine similarities
_UNRELATED = -5  # a logit of the cross-encoder


class Line(NamedTuple):
    id: str
    day: str
    kind: str
    text: str

    @property
    def is_the_teams(self) -> bool:
        return self.kind.startswith("team")

    @property
    def quoted(self) -> str:
        return f"«{escaped(self.text)}»"

    def is_about(self, text: str) -> bool:
        return coverage(set(subject_words(text)), self.text) > 0.6


def _newest_first(result: str) -> list[Line]:
    """Matches come best first, followed by the order of those that share a day."""
    ids = [name for day in _ORDER.findall(result) for name in day.split(", then ")]
    places = {name: place for place, name in enumerate(ids)}
    lines = [Line(*match) for match in _LINE.findall(result)]
    return sorted(lines, key=lambda line: (line.day, places.get(line.id, 0)), reverse=True)


async def statements(result: ToolMessage | None, question: str) -> list[Line]:
    """Facts, rules, and the messages that state something: no questions, requests or searches."""

    def states(text: str) -> bool:
        said = set(content_words(text))
        is_search = may_ask(text) and (has_question_word(text) or said <= asked)
        return intent_of(text).kind == "statement" and bool(said) and not is_search

    asked = set(content_words(question))
    lines = _newest_first(result.text if result else "")
    said = {line.text for line in lines if line.kind == "user" and states(line.text)}
    said -= await greetings(said)
    return [line for line in lines if line.kind != "user" or line.text in said]


async def related(lines: Sequence[Line], question: str) -> list[Line]:
    """If any line fits the question, all that are near the question or near that line.

    "I moved to Shiraz" is less like "Where do I live?" than like the "I live in Tehran" that it
    corrects. Rules cannot tell a correction, so a newer line needs less to be shown too.
    """
    if not lines:
        return []
    asked, *rows = await embeddings.aembed_documents([question, *(line.text for line in lines)])
    vectors, terms = np.array(rows), set(subject_words(question))
    # Cubed, as half of the words is little: "my favourite film", "my favourite colour".
    fit = vectors @ asked + [0.3 * coverage(terms, line.text) ** 3 for line in lines]
    best = int(fit.argmax())
    if fit[best] < _SURE:  # To the embedder, "My name is Sara" is like any question about the user.
        logits = await rerank(question, [lines[best].text]) if fit[best] >= _FITS else [-np.inf]
        if logits and logits[0] < _UNRELATED:
            return []
    near = np.maximum(fit, vectors @ vectors[best])
    return [line for n, line in enumerate(lines) if near[n] >= (_NEWER if n < best else _OLDER)]


def listed(title: str, lines: Sequence[Line]) -> str:
    """In Markdown, or empty if there are none."""
    items = dict.fromkeys(f"- {line.quoted} ({line.day})" for line in lines)
    return "\n".join([title, *items]) if items else ""
