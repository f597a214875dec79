"""Reading a message by its words: whether it asks, its parts, and its subject."""

import re

from store_config.text import language, words

_OPENING = """what whats who whom whose where when why how which
    ماذا أين متى كيف لماذا كم هل شو وين ايش فين ليش إمتى إزاي مين قديش"""
_ANYWHERE = "چی چیه چیست کیه کیست کجا کجاست چرا چطور چطوره چگونه چنده چقدر چقدره کدام کدوم آیا"
_FUNCTION = """
    a an the this that these those i me my mine we our you your he him his she her it its they them
    their is am are was were be been do does did have has had will would can could should s m t ve d
    ll re of in on at to for from with by about as into and or but so if then there here just user
    please remember forget hi hello hey thanks thank ok okay yes bye
    في على إلى عن مع و أو ثم أن إن أنا أنت هو هي نحن هم هذا هذه ذلك التي الذي كان قد لي أني أنني
    المستخدم تذكر انس فضلك مرحبا أهلا شكرا نعم
    و را رو به از در که است هست هستم ام این آن با برای یا هم می ای ها های ی یک من تو ما شما او بود
    کن کنم کند کنید می‌کنم می‌کند کردم کرد دارم دارد داره شدم شد شده باشم
    کاربر لطفا سلام ممنون مرسی بله باشه
"""
_STOP = frozenset(words(f"{_OPENING} {_ANYWHERE} {_FUNCTION} چه چند کی أي"))
_ASKS = frozenset(words(f"{_OPENING} {_ANYWHERE} چه چند کی أي إيه كام وش"))
_ASKS_AFTER_AND = "ما|من|ماذا|أين|متى|كيف|لماذا|كم|هل"
_PRONOUNS = {  # by language, as the Arabic "where" folds to the Persian "this"
    "en": "it its they them their he him his she her that those this these",
    "fa": "آن این او اون آنها اونا اینا همان همون ایشان آنجا اونجا",
    "ar": "ذلك هذا هذه تلك له لها فيه فيها عنه عنها",
}
_FRAME = _ASKS.union(
    *map(words, _PRONOUNS.values()),
    words("و" + _ASKS_AFTER_AND.replace("|", " و")),
    words("""much many long often must get any some tell explain describe know
    شد شده شود شوند میشود میشه کرد کرده کند کنند کنم میکند دارد دارند داره داشت بوده باشد باید تا بر
    چیزی کسی کسانی یعنی توسط زمانی چیکار چجوری واسه اگه یه اللي يتم تم كانت يكون اذكر يوجد
    اشرح أخبرني بگو توضیح بده بدهید"""),
)
_INVERTED = re.compile(
    r"\s*((is|are|does|can|could|should) \w|(am|do|did|will|may) (i|my|you|we|the)\b)", re.I
)
_JOINT = re.compile(rf"(?<=[?؟])\s+|[,،;]?\s+(?:and\s+|و\s+|و(?=(?:{_ASKS_AFTER_AND})\b))", re.I)
_CLAUSE_END = re.compile(r"[.!?؟,،;؛…]+(?:\s+|$)|\s(?:and|but|و|اما|ولی|لكن)\s|\sو(?=[أا])")


def is_question(text: str) -> bool:
    """By its closing mark or, where it has none, by its question words."""
    if closing := re.search(r"[.!?؟]\W*$", text[-20:]):
        return bool(re.search("[?؟]", closing[0]))
    if language(text) == "fa":  # Persian asks mid-sentence, and its ما means "we"
        return not set(words(_ANYWHERE)).isdisjoint(words(text))
    return bool(_INVERTED.match(text)) or not set(words(f"{_OPENING} ما")).isdisjoint(
        words(text)[:1]
    )


def parts_of(question: str) -> list[str]:
    """The separate questions in a text. "And" splits it only where both sides ask something."""
    parts, start = [], 0
    for joint in _JOINT.finditer(question):
        before, after = question[start : joint.start()], question[joint.end() :]
        closed = before.endswith(("?", "؟")) and is_question(after)
        both_ask = has_question_word(before) and has_question_word(after)
        if content_words(before) and (closed or both_ask):
            parts.append(before)
            start = joint.end()
    return [*parts, question[start:]]


def clauses(text: str) -> list[str]:
    return [each.strip() for each in _CLAUSE_END.split(text) if words(each)]


def refers_back(question: str) -> bool:
    """Whether it has a pronoun, or names nothing at all."""
    pronouns = set(words(_PRONOUNS[language(question)]))
    return not pronouns.isdisjoint(words(question)) or is_vague(question)


def is_vague(question: str) -> bool:
    return not subject_words(question)


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in _STOP]


def subject_words(question: str) -> list[str]:
    """The words that say what a question is about, not how it asks."""
    return [word for word in content_words(question) if word not in _FRAME]


def has_question_word(question: str) -> bool:
    found = words(question)
    return bool(_ASKS.intersection(found)) or found[:1] in (["ما"], ["من"])
