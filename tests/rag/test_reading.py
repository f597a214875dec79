"""The rules that read questions and drafts without a model."""

import pytest

from agent.offline.questions import parts_of
from agent.rag.citations import cited, disarmed, unmarked
from compat.retired.grounding import support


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
    ("text", "numbers"),
    [
        ("a [2] b [1][2]", [2, 1]),
        ("[۱، ٣]", [1, 3]),
        ("[۱ و ۲] [3 and 4]", [1, 2, 3, 4]),
        ("[Passage 2] [source: 1, source 3] [منبع ۴] 【5†leave.md】", [2, 1, 3, 4, 5]),
        ("```\nargv[0]\n```\n[1]", [1]),
        ("[1-3]", [1, 2, 3]),
        ("`items[0]` [^4]", [4]),
    ],
)
def test_marks_are_read_in_any_spelling(text, numbers):
    assert cited(text) == numbers


@pytest.mark.parametrize(
    ("answer", "source", "invented"),
    [
        ("25 days [1]", "twenty-five days", False),
        ("3 days [1]", "سه روز", False),
        ("30 days [1]", "خلال ثلاثين يومًا", False),
        ("1,500 dollars [1]", "۱۵۰۰ دلار", False),
        ("1. Tea\n2. Milk [1]", "tea and milk", False),
        ("See https://example.com/a. [1]", "See https://example.com/a for more", False),
        ("۱- چای\n۲- شیر [1]", "چای و شیر", False),
        ("200,000 tomans [1]", "ماهی ۲۰۰ هزار تومان است", False),
        ("250,000 tomans [1]", "دویست و پنجاه هزار تومان است", False),
        ("1.5 million [1]", "1,500,000", False),
        ("3,000 riyals [1]", "ثلاثة آلاف ريال", False),
        ("300 euros [1]", "three hundred euros", False),
        ("2.5 days [1]", "دو و نیم روز", False),
        ("2.50 euros [1]", "2,5 euros", False),
        ("2 weeks [1]", "خلال أسبوعين", False),
        ("Floor 3 [1]", "في الطابق الثالث", False),
        ("At 12:00 [1]", "في الساعة الثانية عشرة", False),
        ("At 10 pm [1]", "at 22:00", False),
        ("At 17:00 [1]", "ساعت ۵ عصر", False),
        ("At 9 pm [1]", "at 22:00", True),
        ("20,000 tomans [1]", "ماهی ۲۰۰ هزار تومان است", True),
        ("3,000 euros [1]", "3 days after the trip we pay up to 2 thousand euros", True),
        ("10 - 12 days [1]", "12 days", True),
        ("Write to HR@example.com [1]", "Write to hr@example.com.", False),
        ("See https://example.com/a/ [1]", "See https://example.com/a", False),
        ("See https://example.co [1]", "See https://example.com/a", True),
        ("15 million [1]", "1,500,000", True),
        ("150 dollars [1]", "1,500 dollars", True),
        ("2.5 days [1]", "5 days for 2 people", True),
        ("4 days [1]", "سه روز", True),
        ("Write to hr@example.com [1]", "Write to HR", True),
    ],
)
def test_figures_and_links_must_come_from_the_source(answer, source, invented):
    assert (support(answer, "What is the rule?", [source]) == 0) == invented


def test_code_that_is_copied_from_a_passage_keeps_its_brackets():
    code = "```\nprint(argv[0])\n```"
    assert unmarked(disarmed(code)) == code


@pytest.mark.parametrize(
    ("question", "answer", "source"),
    [
        ("Can I bring my dog?", "No, pets are not allowed [1].", "Animals are prohibited."),
        ("Is a visa needed?", "Yes, according to the policy it is required [1].", "Get a visa."),
        ("جمعه باشگاه بازه؟", "خیر، باشگاه جمعه باز نیست [1].", "باشگاه جمعه تعطیل است."),
        ("هل النادي مفتوح؟", "لا، النادي ليس مفتوحًا [1].", "النادي مغلق."),
    ],
)
def test_yes_or_no_in_the_answers_own_words_is_left_to_the_check(question, answer, source):
    assert support(answer, question, [source]) is None
