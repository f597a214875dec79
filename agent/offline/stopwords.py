"""Telling the words that carry a sentence's meaning from those that hold it together."""

import re

from store_config.text import language, words

_OPENING = """
    what whats who whom whose where when why how which
    ما ماذا أين متى كيف لماذا كم هل شو وين ايش فين ليش إمتى إزاي مين قديش
"""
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
_INVERTED = re.compile(
    r"\s*((is|are|does|can|could|should) \w|(am|do|did|will|may) (i|my|you|we|the)\b)", re.I
)


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in _STOP]


def is_question(text: str) -> bool:
    """By its closing mark or, where it has none, by its question words."""
    if closing := re.search(r"[.!?؟]\W*$", text[-20:]):
        return bool(re.search("[?؟]", closing[0]))
    if language(text) == "fa":  # Persian asks mid-sentence, and its ما means "we"
        return not set(words(_ANYWHERE)).isdisjoint(words(text))
    return bool(_INVERTED.match(text)) or not set(words(_OPENING)).isdisjoint(words(text)[:1])
