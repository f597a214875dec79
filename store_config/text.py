"""Arabic, Persian and English text, made comparable. What is stored keeps its own spelling."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

from hafiz_memory.text import fold as fold
from hafiz_memory.text import words as words

Language = Literal["ar", "fa", "en"]

_SENTENCE = 4
"""How many words it takes to tell a text's language."""

DIGITS = str.maketrans("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹٫", "01234567890123456789.")
# Diacritics, Quranic marks, tatweel, the soft hyphen, joiners and direction marks.
_DECORATION = re.compile(
    "[\u0610-\u061a\u061c\u0640\u064b-\u065f\u0670\u06d6-\u06ed"
    "\u00ad\u200b\u200d-\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)
_KEYBOARD = {"fa": str.maketrans("يىك", "ییک"), "ar": str.maketrans("یک", "يك")}

_ARABIC_SCRIPT = re.compile("[\u0621-\u06d3]")
_PERSIAN_SIGNS = re.compile(
    r"[پچژگ\u200c]|\b(?:است|هست|هستم|از|را|رو|در|که|این|برای|با|کجا|کجاست|کیست|کیه|بود|شد|شده"
    r"|می|ها|های|دارد|داره|دارم|کنم|کند|کدام|کدوم|یک|باید|خیلی|تو|ممنون|مرسی)\b"
)
_ARABIC_SIGNS = re.compile(
    r"[ةإأ]|\b[وب]?ال\w\w|\b(?:فی|علی|عن|هل|ماذا|متی|کیف|کم|هو|هی|هذا|هذه|انا|لا|کان|مع|لی)\b"
    r"|^\W*(?:ما|ماهو|مرحبا|اهلا|نعم|حسنا|صباح|مساء|شو|انت)\b"
)


def quotes(quote: str, message: str) -> bool:
    """Whether the message holds the quote, spelling variants, spaces and punctuation aside."""
    wanted = "".join(words(quote))
    return bool(wanted) and wanted in "".join(words(message))


def language(text: str) -> Language:
    """Which of the three a text is in. Any other language counts as English."""
    text = _plain(text)
    script = [bool(_ARABIC_SCRIPT.search(word)) for word in re.findall(r"[^\W\d_]+", text)]
    # Arabic and Persian sentences often hold English terms; the reverse is rare.
    if not any(script) or sum(script) * 3 < len(script):
        return "en"
    # Either language is typed on the other's keyboard, so yeh and kaf are one sign among many.
    uniform = text.translate(_KEYBOARD["fa"])
    lead = len(_PERSIAN_SIGNS.findall(uniform)) - len(_ARABIC_SIGNS.findall(uniform))
    persian_keys, arabic_keys = re.search("[یک]", text), re.search("[يىك]", text)
    if persian_keys and not arabic_keys:
        lead += 1
    # Arabic seldom goes a sentence without one of its signs; Persian often does.
    return "fa" if lead > 0 or (lead == 0 and (persian_keys or not arabic_keys)) else "ar"


def conversation_language(said: Sequence[str], interface: Language | None = None) -> Language:
    """The language in which to address someone who has said these things, oldest first.

    A word or two may be Arabic and Persian alike, so the latest full sentence decides. Without
    one, an interface that was set to either language does.
    """
    if sentence := next((each for each in reversed(said) if len(words(each)) >= _SENTENCE), None):
        return language(sentence)
    return interface if interface in ("ar", "fa") else language(" ".join(said))


def standardise(text: str) -> str:
    """The usual spelling of the text's language, which is what the local models were trained on."""
    return _plain(text).translate(_KEYBOARD.get(language(text), {}))


def printable(text: str) -> str:
    """Text without control characters, which terminals obey and Postgres partly rejects."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "", text)


def _plain(text: str) -> str:
    return _DECORATION.sub("", unicodedata.normalize("NFKC", text)).translate(DIGITS)
