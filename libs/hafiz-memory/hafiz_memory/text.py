"""Arabic, Persian and English text, made comparable. What is stored keeps its own spelling."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

_PIECE = 300
_DECORATION = re.compile(  # diacritics, tatweel, half-spaces, joiners and direction marks
    "[\u0610-\u061a\u061c\u0640\u064b-\u065f\u0670\u06d6-\u06ed"
    "\u00ad\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)
_VARIANTS = str.maketrans(
    "يىئےكأإآٱةۀھؤ٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹٫", "ییییکااااهههو01234567890123456789."
)
_WORD = re.compile(r"[^\W_]+")
_DECORATED_WORD = re.compile(rf"[^\W_](?:[^\W_]|{_DECORATION.pattern})*")
_BREAKS = [re.compile(each) for each in (r"\n+|(?<=[.!?؟])\s+", r"[,،;؛]\s+", r"\s+")]
_SENTENCE_END = re.compile(r"(?<!\d)[.!?؟]+[\"'”»)*]*\s+|(?<=\d)[!?؟]\s+|(?<=\d)\. +|\n\s*")
_CLAUSE_END = re.compile(rf"{_SENTENCE_END.pattern}|[,،;؛]\s+")
# Each alternative opens with its character, and looks behind only then: that is many times faster.
_PUNCTUATION = re.compile(
    r"[.,،;؛:](?:(?<!\d.)(?!\d)|(?=\s|$))|[!?؟\"'’«»“”]|-(?<=[^\W\d]-)(?=[^\W\d])"
)
_BETWEEN_DIGITS = re.compile(r" (?<=\d )(?=\d)")


def fold(text: str) -> str:
    """One spelling for comparison: letter variants, case, digits and half-spaces do not count."""
    if text.isascii():
        return text.lower()
    return _DECORATION.sub("", unicodedata.normalize("NFKC", text)).translate(_VARIANTS).casefold()


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in spelling variants, spaces and a sentence's punctuation.

    Signs and symbols count: -500 is not 500, €900 is not $900, and C++ is not C#.
    """
    spaced = " ".join(_PUNCTUATION.sub(" ", fold(text)).split())
    return "".join(_BETWEEN_DIGITS.sub("\n", spaced).split(" ")).replace("\n", " ")


def is_quoted(quote: str, message: str) -> bool:
    """Whether the message holds the quote, spelling aside. A letter or two would prove nothing."""
    wanted, said = words(quote), words(message)
    letters = "".join(wanted)
    is_whole_words = len(letters) >= 3 and f" {' '.join(wanted)} " in f" {' '.join(said)} "
    is_long = len(letters) >= 8 and letters in "".join(said)  # Arabic joins words to their affixes.
    return bool(wanted) and (wanted == said or is_whole_words or is_long)


def occurrences(phrase: str, text: str) -> Iterator[Span]:
    """Where the text has the words of a phrase, in order. Arabic may join an "and" to the first."""
    if not (wanted := words(phrase)) or wanted[-1] not in fold(text):
        return
    found = list(_DECORATED_WORD.finditer(text))
    said = [fold(match[0]) for match in found]
    for first in range(len(said) - len(wanted) + 1):
        last = first + len(wanted) - 1
        begins = said[first] in (wanted[0], f"و{wanted[0]}", f"ف{wanted[0]}")
        if begins and said[first + 1 : last + 1] == wanted[1:]:
            yield found[first].start(), found[last].end()


def sentences(text: str, *, clauses: bool = False) -> list[Span]:
    """The spans in which a text is forgotten. Each has the white space that follows it."""
    ends = [match.end() for match in (_CLAUSE_END if clauses else _SENTENCE_END).finditer(text)]
    return [
        (start + part_start, start + part_end)
        for start, end in pairwise([0, *ends, len(text)])
        for part_start, part_end in pieces(text[start:end])
    ]


def pieces(text: str) -> list[Span]:
    """The spans in which a text is searched and shown. Each ends with a sentence, if it can."""
    spans, start = [], 0
    while len(text) - start > _PIECE * 1.25:
        window = text[start : start + int(_PIECE * 1.25)]
        for pattern in _BREAKS:
            if ends := [m.end() for m in pattern.finditer(window) if m.end() > _PIECE // 3]:
                break
        end = start + ([each for each in ends if each <= _PIECE] or ends or [_PIECE])[-1]
        spans.append((start, end))
        start = end
    return [*spans, (start, len(text))] if start < len(text) else spans
