"""Learning from an imported history: reflection, on request, a few dozen turns a call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import exporting
from .holdings import Holdings
from .records import Line, Turn
from .reflect import Reflector
from .threads import Reflected

_PLACE = "imported history"  # How far it has read is noted as for a thread of this name.
_MAX_TURNS, _MAX_CHARS = 40, 40_000


@dataclass
class Study:
    """What learning from an import did, and what is left of it."""

    written: list[Line]
    calls: int
    """How many parts of the history were read, each with one call of the model."""
    calls_left: int
    turns_left: int
    characters_left: int
    """Of the turns, as the model will be sent them."""
    failed: int
    """How many calls failed, or gave nothing of use. The first one stops it."""
    given_up: int
    """How many turns were passed over, as the model failed on them for the third time."""


async def study(
    memory: Holdings, reflector: Reflector, limit: int | None, *, again: bool = False
) -> Study:
    """Its place is saved after each call, so that a later run goes on from there."""
    done = Reflected() if again else await Reflected.read(memory, _PLACE)
    waiting = list(_parts(await _imported(memory, done.order), reflector))
    calls = 0
    for turns in waiting[:limit]:
        last = turns[-1].order
        done = await reflector.advance(memory, _PLACE, done, [t.id for t in turns])
        if done.order < last:
            break
        calls += 1
        if reflector.learned.failed:
            break
    left = [turn for turns in waiting[calls:] for turn in turns]
    size, learned = sum(map(reflector.size_of, left)), reflector.learned
    return Study(
        written=learned.written,
        calls=calls,
        calls_left=len(waiting) - calls,
        turns_left=len(left),
        characters_left=size,
        failed=learned.failed,
        given_up=learned.given_up,
    )


async def _imported(memory: Holdings, after: int) -> list[Turn]:
    """The imported turns, in the order of their import. Only they lack `message` and `began`."""
    await exporting.include_strays(memory)
    stored = await memory.turns(row.id for row in await memory.keywords.rows())
    turns = [t for t in stored.values() if t.order > after and not (t.began or t.message)]
    return sorted(await memory.recallable(turns), key=lambda turn: turn.order)


def _parts(turns: Sequence[Turn], reflector: Reflector) -> Iterator[list[Turn]]:
    """Short conversations share a call, as most of a history's are of a turn or two."""
    part, size = list[Turn](), 0
    for turn in turns:
        more = reflector.size_of(turn)
        if part and (len(part) == _MAX_TURNS or size + more > _MAX_CHARS):
            yield part
            part, size = [], 0
        part.append(turn)
        size += more
    if part:
        yield part
