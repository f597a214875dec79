"""Telling the words that carry a sentence's meaning from those that hold it together."""

import re

from store_config.text import words

_ASKING = """
    what who whom whose where when why how which
    ما ماذا من أين متى كيف لماذا كم هل أي شو وين ايش فين ليش
    چه چی چیه چیست کی کیه کیست کجا کجاست چرا چطور چگونه چند چقدر کدام کدوم آیا
"""
_FUNCTION = """
    a an the this that these those i me my mine we our you your he him his she her it its they them
    their is am are was were be been do does did have has had will would can could should s m t ve d
    ll re of in on at to for from with by about as into and or but so if then there here just user
    please remember forget hi hello hey thanks thank ok okay yes bye
    في على إلى عن مع و أو ثم أن إن أنا أنت هو هي نحن هم هذا هذه ذلك التي الذي كان قد لي أني أنني
    المستخدم تذكر انس فضلك مرحبا أهلا شكرا نعم
    و را رو به از در که است هست هستم ام این آن با برای یا هم می ای ها های ی یک من تو ما شما او بود
    کاربر لطفا سلام ممنون مرسی بله باشه
"""
_STOP = frozenset(words(_ASKING + _FUNCTION))
# In Persian these are "we" and "I"; in Arabic the second is also "from".
_OPENS_A_QUESTION = frozenset(words(_ASKING)) - set(words("ما من"))


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in _STOP]


def is_question(text: str) -> bool:
    """Whether the text ends with a question mark or, with no closing mark, opens by asking."""
    if closing := re.search(r"[.!?؟]+\W*$", text):
        return bool(re.search("[?؟]", closing[0]))
    return bool(_OPENS_A_QUESTION.intersection(words(text)[:1]))
