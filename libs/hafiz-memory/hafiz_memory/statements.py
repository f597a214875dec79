"""One thing that is to be forgotten, and how far a sentence's words resemble it.

Words alone delete only what restates it. Beyond that they choose what a model is asked about, and
what is held back if it gives no answer.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from .marks import MOST, Trace, salted
from .records import FORGOTTEN, Gap
from .terms import term, tokens
from .text import fingerprint, fold, occurrences, words

MAX_CHARS = 2000
_RARE_WORDS = 12
_EVERYDAY_SHARE = 0.45
_OFTEN = 3  # sentences, for each of a statement's rare words
# The assistant says in the second person what the user said in the first.
_AS_USER = {
    fold(theirs): fold(own)
    for own, each in {
        "i": "you",
        "am": "are re m",
        "my": "your",
        "was": "were",
        "أنا": "أنت أنك إنك لأنك",
        "من": "شما تو",
    }.items()
    for theirs in each.split()
}


@dataclass
class Statement:
    text: str
    at: str
    """When it was first said. A reply from before then cannot have come from it."""
    is_part: bool = False
    """Whether it is one sentence of a turn that was named. Only later replies can echo it."""
    weights: dict[int, float] = field(default_factory=dict)
    """Its rarest terms, each with its share of their weight."""
    is_everyday: bool = False
    """Whether its rare words say nothing by themselves, so that an echo must have its phrasing."""

    @cached_property
    def second_person(self) -> dict[int, int]:
        """For a term that may be an Arabic verb, the term that it becomes: أحب, تحب."""
        verbs = re.findall(r"\bأ(\w{2,})", self.text[:MAX_CHARS])
        return {term(fold(f"أ{rest}")): term(fold(f"ت{rest}")) for rest in verbs}

    def weigh(self, counts: Counter[int], total: int) -> None:
        """`counts` has how many of the history's `total` pieces hold each term.

        A short history says little about what is rare, so length and capitals count too.
        """
        text = self.text[:MAX_CHARS]
        own = [token for token in tokens(text) if term(token)]
        if all(len(token) < 3 for token in own):  # as in "I am 30"
            return
        names = set(tokens(" ".join(re.findall(r"(?<=\w )[A-Z]\w+", text))))
        weights = {}
        for token in own:
            emphasis = 1.5 if token in names or not token.isalpha() else 1
            rarity = math.log(1 + (total + 200) / (counts[term(token)] + 10))
            weights[term(token)] = (min(len(token), 8) * emphasis * rarity) ** 2
        rarest = sorted(weights, key=lambda each: -weights[each])[:_RARE_WORDS]
        self.weights = _shared_out({each: weights[each] for each in rarest}, 1)

    def discount(self, uses: Sequence[set[int]]) -> None:
        """Give less weight to words that the user also uses on other subjects, such as "Python".

        `uses` has the terms of each sentence that does so. Those stay in memory whatever happens,
        so they give nothing away.
        """
        everyday = {each: self.weights[each] for found in uses for each in self._among(found)}
        own = {each: weight for each, weight in self.weights.items() if each not in everyday}
        if everyday and own:
            share = _EVERYDAY_SHARE if len(own) > 1 else 0.5  # No one word is to be enough.
            self.weights = _shared_out(everyday, share) | _shared_out(own, 1 - share)
        elif everyday:
            self.weights = dict.fromkeys(everyday, 1 / len(everyday))

    def note_lookalikes(self, sentences: Collection[str]) -> None:
        """Set `is_everyday` if many unrelated sentences have most of its rare words."""
        by_chance = sum(not self.is_paired_in(each) for each in sentences)
        self.is_everyday = by_chance >= _OFTEN * len(self.weights)

    def _among(self, found: set[int]) -> list[int]:
        return [e for e in self.weights if e in found or self.second_person.get(e) in found]

    def share_in(self, found: set[int]) -> float:
        return sum(self.weights[each] for each in self._among(found))

    def is_echoed_by(self, text: str, found: set[int], *, may_derive: bool) -> bool:
        """Whether a text, whose terms are `found`, has most of its rare words.

        That is by weight, and by number as well unless it may have been written from this.
        """
        if self.share_in(found) <= MOST:
            return False
        if self.is_everyday:
            return self.is_paired_in(text)
        has_most = self.has_most_in(found)
        return (may_derive and has_most) if self.is_part else (may_derive or has_most)

    def has_most_in(self, found: set[int]) -> bool:
        return len(self._among(found)) > len(self.weights) / 2

    def is_paired_in(self, text: str) -> bool:
        """Whether a text has its rare words with the same neighbours."""
        rare = {form for each in self.weights for form in self.forms_of(each)}
        return _pairs(self.text, rare) <= _pairs(text, rare)

    def trace(self, salt: str) -> Trace:
        if self.is_everyday:
            return {}
        return {
            salted(form, salt): round(weight, 4)
            for each, weight in self.weights.items()
            for form in self.forms_of(each)
        }

    def forms_of(self, own: int) -> set[int]:
        return {own, self.second_person.get(own, own)}

    def restated_in(self, sentence: str) -> tuple[list[Gap], bool]:
        """Where a sentence has its very words, and whether that settles the matter.

        A few words do not: "I am 30" is no age in "I am 30 minutes late".
        """
        if self.is_part or not (found := list(occurrences(self.text, sentence))):
            return [], False
        if fingerprint(sentence) == fingerprint(self.text):
            return [Gap(0, len(sentence))], True
        own = words(self.text)
        if len(own) <= 3 and not any(each.isalpha() and term(each) for each in own[1:]):
            return [], False
        if fingerprint(self.text) not in fingerprint(sentence):  # -500 is not 500
            return [], False
        return gaps_for(sentence, found), len(own) > 3


def gaps_for(sentence: str, spans: Sequence[tuple[int, int]]) -> list[Gap]:
    """The gaps that take out these spans. The whole sentence goes if little else is in it."""
    rest = len(words(sentence)) - sum(len(words(sentence[start:end])) for start, end in spans)
    return [Gap(0, len(sentence))] if rest <= 2 else [Gap(*span, FORGOTTEN) for span in spans]


def _shared_out(weights: dict[int, float], total: float) -> dict[int, float]:
    return {each: total * weight / sum(weights.values()) for each, weight in weights.items()}


def _pairs(text: str, rare: set[int]) -> set[tuple[str, str]]:
    """Each rare word with the one before it and the one after, whichever person they are in."""
    said = [_AS_USER.get(token, token) for token in tokens(text)]
    return {(_root(a), _root(b)) for a, b in pairwise(said) if {term(a), term(b)} & rare}


def _root(token: str) -> str:
    return token.lstrip("ات")[:3]
