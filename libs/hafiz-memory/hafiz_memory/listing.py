"""Memories as their owner sees them: with how each stands, and with what is held back."""

from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

from . import exporting, revisions, team
from .errors import refuse
from .holdings import Holdings
from .marks import Hold
from .prompts import has_ended
from .records import EPISODIC, Line, Turn, chronological
from .shelves import Shelf, is_on_branch


class Wanted(NamedTuple):
    kind: str | None
    limit: int | None
    offset: int
    edited_away: bool

    def of(self, found: Iterable[Line | Turn]) -> list[Line | Turn]:
        chosen = sorted((e for e in found if self.kind in (None, e.kind)), key=chronological)
        end = max(len(chosen) - self.offset, 0)
        return chosen[max(end - self.limit, 0) if self.limit else 0 : end]


def shelves_of(spaces: Sequence[Holdings]) -> list[Shelf]:
    return [*{shelf.place: shelf for space in spaces for shelf in space.shelves[1:]}.values()]


async def of_team(
    memory: Holdings, wanted: Wanted, zone: tzinfo, *, with_proposals: bool
) -> list[Line | Turn]:
    proposals = await team.proposals(memory) if with_proposals else []
    return wanted.of([*_current(memory, memory.team, zone), *proposals])


async def of_user(spaces: Sequence[Holdings], wanted: Wanted, zone: tzinfo) -> list[Line | Turn]:
    memory, found = spaces[0], list[Line | Turn]()
    for shelf in shelves_of(spaces):
        found += (
            _edited_away(memory, shelf) if wanted.edited_away else _current(memory, shelf, zone)
        )
    for space in spaces if wanted.kind in (None, EPISODIC) else ():
        if wanted.edited_away:
            found += [t for t in (await space.turns(memory.marks.left)).values() if not t.is_empty]
        else:
            found += await _latest(space, wanted.limit and wanted.limit + wanted.offset)
    return wanted.of(found)


async def held_back(spaces: Sequence[Holdings]) -> list[Line | Turn]:
    marks = spaces[0].marks
    lines = [line for shelf in shelves_of(spaces) for line in shelf.lines(marks).values()]
    names = {name for hold in marks.of(Hold) for name in hold.turns}
    turns = [turn for space in spaces for turn in (await space.turns(names)).values()]
    return [
        *(line.but(status="held_back") for line in lines if line.revision in marks.held_lines),
        *(turn for turn in turns if turn.held_back),
    ]


async def _latest(memory: Holdings, count: int | None) -> list[Turn]:
    left = memory.marks.left
    await exporting.include_strays(memory, if_few=bool(count))
    rows = await (memory.keywords.latest(count + len(left)) if count else memory.keywords.rows())
    ids = [row.id for row in rows if row.id not in left][-(count or 0) :]
    return await memory.recallable((await memory.turns(ids)).values())


def _current(memory: Holdings, shelf: Shelf, zone: tzinfo) -> list[Line]:
    today, lines = datetime.now(zone).date().isoformat(), shelf.current(memory.marks).values()
    return [
        line.but(status="ended") if line.status == "active" and has_ended(line, today) else line
        for line in lines
        if line.status != "rejected"
    ]


def _edited_away(memory: Holdings, shelf: Shelf) -> list[Line]:
    lines = shelf.lines(memory.marks).values()
    return [
        line.but(status="edited_away") for line in lines if not is_on_branch(line, memory.marks)
    ]


async def history(
    spaces: Sequence[Holdings], shelves: Sequence[Shelf], name: str | None
) -> list[Line | Turn]:
    memory, found = spaces[0], list[Line | Turn]()
    for shelf in shelves:
        named = (
            [revisions.find(memory, shelf, name)] if name else shelf.current(memory.marks).values()
        )
        found += [each for line in named if line for each in revisions.history(memory, shelf, line)]
        found += [e for e in _edited_away(memory, shelf) if name in (None, e.id, e.revision)]
    for space in spaces if name and not found else ():
        turns = [turn for turn in (await space.turns([str(name)])).values() if not turn.is_empty]
        shown = await space.recallable(turn.but(edited_away=False) for turn in turns)
        found += [turn.but(edited_away=turn.id in memory.marks.left) for turn in shown]
    if name and not found:
        refuse("unknown_id", f"No fact or rule has the id {name!r}.")
    return found


async def named(memory: Holdings, names: Sequence[str]) -> list[Line | Turn]:
    """The revisions and turns of these names that are still held."""
    lines = {k: e for shelf in memory.shelves for k, e in shelf.lines(memory.marks).items()}
    turns = await memory.turns(name for name in names if name not in lines)
    return [*(lines[n] for n in names if n in lines), *await memory.recallable(turns.values())]
