"""Finding the memories that bear on a query: by meaning, by keyword and by neighbouring turns."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from . import similarity
from .blocking import gather
from .holdings import Holdings
from .records import Line, Side, Turn, chronological, key_of, microseconds, parse_time
from .scores import (
    ALL_TIME,
    DEPTH,
    KeywordScores,
    Match,
    Period,
    Piece,
    Queries,
    Talk,
    above,
    floor,
    idf,
    share_with_neighbours,
)
from .segments import FULL_WEIGHT, Segment, checksum, weighted
from .shelves import Shelf
from .terms import terms
from .text import pieces

R = TypeVar("R", Line, Turn)

_NOISE = 0.15  # Unrelated texts are often this similar.
_CLOSE_KEYWORDS = 0.25
# How widely the similarities of unrelated texts vary, and the least that counts as a match.
_SPREAD, _LEAST_BAR = 0.11, 0.2
_NEAR_BEST = 0.7
_LINES_BAR = 0.3  # A line is short, so it costs less to show one too many than to miss one.
# A text that is so similar to nonsense is vague. Its lead is how much closer it is to the query.
_VAGUE, _LEAD, _CLEAR_LEAD = 0.4, 0.1, 0.25
_LINE_WEIGHT = 2
_FOLLOWED = 3  # So many of the best turns come with the one after them.


class Span(NamedTuple):
    """A part of one side of a stored turn."""

    id: str
    side: Side
    start: int
    end: int


@dataclass
class Hit(Generic[R]):
    record: R
    match: Match = field(default_factory=Match)
    bar: float = _LEAST_BAR
    """The similarity from which it matches by meaning."""
    next: Turn | None = None
    """The turn after one of the best, in which the user may have corrected its reply."""

    @property
    def score(self) -> float:
        return self.match.total

    @property
    def close(self) -> bool:
        """Whether it matches a query itself, rather than being the best of a poor lot."""
        return self.match.meaning >= self.bar or self.match.keywords >= _CLOSE_KEYWORDS


AnyHit = Hit[Line] | Hit[Turn]


def scored_pieces(hit: Hit[Turn], side: Side) -> dict[Span, float]:
    """Each piece has a part of its turn's score, and what its own keywords add."""
    spans = [Span(hit.record.id, side, *at) for at in pieces(hit.record.side(side))]
    own = [hit.match.pieces.get(Piece(side, number), 0) for number in range(len(spans))]
    if side == "text":
        return {span: hit.match.score + added for span, added in zip(spans, own, strict=True)}
    # A reply has many pieces, so those with the query's words take its score. If none has any, the
    # second does, as the first is mostly a greeting. The last counts for more: it often sums up.
    shares = [hit.match.shares.get(Piece(side, number), 0) for number in range(len(spans))]
    if not any(shares):
        shares = [number == min(1, len(spans) - 1) for number in range(len(spans))]
    if len(shares) > 2:
        shares[-1] += max(shares) / 2
    parts = [(1 + 2 * share / max(shares)) / 3 for share in shares]
    return {s: hit.score * part + added for s, part, added in zip(spans, parts, own, strict=True)}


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
    bar = min(_by_chance(len(current)), _LINES_BAR)
    for query, weight in queries.items() if current else ():
        found = (
            await similarity.by_meaning(memory, shelf.place.namespace, query, depth)
            if by_meaning
            else []
        )
        meaning = {item.key: item.score or 0.0 for item in found}
        keywords = _lines_by_keyword(memory, shelf, query, depth)
        floors = floor(meaning.values(), _NOISE), floor(keywords.values())
        for key in (meaning.keys() | keywords.keys()) & lines.keys():
            if (line := current.get(lines[key].id)) and line.status == "active":
                similar, shared = meaning.get(key, 0), keywords.get(key, 0)
                match = hits.setdefault(line.id, Hit(line, bar=bar)).match
                score = above(similar, floors[0]) + above(shared, floors[1])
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
        least = floor([item.score or 0 for item in items], _NOISE, DEPTH // (1 + (weight < 1)))
        for item in items:
            match = matches[item.key]
            match.score += weight * above(item.score or 0, least)
            match.meaning = max(match.meaning, item.score or 0)

    keywords = KeywordScores(queries, sum(head.pieces for head in heads), depth, period)
    segments = await memory.keywords.find(keywords.terms)
    whole = Segment.merged(segments) if segments else Segment.of([])
    times = [*map(_time_of, stored.values()), *(row.when for row in keywords.add(whole, matches))]
    near = await memory.keywords.rows_near(times)
    talk = Talk(row for row in near if row.id not in memory.marks.left)
    share_with_neighbours(talk, keywords.in_context(whole, talk), matches)

    best = sorted(matches.keys() - memory.marks.left, key=lambda key: (-matches[key].total, key))
    following = {key: after for key in best[:_FOLLOWED] if (after := talk.after(key))}
    best = list(dict.fromkeys([*following.values(), *best]))[: depth + DEPTH // 2]
    stored |= await memory.stored_turns(key for key in best if key not in stored)
    turns = await memory.recallable(memory.marks.as_shown(stored[k]) for k in best if k in stored)
    # The index has a turn as it was stored. What is shown of one may be less, or it may lack one.
    indexed = {row.id: row.checksum for row in near}
    if changed := [turn for turn in turns if indexed.get(turn.id) != checksum(turn)]:
        for turn in changed:
            matches[turn.id] = Match(max(matches[turn.id].score, 0), matches[turn.id].meaning)
        keywords.add(Segment.of(changed), matches)
    by_id = {turn.id: turn for turn in turns if turn.text or turn.reply}
    bar = _by_chance(sum(head.turns for head in heads))
    if (closest := max((matches[key].meaning for key in by_id), default=0)) >= bar:
        bar = min(bar, max(_NEAR_BEST * closest, _LEAST_BAR))  # A runner-up may be its correction.
    hits = (
        Hit(t, matches[key], bar, by_id.get(following.get(key, ""))) for key, t in by_id.items()
    )
    return sorted((hit for hit in hits if hit.score > 0), key=_rank, reverse=True)


def _by_chance(count: int) -> float:
    """About how similar the closest of so many unrelated texts is: 0.2 of 5, and 0.4 of 700."""
    return max(_SPREAD * math.sqrt(2 * math.log(count or 1)), _LEAST_BAR)


def _substance(turn: Turn) -> float:
    """Up to 1. "Thanks!" tells little, and a question asked again must not bury its answer."""
    text = f"{turn.text[:300]} {turn.reply[:300]}"[:300]
    asking = sum(len(each) for each in re.findall(r"[^.!?؟\n]+[?؟]?", text) if each[-1] in "?؟")
    return float((len(text) / 300) ** 0.3 * (1 - 0.8 * asking / len(text)))


def _time_of(record: Line | Turn) -> int:
    return microseconds(parse_time(record.at))


def _rank(hit: AnyHit) -> tuple[float, object]:
    return hit.score, chronological(hit.record)
