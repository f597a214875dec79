import re
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store_config.namespaces import label, thread_id, unlabel
from store_config.text import fold, language, standardise


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("كتاب علي", "کتاب علی"),
        ("إجازة أحمد", "اجازه احمد"),
        ("مُحَمَّد", "محمـــد"),
        ("می‌روم", "میروم"),
        ("۱۲۳ ١٢٣", "123 123"),
        ("ﺳﻼﻡ Tea", "سلام tea"),
    ],
)
def test_variants_fold_together(one, other):
    assert fold(one) == fold(other)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ما اسمي وما مهنتي؟", "ar"),
        ("كيف أثبّت Python؟", "ar"),
        ("اسم من سارا است", "fa"),
        ("كجا زندگي ميكنم؟", "fa"),
        ("What does سلام mean in English?", "en"),
        ("ساعت ناهار؟", "fa"),
        ("الزامات امنیتی؟", "fa"),
        ("ما در تهران هستیم", "fa"),
        ("ما اسمه؟", "ar"),
        ("مرحبًا", "ar"),
        ("42", "en"),
    ],
)
def test_language(text, expected):
    assert language(text) == expected


def test_models_see_each_languages_own_letters():
    assert standardise("اين كتاب ۲ است") == "این کتاب 2 است"
    assert standardise("هذا الکتاب لی") == "هذا الكتاب لي"


@given(st.text(min_size=1))
def test_a_label_is_reversible_and_holds_nothing_that_a_store_reads(text):
    assert unlabel(label(text)) == text
    assert not re.search(r"[.*%_\0\\]", label(text))


def test_thread_ids_are_stable_short_and_distinct():
    assert thread_id("sara", "work") == "d30cdd45-b666-55fa-bf06-fa2b2e4332ab"
    assert uuid.UUID(thread_id("سارة", "x" * 100_000))
    assert thread_id("a", "b:c") != thread_id("a:b", "c")
