"""What can be said about a draft's faithfulness without a model.

A model that invents answers may also approve them, so some faults fail a draft whatever it says.
"""

import re
from collections.abc import Sequence

from agent.offline.stopwords import content_words
from agent.rag.citations import unmarked
from agent.search.keywords import grams
from compat.retired.figures import has_new_number
from store_config.text import language, words

_LINK = re.compile(r"(?:://|www\.|\]\(|mailto:)([^\s<>()\"'«»]*[\w/])|([\w.+-]+@[\w.-]*\w)")
_LIST_NUMBER = re.compile(r"^[\s*#]*\d+[.)\-–]\**\s", re.MULTILINE)
# Words that say yes or no, or point at the documents. An answer needs them; a source need not.
_FRAMING = frozenset(
    words("""no not never cannot isn aren don doesn won only also however may must need needs
    allowed permitted required possible according based provided document documents passage passages
    policy says states
    خیر نه نیست نیستند نمی‌شود ندارد ندارید می‌توانید نمی‌توانید می‌تواند نمی‌تواند باید نباید مجاز لازم
    فقط اما همچنین طبق بر اساس براساس سند اسناد متن شما می‌باشد
    لا ليس ليست غير لن لم يمكن يمكنك يجوز يجب عليك مسموح يسمح فقط لكن أيضا وفقا حسب بحسب بناء
    المستند المستندات للمستند للمستندات النص يبلغ تبلغ""")
)


def support(draft: str, question: str, sources: Sequence[str]) -> float | None:
    """The share of the words that the draft adds to the question which come from its sources.

    It is 0 for a draft that is plainly invented, and None when words cannot tell: for a
    translation, or for a reply as short as "No".
    """
    claim, evidence = _LIST_NUMBER.sub("", unmarked(draft)), "\n".join(sources)
    if has_new_number(claim, f"{question}\n{evidence}"):
        return 0
    if not all(_has_link(evidence, link or address) for link, address in _LINK.findall(claim)):
        return 0
    free = set(content_words(question)) | _FRAMING.difference(words(evidence))
    known, added = set(grams(evidence)), [word for word in content_words(claim) if word not in free]
    share = sum(_occurs(word, known) for word in added) / max(len(added), 1)
    if share == 1:
        return 1
    translated = language(claim) == language(question) and any(
        language(source) != language(claim) for source in sources
    )
    if translated or len(added) < 3:
        return None
    return share if share >= 0.2 else 0


def _has_link(text: str, link: str) -> bool:
    """In any case and with or without a last slash, but whole: example.co is not example.com."""
    whole = rf"(?<![\w-]){re.escape(link.rstrip('/'))}(?![\w-]|\.\w)"
    return bool(re.search(whole, text, re.IGNORECASE | re.ASCII))


def _occurs(word: str, known: set[str]) -> bool:
    """A word counts with another affix, too."""
    pieces = grams(word)
    return sum(piece in known for piece in pieces) > len(pieces) / 2
