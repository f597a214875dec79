"""What a message asks for, judged by its opening words."""

import re
from typing import NamedTuple

import numpy as np

from agent.offline.phrases import ABOUT_ME, GREETINGS, OPENINGS, PLEASE, TOPIC
from agent.offline.questions import is_question
from store_config.embeddings import embeddings
from store_config.text import fold, language, standardise, words

_ALIKE = 0.7  # a cosine similarity


class Intent(NamedTuple):
    kind: str
    """The name of a memory tool, "question" or "statement"."""
    rest: str
    """The message without its opening words, such as "Remember that"."""


def intent_of(text: str) -> Intent:
    plain = _after(PLEASE, text) or text
    for kind, openings in OPENINGS.items():
        if (rest := _after(openings, plain)) and (kind == "question" or not is_question(text)):
            return Intent(kind, rest)
    if framed := TOPIC.fullmatch(standardise(plain[:500]).rstrip("?؟. ")):
        return Intent("question", next(filter(None, framed.groups())).strip('“”«»" '))
    return Intent("question" if is_question(plain) else "statement", text)


def asks_about_user(text: str) -> bool:
    return bool(re.search(rf"\b({fold(ABOUT_ME)})\b", fold(text)))


async def is_greeting(text: str) -> bool:
    """Whether it only greets, or asks what the assistant can do."""
    if len(words(text)) > 6:
        return False
    own, *known = await embeddings.aembed_documents([text, *GREETINGS])
    return bool(np.dot(known, own).max() >= _ALIKE)


def _after(openings: str, text: str) -> str | None:
    """What follows the longest of the openings that the text starts with, however it is spaced."""
    # Arabic openings are not tried on Persian: the Arabic "from now" is the Persian "I now".
    foreign = "ar" if language(text) == "fa" else None
    known = {"".join(words(each)) for each in openings.split("|") if language(each) != foreign}
    for length in range(5, 0, -1):
        *first, rest = re.split(r"[\s:,،]+", text, maxsplit=length)
        if first and "".join(words(" ".join(first))) in known:
            return rest
    return None
