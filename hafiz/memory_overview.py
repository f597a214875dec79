"""A user's memory in sections, with only the newest of each, as the page shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from hafiz_memory import Line, MemoryClient, Turn
from hafiz_memory.records import EPISODIC, chronological, key_of

_SEARCH_PAGE = 100


@dataclass
class Section:
    name: str
    """A kind's name, or `held_back`, `proposed`, `account`, `edited_away` or `found`."""
    memories: Sequence[Line | Turn]
    has_more: bool
    total: int | None
    """None if counting would mean reading the whole history."""


async def sections(memory: MemoryClient, sizes: Mapping[str, int], size: int) -> list[Section]:
    """Those that hold anything. Each has `size` memories, unless `sizes` names it."""
    lines = await _lines(memory)
    own = [line for line in lines if line.scope == "user" and line.status != "held_back"]
    settled = [line for line in own if line.status != "proposed"]
    listed: dict[str, Sequence[Line | Turn]] = {
        "held_back": await memory.alist(held_back=True),
        "proposed": [line for line in own if line.status == "proposed"],
        "account": [line for line in lines if line.scope == "account"],
        **{kind: [line for line in settled if line.kind == kind] for kind in _kinds(memory)},
        EPISODIC: await memory.alist(kind=EPISODIC, limit=sizes.get(EPISODIC, size) + 1),
        "edited_away": await memory.alist(edited_away=True),
    }
    return [
        _first(name, found[::-1], sizes.get(name, size), is_all=name != EPISODIC)
        for name, found in listed.items()
        if found
    ]


async def matches(
    memory: MemoryClient, projects: Sequence[MemoryClient], query: str, size: int
) -> list[Section]:
    """What really matches, best first. A search covers one project, so each has its own client."""
    hits = []
    for client in (memory, *projects):
        for offset in count(0, _SEARCH_PAGE):
            page = await client.asearch(query, limit=_SEARCH_PAGE, offset=offset)
            hits += (close := [hit for hit in page if hit.close])
            if not close or len(page) < _SEARCH_PAGE or len(close) + offset > size:
                break
    hits.sort(key=lambda hit: -hit.score)
    # A listed line says whether it has ended, and a hit does not.
    listed = {line.revision: line for line in await _lines(memory)}
    found = {key_of(h.record): listed.get(key_of(h.record), h.record) for h in hits}
    return [_first("found", [*found.values()], size, is_all=False)] if found else []


def _first(name: str, found: Sequence[Line | Turn], size: int, *, is_all: bool) -> Section:
    has_more = len(found) > size
    return Section(name, found[:size], has_more, len(found) if is_all or not has_more else None)


def _kinds(memory: MemoryClient) -> list[str]:
    return [kind.name for kind in memory.unread().kinds]


async def _lines(memory: MemoryClient) -> list[Line]:
    """Kind by kind, since a list of everything would read every turn."""
    found = [each for kind in _kinds(memory) for each in await memory.alist(kind=kind)]
    return sorted((each for each in found if isinstance(each, Line)), key=chronological)
