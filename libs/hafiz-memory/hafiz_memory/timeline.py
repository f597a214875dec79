"""Which memories stand for a period, when it has more than one page can show."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, tzinfo
from typing import NamedTuple, TypeVar

from .holdings import Holdings
from .records import microseconds, parse_time
from .scores import Period

T = TypeVar("T")

_DAY = 86_400_000_000  # microseconds


class Entry(NamedTuple):
    """A turn or a line. Entries sort by time."""

    when: int
    order: int
    id: str
    sitting: int = 0


def period_of(since: str | None, until: str | None, zone: tzinfo) -> Period:
    """Both days are included."""

    def at(day: str, hour: time) -> int:
        return microseconds(datetime.combine(date.fromisoformat(day), hour, zone))

    return Period(at(since or "0002-01-01", time.min), at(until or "9998-01-01", time.max))


async def entries(memory: Holdings, period: Period) -> list[Entry]:
    """The user's turns and lines of a period, oldest first. No turn is read."""
    rows = await memory.keywords.rows(*period)
    found = [Entry(r.when, r.order, r.id, r.sitting) for r in rows if r.id not in memory.marks.left]
    for shelf in memory.shelves[2:]:
        for line in shelf.current(memory.marks).values():
            if line.status == "active" and period.has(when := microseconds(parse_time(line.at))):
                found.append(Entry(when, 0, line.id))
    return sorted(found)


def broadest_first(found: Sequence[Entry]) -> list[Entry]:
    """In an order whose start covers the whole period, however much was said on one day.

    Each day gives one entry before any gives a second, and so does each conversation of a day.
    """
    days = defaultdict[int, dict[int, list[Entry]]](lambda: defaultdict(list))
    for entry in found:
        days[entry.when // _DAY][entry.sitting].append(entry)
    return _in_turn([_in_turn([_spread(each) for each in day.values()]) for day in days.values()])


def _in_turn(groups: Sequence[Sequence[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    places = [(place, each) for group in _spread(groups) for place, each in enumerate(group)]
    return [each for _, each in sorted(places, key=lambda pair: pair[0])]


def _spread(items: Sequence[T]) -> list[T]:
    """The first and the last, then the middle, then the quarters, and so on."""
    last = len(items) - 1
    places = dict.fromkeys([0, last] if items else [])
    parts = 2
    while len(places) < len(items):
        places |= dict.fromkeys(last * part // parts for part in range(1, parts, 2))
        parts *= 2
    return [items[place] for place in places]
