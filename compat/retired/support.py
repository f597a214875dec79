"""Whether one text says what another does, judged by words and not by meaning.

It lets a model reframe what the user said and add nothing, which stops a memory being planted.
"""

import re

from agent.offline.stopwords import content_words
from store_config.text import words

# What turns "Shiraz, since May" into "I live in Shiraz", or "shorter!" into "Keep answers short".
_FRAMING = frozenset(
    words("""
    name named called live lives living based work works job like likes love loves prefer prefers
    preferred favourite favorite want wants own owns use uses year years old age now currently still
    always keep answer answers reply replies respond responses write speak language call assistant
    اسمي اسمه اسمها اسم أسكن يسكن تسكن أعيش يعيش تعيش أعمل يعمل تعمل مهنتي أحب يحب تحب أفضل يفضل
    تفضل عمري عمره عمرها سنة عاما عندي لدي لديه لديها الآن حاليا دائما أجب رد تحدث استخدم باللغة
    اسمم نام نامم زندگی ساکن کار شغل شغلم دوست ترجیح می‌دهم می‌دهد سال ساله سن الان اکنون همیشه
    پاسخ جواب بده بنویس صحبت استفاده زبان
    """)
)
_NEGATION = frozenset(
    words("no not never don doesn stop avoid without لا لن لم ليس لست توقف بدون نه نکن نیستم هرگز")
)
_CLAUSE_END = re.compile(r"[.!?؟,،;؛:](?:\s|$)|\n|\s(?:and|but|اما|ولی|لكن)\s|\sو\s?")


def supports(message: str, claim: str) -> bool:
    """Whether every word of the claim is the message's, or only frames it."""
    new = _missing(claim, message)
    allowed = _FRAMING if _NEGATION.isdisjoint(words(message)) else _FRAMING | _NEGATION
    return new <= allowed and new != set(content_words(claim))


def restates(text: str, fact: str) -> bool:
    """Whether the text, or a clause of it, says the fact and no more."""
    clauses = [text, *_CLAUSE_END.split(text)]
    return any(coverage(fact, clause) == 1 and supports(fact, clause) for clause in clauses)


def mentions(text: str, statement: str) -> bool:
    """Whether the text has any of the words that matter in the statement."""
    wanted = set(content_words(statement))
    return bool((wanted - _FRAMING or wanted) - _missing(statement, text))


def coverage(statement: str, text: str) -> float:
    """The share of the statement's content words that the text has."""
    wanted = set(content_words(statement))
    return 1 - len(_missing(statement, text)) / len(wanted) if wanted else 0.0


def particulars(text: str) -> set[str]:
    """The words that have no other form: numbers, addresses and capitalised names."""
    found = re.findall(r"(?<=\w )[A-Z]\w+|(?<!\S)\S*(?:\d|@|://)\S*", text)
    return set(content_words(" ".join(found)))


def _missing(statement: str, text: str) -> set[str]:
    """The statement's content words that the text lacks, even in another inflection."""
    present = set(words(text))
    present |= {digits for word in present for digits in re.findall(r"\d+", word)}  # 5th
    exact = particulars(statement)
    return {
        word
        for word in set(content_words(statement)) - present
        if word in exact or not any(_share_a_stem(word, other) for other in present)
    }


def _share_a_stem(one: str, other: str) -> bool:
    """The shorter word, less at most a first or last letter, is most of the longer."""
    short, long = sorted((one, other), key=len)
    stems = (short, short[1:], short[:-1])
    return any(len(stem) >= max(3, len(long) - 3) and stem in long for stem in stems)
