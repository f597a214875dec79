"""The terms by which a text is found: its words, less their affixes and the commonest ones.

The keyword index stores their hashes, so a change here needs a migration that builds it again.
"""

import re
import zlib
from functools import lru_cache

from .text import fold, words

# Every history is full of these, and a new one is too short to show it.
_COMMON = frozenset(
    words("""
    a about after again all also am an and any are as at be because been before being both but by
    can could d did do does doing don for from get got had has have having he her here him his how
    i if in into is it its just let like ll m me might more most much must my no not now of on one
    only or other our out over please re s she should so some such t than that the their them then
    there these they this those to too up us ve very was we were what when where which while who
    why will with would yes you your
    أن أنا أنت أو أي أين إذا إلى التي الذي بعد به بها ثم حتى على عن عند عندي في فيه فيها قبل قد
    كان كانت كل كم كيف لا لدي لقد لك لكن لم لن له لي ما ماذا متى مع من نحن نعم هذا هذه هل
    هناك هو هي و يا
    آن آیا از است اگر اما او این با باید برای بر بود به تا تو چه چی چند چطور خیلی دارد دارم
    داری در را رو شد شده شما شود کجا کرد کردم کن کند کنم که
    می نه نیست ها های هر هست هستم هم یک
    """)
)
_TOKEN = re.compile(r"[\u0621-\u06d3]+|[^\W_\u0621-\u06d3]+")
_ARTICLE = re.compile(r"^(?:[وفبک]?ال|و?لل|ن?می)(?=...)")
_ENDING = re.compile(r"(?<=...)(?:هایی|های|ها|ات|ان|ون|ین|ید|یم|ند|نا|کم|هم|تی|تک|[یهکمتشا])+$")
_PARTICLE = re.compile(r"^[وبل]+(?=...)")
_ENGLISH_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|es|ly|(?<!s)s|e|y)$")


def terms(text: str) -> list[int]:
    """In order, with repeats."""
    return [found for token in tokens(text) if (found := term(token))]


def tokens(text: str) -> list[str]:
    """Folded words. An Arabic prefix is parted from a number or a Latin name."""
    return _TOKEN.findall(fold(text))


@lru_cache(maxsize=20_000)
def term(token: str) -> int:
    """The hash of a token's stem, or 0 for one that is too common to search for."""
    return 0 if token in _COMMON else zlib.crc32(_stem(token).encode(errors="replace"))


def _stem(token: str) -> str:
    if not token.isalpha():  # a number or a code
        return token
    if "\u0621" <= token[0] <= "\u06d3":
        return _PARTICLE.sub("", _ENDING.sub("", _ARTICLE.sub("", token)))[:6]
    return re.sub(r"(?<=..)(.)\1$", r"\1", _ENGLISH_ENDING.sub("", token))[:7]
