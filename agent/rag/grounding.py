"""What can be said about a draft's faithfulness without a model.

A model that invents answers may also approve them, so some faults fail a draft whatever it says.
"""

import re
from collections.abc import Sequence

from agent.rag.citations import unmarked
from agent.rag.figures import has_new_number
from agent.rag.splitting import sentences
from agent.search.keywords import grams
from agent.search.stopwords import content_words
from store_config.text import language, words

_LINK = re.compile(r"(?:://|www\.|\]\(|mailto:)([^\s<>()\"'«»]*[\w/])|([\w.+-]+@[\w.-]*\w)")
_LIST_NUMBER = re.compile(r"^[\s*#]*\d+[.)\-–]\**\s", re.MULTILINE)


def support(draft: str, question: str, sources: Sequence[str]) -> float | None:
    """The share of the words that the draft adds to the question which come from its sources.

    It is 0 for a draft that is plainly invented, and None when words cannot tell: for a
    translation, or for a reply as short as "No".
    """
    claim, evidence = _LIST_NUMBER.sub("", unmarked(draft)), "\n".join(sources)
    if has_new_number(claim, f"{question}\n{evidence}"):
        return 0
    if any((link or address) not in evidence for link, address in _LINK.findall(claim)):
        return 0
    asked, known = set(content_words(question)), set(grams(evidence))
    added = [word for word in content_words(claim) if word not in asked]
    share = sum(_occurs(word, known) for word in added) / max(len(added), 1)
    if share == 1:
        return 1
    translated = language(claim) == language(question) and any(
        language(source) != language(claim) for source in sources
    )
    if translated or len(added) < 3:
        return None
    return share if share >= 0.2 else 0


def is_quoted(draft: str, sources: Sequence[str]) -> bool:
    """Whether the draft is whole sentences of its sources. Less could have dropped a "not"."""
    said = words(unmarked(draft))
    known = [words(sentence) for source in sources for sentence in sentences(source)]
    ends = {0}
    for start in range(len(said)):
        if start in ends:
            ends |= {start + len(each) for each in known if said[start : start + len(each)] == each}
    return len(said) in ends


def _occurs(word: str, known: set[str]) -> bool:
    """A word counts with another affix, too."""
    pieces = grams(word)
    return sum(piece in known for piece in pieces) > len(pieces) / 2
