"""Finding the memories that bear on a query: by meaning, by keyword and by neighbouring turns."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from . import similarity
from .blocking import gather
from .holdings import Holdings
from .records import SIDES, Line, Side, Turn, chronological, key_of, microseconds, parse_time
from .segments import FULL_WEIGHT, Row, Segment, checksum, weighted
from .shelves import Shelf
from .terms import term, terms, tokens
from .text import pieces

R = TypeVar("R", Line, Turn)
Queries = Mapping[str, float]
"""Each text to search for, with its weight."""

DEPTH = 50  # A match counts by how far it stands above the one in this place.
_MAX_TERMS = 28  # Each costs a read of every large segment.
_NOISE = 0.15  # Unrelated texts are about this similar.
_CLOSE_MEANING, _CLOSE_KEYWORDS = 0.25, 0.25
_VAGUE, _LEAD, _CLEAR_LEAD = 0.4, 0.1, 0.25
# Replies are long, and would drown what the user said. So their keywords count for less, and a
# piece of one gets little of its turn's score.
_SIDE_WEIGHTS, _SHARED = {"text": 1, "reply": 0.5}, {"text": 1, "reply": 0.15}
# A short turn such as "Biscuit." means little alone, so it shares in the scores of those around it.
_NEIGHBOURS, _SAME_SITTING, _SHORT = {-2: 0.2, -1: 0.3, 1: 0.4, 2: 0.2}, 0.2, 300
_LINE_WEIGHT = 2


class Piece(NamedTuple):
    side: Side
    number: int


class Span(NamedTuple):
    """A part of one side of a stored turn."""

    id: str
    side: Side
    start: int
    end: int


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
    pieces: defaultdict[Piece, float] = field(default_factory=lambda: defaultdict(float))
    """What keywords add to the score of each piece of a turn."""

    @property
    def total(self) -> float:
        return self.score + max(self.pieces.values(), default=0)


@dataclass
class Hit(Generic[R]):
    record: R
    match: Match = field(default_factory=Match)

    @property
    def score(self) -> float:
        return self.match.total

    @property
    def close(self) -> bool:
        """Whether it matches a query itself, rather than being the best of a poor lot."""
        return self.match.meaning >= _CLOSE_MEANING or self.match.keywords >= _CLOSE_KEYWORDS


AnyHit = Hit[Line] | Hit[Turn]


def scored_pieces(hit: Hit[Turn], side: Side) -> dict[Span, float]:
    """The best piece has about the turn's score, and the others less."""
    return {
        Span(hit.record.id, side, *span): hit.match.score * _SHARED[side]
        + hit.match.pieces.get(Piece(side, number), 0)
        for number, span in enumerate(pieces(hit.record.side(side)))
    }


def queries_for(said: Sequence[str]) -> dict[str, float]:
    """The last message and the one before. "Sweet ones" means little alone, so it reaches back.

    An embedder reads only the start of a long text, so the end of one is a query of its own.
    """
    queries: dict[str, float] = {}
    for number, text in enumerate(filter(None, (each.strip() for each in said[:-4:-1]))):
        is_short = sum(map(len, queries)) < 80
        if number == 0 and len(text) > 600:
            queries[text[-300:].rpartition("\n\n")[2].rpartition("\n")[2] or text[-300:]] = 1
        if is_short or number <= 1:
            queries.setdefault(text[:2000], (0.7 if is_short else 0.3) if number else 1)
    return queries


async def search(
    memory: Holdings, query: str, depth: int = DEPTH, period: Period = ALL_TIME
) -> list[AnyHit]:
    """All that matches, of every kind, best first."""
    queries, depth = queries_for([query]), max(depth, DEPTH)
    turns = await find_turns(memory, queries, depth, period)
    for hit in turns:
        factor = _substance(hit.record)
        hit.match.score = hit.score * factor - max(hit.match.pieces.values(), default=0)
    shelves = await gather(find_lines(memory, shelf, queries, depth) for shelf in memory.shelves)
    hits: list[AnyHit] = [*turns, *(hit for lines in shelves for hit in lines)]
    hits = [hit for hit in hits if period.has(_time_of(hit.record))]
    return sorted(hits, key=_rank, reverse=True)


async def discount_vague(memory: Holdings, hits: Sequence[AnyHit], depth: int = DEPTH) -> None:
    """A text that says little, such as "Thanks", is similar to any nonsense.

    So its meaning counts only if it is much closer to the query than to one that has none. And if
    no text at all is closer to the query, that is nonsense itself.
    """
    close = [hit for hit in hits if hit.close]
    if not (doubtful := [hit for hit in close if hit.match.keywords < _CLOSE_KEYWORDS]):
        return
    places = [memory.turns_at, *(shelf.place.namespace for shelf in memory.shelves if shelf.stored)]
    found = await gather(similarity.by_meaning(memory, at, "?", max(depth, DEPTH)) for at in places)
    to_nonsense = {item.key: item.score or 0 for items in found for item in items}
    vagueness = [to_nonsense.get(key_of(hit.record), 0) for hit in doubtful]
    leads = [hit.match.meaning - vague for hit, vague in zip(doubtful, vagueness, strict=True)]
    is_nonsense = len(doubtful) == len(close) and max(leads) < _LEAD
    for hit, vague, lead in zip(doubtful, vagueness, leads, strict=True):
        if is_nonsense or (vague >= _VAGUE and lead < _CLEAR_LEAD):
            hit.match.meaning = 0


async def find_lines(
    memory: Holdings, shelf: Shelf, queries: Queries, depth: int = DEPTH, by_meaning: bool = True
) -> list[Hit[Line]]:
    """The current lines that match. A match on what used to be true leads to what is true now."""
    lines, current = shelf.lines(memory.marks), shelf.current(memory.marks)
    hits: dict[str, Hit[Line]] = {}
    for query, weight in queries.items() if current else ():
        found = (
            await similarity.by_meaning(memory, shelf.place.namespace, query, depth)
            if by_meaning
            else []
        )
        meaning = {item.key: item.score or 0.0 for item in found}
        keywords = _lines_by_keyword(memory, shelf, query, depth)
        floors = _floor(meaning.values(), _NOISE), _floor(keywords.values())
        for key in (meaning.keys() | keywords.keys()) & lines.keys():
            if (line := current.get(lines[key].id)) and line.status == "active":
                similar, shared = meaning.get(key, 0), keywords.get(key, 0)
                match = hits.setdefault(line.id, Hit(line)).match
                score = _above(similar, floors[0]) + _above(shared, floors[1])
                match.score = max(match.score, _LINE_WEIGHT * weight * score)
                match.meaning = max(match.meaning, similar)
                match.keywords = max(match.keywords, shared)
    return sorted(hits.values(), key=_rank, reverse=True)


def _lines_by_keyword(memory: Holdings, shelf: Shelf, query: str, depth: int) -> dict[str, float]:
    def index() -> dict[int, list[tuple[str, int]]]:
        postings = defaultdict(list)
        for key, line in shelf.lines(memory.marks).items():
            for each, weight in weighted(terms(line.wording)).items():
                postings[each].append((key, weight))
        return dict(postings)

    postings, scores = (
        shelf.derived(memory.marks, "postings", index),
        defaultdict[str, float](float),
    )
    rarity = {t: idf(len(postings.get(t, ())), len(shelf.stored)) for t in set(terms(query))}
    whole = FULL_WEIGHT * sum(rarity.values())
    for each, share in rarity.items():
        for key, weight in postings.get(each, ()):
            scores[key] += share * weight / whole
    return dict(sorted(scores.items(), key=lambda item: -item[1])[:depth])


async def find_turns(
    memory: Holdings, queries: Queries, depth: int = DEPTH, period: Period = ALL_TIME
) -> list[Hit[Turn]]:
    """The turns that count, and match or stand beside one that does, best first."""
    heads = await memory.keywords.heads()
    if not queries or (not heads and (memory.is_upgraded or not memory.marks.all)):
        return []
    similar = await gather(
        similarity.by_meaning(memory, memory.turns_at, query, depth if weight == 1 else depth // 2)
        for query, weight in queries.items()
    )
    stored = memory.parse_turns(item for items in similar for item in items)
    matches = defaultdict[str, Match](Match)
    for items, weight in zip(similar, queries.values(), strict=True):
        floor = _floor([item.score or 0 for item in items], _NOISE, DEPTH // (1 + (weight < 1)))
        for item in items:
            match = matches[item.key]
            match.score += weight * _above(item.score or 0, floor)
            match.meaning = max(match.meaning, item.score or 0)

    keywords = _KeywordScores(queries, sum(head.pieces for head in heads), depth, period)
    segments = await memory.keywords.find(keywords.terms)
    rows = keywords.add(segments, matches)
    times = map(_time_of, stored.values())
    near = await memory.keywords.rows_near([*times, *(row.when for row in rows.values())])
    _share_with_neighbours([row for row in near if row.id not in memory.marks.left], matches)

    best = sorted(matches.keys() - memory.marks.left, key=lambda key: -matches[key].total)
    best = best[: depth + DEPTH // 2]
    stored |= await memory.stored_turns(key for key in best if key not in stored)
    turns = await memory.recallable(memory.marks.as_shown(stored[k]) for k in best if k in stored)
    # The index has a turn as it was stored. What is shown of one may be less, or it may lack one.
    indexed = {row.id: row.checksum for row in near}
    if changed := [turn for turn in turns if indexed.get(turn.id) != checksum(turn)]:
        for turn in changed:
            matches[turn.id] = Match(matches[turn.id].score, matches[turn.id].meaning)
        keywords.add([Segment.of(changed)], matches)
    hits = (Hit(turn, matches[turn.id]) for turn in turns if turn.text or turn.reply)
    return sorted((hit for hit in hits if hit.score > 0), key=_rank, reverse=True)


class _KeywordScores:
    """BM25 over pieces. A score of 1 is a piece of usual length that holds the whole query."""

    def __init__(self, queries: Queries, total_pieces: int, depth: int, period: Period) -> None:
        self._queries = [(_telling(query), weight) for query, weight in queries.items()]
        self.terms: set[int] = set()
        for place in range(_MAX_TERMS):  # Each query in turn gives its next best.
            for own, weight in self._queries:
                if (
                    len(self.terms) < _MAX_TERMS
                    and place < len(own)
                    and place < weight * _MAX_TERMS
                ):
                    self.terms.add(own[place])
        self._total, self._depth, self._period = total_pieces, depth, period
        self._counts: Counter[int] | None = None
        self._floors: dict[tuple[int, Side], float] = {}

    def add(self, segments: Sequence[Segment], matches: defaultdict[str, Match]) -> dict[str, Row]:
        """Score the best pieces into `matches`. The first call learns how rare each term is."""
        if not segments:
            return {}
        whole = Segment.merged(segments)
        postings = whole.postings[np.isin(whole.postings["term"], list(self.terms))]
        held, which, counts = np.unique(postings["term"], return_inverse=True, return_counts=True)
        if self._counts is None:
            self._counts = Counter(dict(zip(held.tolist(), counts.tolist(), strict=True)))
        places = postings["row"].astype(np.int64) << 16 | postings["piece"]
        places, where = np.unique(places, return_inverse=True)
        in_period = np.array([self._period.has(row.when) for row in whole.rows])[places >> 16]
        rows: dict[str, Row] = {}
        for number, (own, weight) in enumerate(self._queries):
            rarity = {t: idf(self._counts[t], self._total) for t in own if t in self.terms}
            shares = np.array([rarity.get(t, 0) for t in held.tolist()]) / (
                sum(rarity.values()) or 1
            )
            scores = np.bincount(where, shares[which] * postings["weight"] / FULL_WEIGHT)
            for is_reply, side in enumerate(SIDES):
                mine = np.flatnonzero((places & 1 == is_reply) & (scores > 0) & in_period)
                best = mine[np.argsort(-scores[mine], kind="stable")[: self._depth]]
                floor = self._floors.setdefault((number, side), _floor(scores[best].tolist()))
                for place, score in zip(places[best].tolist(), scores[best].tolist(), strict=True):
                    row = whole.rows[place >> 16]
                    rows[row.id] = row
                    match, piece = matches[row.id], Piece(side, (place & 0xFFFF) // 2)
                    match.pieces[piece] += weight * _SIDE_WEIGHTS[side] * _above(score, floor)
                    match.keywords = max(match.keywords, score)
        return rows


def _telling(query: str) -> list[int]:
    """Its terms, those likeliest to be rare first: numbers and codes, then long words."""
    ranked = sorted(tokens(query), key=lambda t: (t.isalpha() or len(t) < 3, -len(t)))
    return list(dict.fromkeys(filter(None, map(term, ranked))))


def _share_with_neighbours(rows: Sequence[Row], matches: defaultdict[str, Match]) -> None:
    own = {row.id: matches[row.id].total for row in rows if row.id in matches}
    sittings: dict[int, list[Row]] = {row.sitting: [] for row in rows if row.id in own}
    for row in rows:
        if row.sitting in sittings:
            sittings[row.sitting].append(row)
    for turns in sittings.values():
        scores = {n: own[row.id] for n, row in enumerate(turns) if row.id in own}
        shared = _SAME_SITTING * max(scores.values())
        for n in {n + step for n in scores for step in (0, *_NEIGHBOURS)}:
            if 0 <= n < len(turns):
                around = sum(scores.get(n - step, 0) * w for step, w in _NEIGHBOURS.items())
                matches[turns[n].id].score += (shared + around) * min(1, _SHORT / turns[n].chars)


def idf(count: int, total: int) -> float:
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def _floor(scores: Iterable[float], least: float = 0, depth: int = DEPTH) -> float:
    return max([least, *sorted(scores, reverse=True)[depth - 1 : depth]])


def _above(score: float, floor: float) -> float:
    """What is below the floor still has an order."""
    return max(score - floor, 0) + 0.01 * max(score, 0)


def _substance(turn: Turn) -> float:
    """Up to 1. "Thanks!" tells little, and a question asked again must not bury its answer."""
    text = f"{turn.text[:300]} {turn.reply[:300]}"[:300]
    asking = sum(len(each) for each in re.findall(r"[^.!?؟\n]+[?؟]?", text) if each[-1] in "?؟")
    return float((len(text) / 300) ** 0.3 * (1 - 0.8 * asking / len(text)))


def _time_of(record: Line | Turn) -> int:
    return microseconds(parse_time(record.at))


def _rank(hit: AnyHit) -> tuple[float, object]:
    return hit.score, chronological(hit.record)


async def latest_turns(memory: Holdings, count: int, but: Collection[str] = ()) -> list[Turn]:
    """The newest that count, oldest first."""
    wanted, rows = count, list[Row]()
    while len(rows) < count:
        found = await memory.keywords.latest(wanted := wanted + len(but) + 1)
        rows = [row for row in found if row.id not in memory.marks.left and row.id not in but]
        if len(found) < wanted:
            break
        wanted *= 2
    return await memory.recallable((await memory.turns(r.id for r in rows[-count:])).values())
