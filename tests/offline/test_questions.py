"""The rules that read questions without a model."""

import pytest

from agent.offline.questions import is_question, parts_of


@pytest.mark.parametrize(
    ("question", "parts"),
    [
        ("Who approves leave and how long does it take?", 2),
        ("Who approves leave? What about travel?", 2),
        ("What is the difference between leave and holiday?", 1),
        ("When and where is the meeting?", 1),
        ("مرخصی چند روز است و چه کسی آن را تأیید می‌کند؟", 2),
        ("تفاوت مرخصی و مأموریت چیست؟", 1),
        ("كم بدل السفر ومتى يُصرف؟", 2),
        ("ما الفرق بين الإجازة والعطلة؟", 1),
    ],
)
def test_a_question_is_split_where_both_sides_ask(question, parts):
    assert len(parts_of(question)) == parts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("where do I live", True),
        ("ما اسمي", True),
        ("اسم من چیه", True),
        ("کجا زندگی می‌کنم؟", True),
        ("do I have a dog", True),
        ("من مهندس هستم", False),
        ("ما در تهران هستیم", False),
        ("What a day!", False),
        ("Why? I like tea.", False),
    ],
)
def test_is_question(text, expected):
    assert is_question(text) is expected
