"""Ranking past turns: by their own match, by the turns around them, and by who spoke and when.

The numbers were chosen on three LoCoMo conversations. benchmarks/memory.py measures a change.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from operator import itemgetter

from agent.memory.periods import period
from agent.records import Record, parse_time
from store_config.text import words

# An answer seldom repeats its question, so a match shares its score with the turns around it.
_NEIGHBOURS = {-2: 0.25, -1: 0.3, 0: 1, 1: 0.4, 2: 0.2}
_ANSWER = 0.8  # for the next turn instead, if the match asks something
_SAME_SITTING = 0.2  # of the sitting's best match
_OPENING, _IN_PERIOD, _NAMED_SPEAKER = 1.4, 3, 2  # people open with their news
_SENTENCE = re.compile(r"[^.!?؟\n]+[?؟]?")


def rank_episodes(
    query: str, episodes: Mapping[str, Record], matches: Mapping[str, float]
) -> dict[str, float]:
    """Scores by id, for the episodes that match, their neighbours, and those of a named period."""
    scores: dict[str, float] = {}
    for turns in _sittings(episodes.values(), [episodes[key] for key in matches]):
        scores |= _with_neighbours(turns, matches)

    if within := period(query, datetime.now(UTC).date()):
        for key, episode in episodes.items():
            if within(parse_time(episode["at"]).date()):
                scores[key] = (scores.get(key, 0) + 0.03) * _IN_PERIOD
    named = set(words(query))
    for key in scores:
        text, lesson = episodes[key]["text"], episodes[key].get("lesson")
        speaker, colon, _ = text[:40].partition(": ")  # transcripts: "Sara: …"
        if colon and _first_name(speaker) in named:
            scores[key] *= _NAMED_SPEAKER
        scores[key] *= 1 if lesson else _substance(text[:300])
    return scores


def _sittings(episodes: Iterable[Record], matches: Iterable[Record]) -> list[list[Record]]:
    """The turns of each sitting that has a match, in order. A sitting is one day of one thread."""
    sittings: dict[object, list[Record]] = {(m.get("thread"), m["at"][:10]): [] for m in matches}
    for episode in episodes:
        if (turns := sittings.get((episode.get("thread"), episode["at"][:10]))) is not None:
            turns.append(episode)
    return [sorted(turns, key=itemgetter("order")) for turns in sittings.values()]


def _with_neighbours(turns: list[Record], matches: Mapping[str, float]) -> dict[str, float]:
    own = {n: matches[turn["id"]] for n, turn in enumerate(turns) if turn["id"] in matches}
    base = _SAME_SITTING * max(own.values())
    scores: defaultdict[int, float] = defaultdict(lambda: base)
    for position, score in own.items():
        asks = any(mark in turns[position]["text"] for mark in "?؟")
        for step, share in _NEIGHBOURS.items():
            scores[position + step] += score * (_ANSWER if asks and step == 1 else share)
    if 0 in scores:
        scores[0] *= _OPENING
    return {turns[n]["id"]: score for n, score in scores.items() if 0 <= n < len(turns)}


def _substance(text: str) -> float:
    """Up to 1. "Thanks!" tells little, and a question asked again must not bury its answer."""
    asking = sum(len(each) for each in _SENTENCE.findall(text) if each[-1] in "?؟")
    return float((len(text) / 300) ** 0.3 * (1 - 0.8 * asking / len(text)))


@lru_cache(maxsize=1024)
def _first_name(speaker: str) -> str | None:
    return next(iter(words(speaker)), None)
