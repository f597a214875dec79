"""Choosing which of `search_memory`'s results to show."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from langchain_core.messages import ToolMessage

from agent.offline.confidence import coverage
from agent.offline.intents import intent_of
from agent.offline.questions import clauses, content_words, subject_words
from agent.rag.retrieval import rerank
from hafiz.marks import escaped
from hafiz_memory.text import occurrences
from store_config.embeddings import embeddings

_LINE = re.compile(r"^\[(\S+)\] (\d{4}-\d\d-\d\d) (fact|rule|user|team \w+): (.+)$", re.MULTILINE)
_ORDER = re.compile(r"^Order on [\d-]+: (.+)$", re.MULTILINE)
_FITS, _SURE, _ALIKE, _BEHIND = 0.4, 0.5, 0.45, 0.13  # cosine similarities
_UNRELATED, _LOGITS_BEHIND = -5, 6  # of the cross-encoder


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

    def pieces(self, quoted: str) -> list["Line"]:
        """The parts that can be forgotten separately.

        A fact or a rule is one part. In a message, the part is the quoted words, or else each
        clause.
        """
        found = [self.text[start:end] for start, end in occurrences(quoted, self.text)]
        texts = (found[:1] or clauses(self.text)) if self.kind == "user" else [self.text]
        return [self._replace(text=text) for text in texts]


def statements(result: ToolMessage | None, question: str) -> list[Line]:
    """Facts, rules, and the messages that say more than the question does. Newest first."""

    def states(text: str) -> bool:
        is_news = set(content_words(text)) - set(content_words(question))
        return bool(is_news) and intent_of(text).kind == "statement"

    text = result.text if result else ""
    order = [name for day in _ORDER.findall(text) for name in day.split(", then ")]
    places = {name: place for place, name in enumerate(order)}
    lines = [Line(*match) for match in _LINE.findall(text)]
    lines.sort(key=lambda line: (line.day, places.get(line.id, 0)), reverse=True)
    return [line for line in lines if line.kind != "user" or states(line.text)]


async def answering(lines: Sequence[Line], question: str) -> list[Line]:
    """The line that fits best, and then others that fit well.

    Rules cannot tell a correction, such as "I moved to Shiraz" after "I live in Tehran". So lines
    that are like the best one, and answer nearly as well, stand with it, newest first.
    """
    if not (texts := [line.text for line in lines]):
        return []
    asked, *rows = await embeddings.aembed_documents([question, *texts])
    vectors, terms = np.array(rows), set(subject_words(question))
    meaning, logits = vectors @ asked, np.array(await rerank(question, texts) or [0] * len(texts))
    # Coverage is cubed, so that half of the words count for little: "my favourite film" does not
    # ask for "my favourite colour".
    fit = meaning + [0.3 * coverage(terms, text) ** 3 for text in texts]
    best = int(fit.argmax())
    # To the embedder, "My name is Sara" is like any question about the user.
    if fit[best] < _FITS or (fit[best] < _SURE and logits[best] < _UNRELATED):
        return []
    is_near = (meaning >= meaning[best] - _BEHIND) & (logits >= logits[best] - _LOGITS_BEHIND)
    leading = np.flatnonzero(is_near & (vectors @ vectors[best] >= _ALIKE))
    others = [n for n in np.argsort(-fit)[:3] if fit[n] >= _SURE and n not in leading]
    return [lines[n] for n in (*leading, *others)]


def listed(title: str, lines: Sequence[Line]) -> str:
    """In Markdown, or empty if there are none."""
    items = dict.fromkeys(f"- {line.quoted} ({line.day})" for line in lines)
    return "\n".join([title, *items]) if items else ""
