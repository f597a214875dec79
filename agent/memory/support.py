"""Whether one text says what another does, judged by words and not by meaning.

It lets a model rephrase the user a little and add nothing, which stops a memory being planted.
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
    claimed, new = set(content_words(claim)), _missing(claim, message, likeness=0.66)
    if not claimed or new & particulars(claim):
        return False
    if any(new.intersection(words(text)) for text in untrusted):
        return False
    # A question's words with one more added are its answer, which the user did not give.
    sentences = re.split(r"(?<=[.!?؟\n])\s+", message)
    stated = any(claimed.intersection(words(s)) and not is_question(s) for s in sentences)
    return len(new) <= (min(_MAX_NEW_WORDS, len(claimed) // 2) if stated else 0)


def coverage(statement: str, text: str) -> float:
    """The share of the statement's content words that the text has."""
    wanted = set(content_words(statement))
    return 1 - len(_missing(statement, text, likeness=0.75)) / len(wanted) if wanted else 0.0


def particulars(text: str) -> set[str]:
    """The words that cannot be rephrased: numbers, addresses and capitalised names."""
    found = re.findall(r"(?<=\w )[A-Z]\w+|(?<!\S)\S*(?:\d|@|://)\S*", text)
    return set(content_words(" ".join(found)))


def _missing(statement: str, text: str, likeness: float) -> set[str]:
    """The statement's content words that the text lacks, even in another inflection."""
    present, exact = set(words(text)), particulars(statement)
    return {
        word
        for word in set(content_words(statement)) - present
        if word in exact or not get_close_matches(word, present, n=1, cutoff=likeness)
    }
