"""Hafiz's own notices go by the conversation and the interface, not by a short message."""

import pytest

from hafiz.providers.endings import NOTICES
from tests.support.openai_mock import Ending

ARABIC, PERSIAN = "كم عدد أيام الإجازة السنوية؟", "مرخصی سالانه چند روز است؟"


@pytest.mark.parametrize(
    ("said", "interface", "expected"),
    [
        ([ARABIC, "لماذا؟"], None, "ar"),
        ([ARABIC, "OK", "لماذا؟"], "fa", "ar"),
        ([PERSIAN, "سلام"], "ar", "fa"),
        (["لماذا؟"], "ar", "ar"),
        (["چرا؟"], "en", "fa"),
        ([ARABIC, "Please say that in English"], "ar", "en"),
    ],
)
async def test_the_language_of_a_notice(hafiz, openai, said, interface, expected):
    for text in said[:-1]:
        await hafiz.say(text, "t")
    openai.script(Ending("length"))
    assert await hafiz.say(said[-1], "t", language=interface) == NOTICES["length"][expected]
