import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hafiz.splitting import PASSAGE_CHARS, sentences, split


def test_passages_keep_their_heading_path_and_page():
    text = "Intro\n# Guide\n## Leave\nOne.\fTwo.\n## Pay ##\nThree.\n# C#\nFour."
    assert split(text) == [
        ("Intro", "", 1),
        ("One.", "Guide › Leave", 1),
        ("Two.", "Guide › Leave", 2),
        ("Three.", "Guide › Pay", 2),
        ("Four.", "C#", 2),
    ]


def test_spelling_is_kept_and_control_characters_are_not():
    assert split("می‌شود كِتـاب ۱۲\x00\x1b") == [("می‌شود كِتـاب ۱۲", "", None)]


def test_a_comment_in_code_is_no_heading_even_if_the_fence_never_closes():
    [passage] = split("# Setup\n```sh\n# install it\nmake")
    assert passage.heading == "Setup"
    assert passage.text.endswith("# install it\nmake")


def test_a_heading_with_nothing_under_it_is_found():
    assert [p.text for p in split("# Closed on Fridays\n# Prices\nLow.")] == [
        "Closed on Fridays",
        "Low.",
    ]


def test_hard_wrapped_text_is_cut_between_sentences():
    text = " ".join(f"Rule {n} applies to every\nmember of the staff." for n in range(60))
    assert all(p.text.startswith("Rule") and p.text.endswith("staff.") for p in split(text))


@given(st.lists(st.sampled_from(["word", "واژه", "x" * 90, ". ", "؟ ", " ", "\n", "\n\n", "\f"])))
def test_nothing_is_lost_and_no_passage_is_too_long(pieces):
    text = " ".join(
        f"{piece}{n}" if piece.isalpha() else piece for n, piece in enumerate(pieces * 5)
    )
    passages = [passage.text for passage in split(text)]
    assert all(len(passage) <= PASSAGE_CHARS for passage in passages)
    assert {word for word in text.split() if word.isalnum()} <= set(" ".join(passages).split())


@pytest.mark.parametrize(
    "expected",
    [
        ["Ask Dr. Rahimi or J. Smith.", "It costs 3.5 dollars."],
        ["کجاست؟", "اینجاست."],
        ["1. Open the lid.", "2. Press start."],
        ["- tea", "- coffee"],
    ],
)
def test_sentences(expected):
    assert sentences("\n".join(expected)) == expected


def test_a_letter_after_a_diacritic_is_no_initial():
    assert sentences("يفتح ظهرًا. قال د. سمير ذلك.") == ["يفتح ظهرًا.", "قال د. سمير ذلك."]


def test_any_space_may_follow_the_marks_of_a_heading():
    assert split("#\u00a0Fees\nNone.") == [("None.", "Fees", None)]


@pytest.mark.parametrize("edge", ["|", ""])
@given(rows=st.integers(1, 80), before=st.sampled_from(["", "Prices:\n", "Word. " * 95 + "\n"]))
def test_every_piece_of_a_table_has_its_header(edge, rows, before):
    lines = ["Part | Price", "--- | --:", *(f"bolt {n}. Steel | {n}" for n in range(rows))]
    table = "\n".join(f"{edge} {line} {edge}" for line in lines)
    passages = [passage.text for passage in split(f"{before}{table}\n\nThat is all.")]
    assert all(len(passage) <= PASSAGE_CHARS for passage in passages)
    for n in range(rows):
        holding = [passage for passage in passages if f"bolt {n}. Steel | {n}" in passage]
        assert holding
        assert all("Part | Price" in passage for passage in holding)


def test_a_row_too_wide_for_its_header_names_itself_and_each_column():
    names = ["Branch", "Year", *(f"Sales in week {n}" for n in range(52))]
    lines = [names, ["---"] * 54, ["Tabriz", "1403", *(str(n * 7) for n in range(52))]]
    passages = [p.text for p in split("\n".join(" | ".join(line) for line in lines))]
    assert len(passages) > 1
    assert all(passage.startswith("Branch: Tabriz; Year: 1403; ") for passage in passages)
    assert passages[-1].endswith("Sales in week 51: 357")


def test_a_huge_header_over_tiny_rows_is_not_repeated_without_end():
    table = f"{'name ' * 2000} | b\n--- | ---" + "\n1 | 2" * 2000
    assert sum(len(passage.text) for passage in split(table)) < 2 * len(table)


def pay(grades):
    return "| Grade | Pay |\n| --- | --- |" + "".join(f"\n| G{n} | {n}00 |" for n in grades)


UNIT = "Monthly amounts in dinars."


@pytest.mark.parametrize(
    "document",
    [
        f"{UNIT}\n\n{pay(range(90))}",
        f"{'Words come first. ' * 40}{UNIT}\n{pay(range(90))}",
        f"{'Words come first. ' * 30}\n\n{UNIT}\n\n{pay(range(9))}",
        f"{UNIT}\n\nTable 2\n\n{pay(range(90))}",
        f"Pay by grade:\n\n{pay(range(90))}\n\n({UNIT})\n\nMore words.",
        f"{UNIT}\n\n{pay(range(9))}\f{pay(range(9, 20))}\f{pay(range(20, 90))}",
        f"{UNIT}\f{pay(range(9))}",
    ],
)
def test_every_piece_of_a_table_has_the_sentence_that_gives_its_unit(document):
    passages = [passage.text for passage in split(document) if "00 |" in passage.text]
    assert all(UNIT in text and "Grade" in text and len(text) <= PASSAGE_CHARS for text in passages)
    assert sum(text.count("00 |") for text in passages) == document.count("00 |")


@pytest.mark.parametrize("between", ["\n\nYearly amounts.\n\n", "\f# Bonus\n", "\fYearly:\n"])
def test_another_table_does_not_get_that_sentence(between):
    passages = split(f"{UNIT}\n\n{pay(range(90))}{between}{pay(range(100, 190))}")
    assert not [each for each in passages if UNIT in each.text and re.search(r"G1\d\d", each.text)]


def test_a_label_within_a_table_stays_above_its_rows():
    passages = split(pay(range(90)).replace("| G0 | 000 |", "| Nurses | |"))
    assert len(passages) > 1
    assert all("| Nurses |" in passage.text for passage in passages)
