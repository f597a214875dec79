"""How well each turn answers a query, worked out from the keyword index before any turn is read."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .records import SIDES, Side
from .segments import FULL_WEIGHT, Row, Segment, with_terms
from .terms import term, tokens

Queries = Mapping[str, float]
"""Each text to search for, with its weight."""

DEPTH = 50  # A match counts by how far it stands above the one in this place.
_MAX_TERMS = 28  # Each costs a read of every large segment.
_SIDE_WEIGHTS = {"text": 1, "reply": 0.5}  # Replies are long, and would drown what the user said.
# A short turn such as "Biscuit." means little alone. So it has a share in the meaning of the turn
# that it follows by so many places, a share in that turn's words, and one in its sitting's best.
_SHORT, _SAME_SITTING = 300, 0.2
_MEANING_SHARES = {-2: 0.2, -1: 0.3, 1: 0.4, 2: 0.2}
_WORD_SHARES = {-2: 0.3, -1: 0.5, 1: 0.7, 2: 0.4}


class Piece(NamedTuple):
    side: Side
    number: int


class Period(NamedTuple):
    """In microseconds, with both ends included."""

    start: float = -math.inf
    end: float = math.inf

    def has(self, when: int) -> bool:
        return self.start <= when <= self.end


ALL_TIME = Period()


@dataclass
class Match:
    """How well a memory answers the queries."""

    score: float = 0
    meaning: float = 0
    """Its similarity to the closest query, from 0 for unrelated texts to 1."""
    keywords: float = 0
    """About the share of a query's weight that it holds."""
    rarity: float = 0
    """How unlikely the words that it shares are. 1 is one word that no other piece has."""
    pieces: defaultdict[Piece, float] = field(default_factory=lambda: defaultdict(float))
    """What keywords add to the score of each piece of a turn."""
    shares: defaultdict[Piece, float] = field(default_factory=lambda: defaultdict(float))
    """How much of the queries each piece holds, however many other turns hold as much."""

    @property
    def total(self) -> float:
        return self.score + max(self.pieces.values(), default=0)


Matches = defaultdict[str, Match]
"""By the id of a turn."""


class KeywordScores:
    """BM25 over pieces. A score of 1 is a piece of usual length that holds the whole query."""

    def __init__(self, queries: Queries, total_pieces: int, depth: int, period: Period) -> None:
        self._queries = [(_telling(query), weight) for query, weight in queries.items()]
        # Each query in turn gives its next best term, and a lesser query stops sooner.
        offered = (
            own[place]
            for place in range(_MAX_TERMS)
            for own, weight in self._queries
            if place < min(len(own), weight * _MAX_TERMS)
        )
        self.terms = sorted(list(dict.fromkeys(offered))[:_MAX_TERMS])
        self._total, self._depth, self._period = total_pieces, depth, period
        self._counts: Counter[int] = Counter()
        self._floors: dict[tuple[int, Side], float] = {}

    def add(self, whole: Segment, matches: Matches) -> list[Row]:
        """Score the best turns, and those that match already. Returns their rows.

        The first call learns how rare each term is.
        """
        postings = with_terms(whole.postings, self.terms)
        self._counts = self._counts or Counter(postings["term"].tolist())
        column = np.searchsorted(self.terms, postings["term"])
        places = postings["row"].astype(np.int64) << 16 | postings["piece"]
        places, where = np.unique(places, return_inverse=True)
        rows = places >> 16
        in_period = np.array([self._period.has(row.when) for row in whole.rows], bool)[rows]
        wanted = np.array([row.id in matches for row in whole.rows], bool)
        for number, (own, weight) in enumerate(self._queries):
            rarities = self._rarities(own)
            held = np.bincount(where, rarities[column] * postings["weight"] / FULL_WEIGHT)
            scores = held / (rarities.sum() or 1)
            unlikely = np.bincount(where, rarities[column]) / idf(1, self._total)
            for is_reply, side in enumerate(SIDES):
                mine = np.flatnonzero((places & 1 == is_reply) & (scores > 0) & in_period)
                best = mine[np.argsort(-scores[mine], kind="stable")[: self._depth]]
                least = self._floors.setdefault((number, side), floor(scores[best].tolist()))
                wanted[rows[best]] = True
                for at in mine[wanted[rows[mine]]].tolist():
                    match, score = matches[whole.rows[rows[at]].id], float(scores[at])
                    piece = Piece(side, int(places[at] & 0xFFFF) // 2)
                    match.pieces[piece] += weight * _SIDE_WEIGHTS[side] * above(score, least)
                    match.shares[piece] += weight * score
                    match.keywords = max(match.keywords, score)
                    match.rarity = max(match.rarity, float(unlikely[at]))
        return [whole.rows[number] for number in np.flatnonzero(wanted)]

    def in_context(self, whole: Segment, talk: "Talk") -> np.ndarray:
        """The score of each turn, if a word that it lacks may come from a turn beside it."""
        postings = with_terms(whole.postings, self.terms)
        places = np.array([talk.places.get(row.id, -1) for row in whole.rows], int)[postings["row"]]
        weights = postings["weight"] / FULL_WEIGHT
        weights *= np.array(list(_SIDE_WEIGHTS.values()))[postings["piece"] & 1]
        own = np.zeros((len(talk.rows) + 1, len(self.terms)))  # The last row takes unknown turns.
        np.maximum.at(own, (places, np.searchsorted(self.terms, postings["term"])), weights)
        lent = (share * talk.before(own[:-1], step) for step, share in _WORD_SHARES.items())
        held, total = np.max([own[:-1], *lent], axis=0), np.zeros(len(talk.rows))
        for terms, weight in self._queries:
            rarities = self._rarities(terms)
            scores = held @ rarities / (rarities.sum() or 1)
            total += weight * (np.maximum(scores - floor(scores.tolist()), 0) + 0.01 * scores)
        return total

    def _rarities(self, own: Sequence[int]) -> np.ndarray:
        """For each of `terms`; 0 if this query lacks it."""
        return np.array([idf(self._counts[t], self._total) * (t in own) for t in self.terms])


class Talk:
    """Turns, with those of each sitting together and in order."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.rows = sorted(rows, key=lambda row: (row.sitting, row))
        self.places = {row.id: place for place, row in enumerate(self.rows)}
        self._sittings = np.unique([row.sitting for row in self.rows], return_inverse=True)[1]

    def before(self, values: np.ndarray, step: int) -> np.ndarray:
        """For each turn, the value of the one `step` places earlier in its sitting, or 0."""
        places = np.arange(len(self.rows)) - step
        others = places.clip(0, len(self.rows) - 1)
        is_beside = (others == places) & (self._sittings[others] == self._sittings)
        return np.asarray((values[others].T * is_beside).T)

    def best_in_sitting(self, values: np.ndarray) -> np.ndarray:
        best = np.zeros(len(self.rows))
        np.maximum.at(best, self._sittings, values)
        return np.asarray(best[self._sittings])

    def after(self, name: str) -> str | None:
        """The next turn of its sitting."""
        pair = self.rows[self.places[name] :][:2] if name in self.places else []
        return pair[1].id if len(pair) == 2 and pair[0].sitting == pair[1].sitting else None


def share_with_neighbours(talk: Talk, in_context: np.ndarray, matches: Matches) -> None:
    """`in_context` has each turn's keyword score with the words of those beside it."""
    own = [matches.get(row.id) for row in talk.rows]
    meaning = np.array([match.score if match else 0 for match in own])
    total = np.array([match.total if match else 0 for match in own])
    around = sum(share * talk.before(meaning, step) for step, share in _MEANING_SHARES.items())
    gain = around + in_context - (total - meaning)
    is_near = (total > 0) | (gain > 0)
    gain += _SAME_SITTING * talk.best_in_sitting(total)
    for place in np.flatnonzero(is_near):
        row = talk.rows[place]
        matches[row.id].score += float(gain[place]) * min(1, _SHORT / (row.chars or 1))


def idf(count: int, total: int) -> float:
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def floor(scores: Iterable[float], least: float = 0, depth: int = DEPTH) -> float:
    return max([least, *sorted(scores, reverse=True)[depth - 1 : depth]])


def above(score: float, least: float) -> float:
    """What is below the floor still has an order."""
    return max(score - least, 0) + 0.01 * max(score, 0)


def _telling(query: str) -> list[int]:
    """Its terms, those likeliest to be rare first: numbers and codes, then long words."""
    ranked = sorted(tokens(query), key=lambda t: (t.isalpha() or len(t) < 3, -len(t)))
    return list(dict.fromkeys(filter(None, map(term, ranked))))
