"""Finding the pieces that may repeat something which is to be forgotten.

Words alone delete only what restates it. Beyond that they choose what a model is asked about, and
what is held back if it gives no answer.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .holdings import Holdings
from .marks import Trace, short
from .records import FORGOTTEN, Gap, Turn
from .segments import Segment
from .store import nearest
from .terms import term, terms, tokens
from .text import fingerprint, occurrences, words

MAX_CHARS = 2000
_RARE_WORDS, _NEAREST, _LATEST = 12, 30, 20


@dataclass
class Statement:
    """One thing that is to be forgotten."""

    text: str
    at: str
    """When it was first said. A reply from before then is less likely to be about it."""
    weights: dict[int, float] = field(default_factory=dict)
    """Its rarest terms, each with its share of their weight."""

    def weigh(self, counts: Counter[int], total: int) -> None:
        """A short history says little about what is rare, so length and capitals count too."""
        text = self.text[:MAX_CHARS]
        names = set(tokens(" ".join(re.findall(r"(?<=\w )[A-Z]\w+", text))))
        weights = {
            each: (
                min(len(token), 8)
                * (1.5 if token in names or not token.isalpha() else 1)
                * math.log(1 + (total + 200) / (counts[each] + 10))
            )
            ** 2
            for token in tokens(text)
            if (each := term(token))
        }
        if all(len(token) < 3 for token in tokens(text) if term(token)):  # as in "I am 30"
            return
        rarest = sorted(weights, key=lambda each: -weights[each])[:_RARE_WORDS]
        self.weights = {
            each: weights[each] / sum(map(weights.__getitem__, rarest)) for each in rarest
        }

    def share_in(self, found: set[int]) -> float:
        return sum(weight for each, weight in self.weights.items() if each in found)

    def is_echoed_by(self, found: set[int], *, may_derive: bool) -> bool:
        """Whether a piece has most of its rare words: by weight, and by number as well unless the
        piece may have been written with this statement in sight."""
        has_most = len(found & self.weights.keys()) > len(self.weights) / 2
        return self.share_in(found) > 0.5 and (may_derive or has_most)

    def trace(self, salt: str) -> Trace:
        return {short(each, salt): round(weight, 3) for each, weight in self.weights.items()}

    def restated_in(self, sentence: str) -> tuple[list[Gap], bool]:
        """Where a sentence has its very words, and whether that settles the matter.

        A few words do not: "I am 30" is no age in "I am 30 minutes late".
        """
        if not (found := list(occurrences(self.text, sentence))):
            return [], False
        if fingerprint(sentence) == fingerprint(self.text):
            return [Gap(0, len(sentence))], True
        own = words(self.text)
        if len(own) <= 3 and not any(each.isalpha() and term(each) for each in own[1:]):
            return [], False
        if fingerprint(self.text) not in fingerprint(sentence):  # -500 is not 500
            return [], False
        return parts_of(sentence, found), len(own) > 3


def parts_of(sentence: str, spans: Sequence[tuple[int, int]]) -> list[Gap]:
    """The gaps for these spans. The whole sentence goes if next to nothing else is in it."""
    rest = len(words(sentence)) - sum(len(words(sentence[start:end])) for start, end in spans)
    return [Gap(0, len(sentence))] if rest <= 2 else [Gap(*span, FORGOTTEN) for span in spans]


async def suspects(spaces: Sequence[Holdings], statements: Sequence[Statement]) -> list[Turn]:
    """Weigh the statements, and read the turns that may repeat one, on any branch.

    Those are the nearest in meaning, the latest, and all that have most of its rare words.
    """
    wanted = {each for statement in statements for each in terms(statement.text[:MAX_CHARS])}
    indexes, counts, total = [], Counter[int](), 0
    for space in spaces:
        found = await space.keywords.find(wanted)
        indexes.append(Segment.merged(found) if found else None)
        counts.update(each for segment in found for each in segment.postings["term"].tolist())
        total += sum(head.pieces for head in await space.keywords.heads())
    for statement in statements:
        statement.weigh(counts, total)

    turns: list[Turn] = []
    for space, index in zip(spaces, indexes, strict=True):
        ids = [key for statement in statements[:10] for key in await _nearest(space, statement)]
        ids += [row.id for row in reversed(await space.keywords.latest(_LATEST))]
        ids += [key for statement in statements if index for key in _echoing(index, statement)]
        turns += (await space.stored_turns(ids)).values()
    return turns


async def _nearest(memory: Holdings, statement: Statement) -> list[str]:
    if not await memory.keywords.heads():
        return []
    found = await nearest(memory.store, memory.turns_at, statement.text[:MAX_CHARS], _NEAREST)
    return [item.key for item in found]


def _echoing(index: Segment, statement: Statement) -> list[str]:
    shares = np.zeros(len(index.rows))
    for each, weight in statement.weights.items():
        shares[np.unique(index.postings["row"][index.postings["term"] == each])] += weight
    return [index.rows[number].id for number in np.flatnonzero(shares > 0.5)]
