"""Whether the user's own words support a fact or rule. This is what stops one being planted.

The check compares words, not meanings: it lets a model rephrase a little, and add nothing.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from agent.search.stopwords import content_words, is_question
from store_config.text import words

_MAX_NEW_WORDS = 2


def quotes(quote: str, message: str) -> bool:
    """Whether the message holds the quote, spelling variants and punctuation aside."""
    wanted = "".join(words(quote))
    return bool(wanted) and wanted in "".join(words(message))


def supports(message: str, claim: str, untrusted: Iterable[str] = ()) -> bool:
    """Whether the claim says what the message says. `untrusted` is what else the model has read."""
    said, claimed = set(words(message)), set(content_words(claim))
    # Names, numbers and addresses must be the user's exactly; other words may be inflected.
    exact = set(words(" ".join(re.findall(r"(?<=\w )[A-Z]\w+|\S*(?:\d|@|://)\S*", claim))))
    new = {
        word for word in claimed if word not in said and (word in exact or not _like(word, said))
    }
    if not claimed or new & exact or any(new.intersection(words(text)) for text in untrusted):
        return False
    allowed = 0 if is_question(message) else min(_MAX_NEW_WORDS, len(claimed) // 2)
    return len(new) <= allowed


def coverage(statement: str, text: str) -> float:
    """The share of the statement's content words that the text has."""
    wanted, present = set(content_words(statement)), set(words(text))
    found = sum(word in present or _like(word, present, cutoff=0.75) for word in wanted)
    return found / len(wanted) if wanted else 0.0


def _like(word: str, others: set[str], cutoff: float = 0.66) -> bool:
    return not word.isdigit() and bool(get_close_matches(word, others, n=1, cutoff=cutoff))
