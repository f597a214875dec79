"""Writing turns, each with its entry in the keyword index and without what was forgotten."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from langgraph.store.base import PutOp

from . import leases
from . import store as io
from .blocking import off_loop
from .codec import stored as as_json
from .errors import log
from .holdings import Holdings
from .marks import Unembedded
from .migrations import MEMORY
from .records import Turn, microseconds, parse_time
from .segments import Segment, checksum

Write = Callable[[Turn, list[PutOp]], Awaitable[None]]
"""Runs the operations that store a turn."""

_CATCH_UP = 8  # So many turns that lack a vector get one as each later turn is stored.


async def record(
    memory: Holdings, turn: Turn, along: Sequence[PutOp] = (), write: Write | None = None
) -> Turn:
    """Store a turn, its index entry and `along` in one batch. Returns what is kept of it.

    If the embedder is down, a finished turn is stored all the same. Keywords find it, and it gets
    its vector when a later turn does.
    """
    turn, known = memory.marks.as_stored(turn), memory.marks.tombstones
    marks = [mark.put(memory.scope) for mark in memory.opening_marks()]
    indexing = await memory.keywords.adding(Segment.of([] if turn.is_empty else [turn]))

    async def store(*own: PutOp) -> None:
        puts = [*marks, *indexing, *own, *along]
        await (write(turn, puts) if write else io.send(memory.store, puts))

    try:
        await io.embed_ahead(memory.data_format)
        await store(memory.put_turn(turn))
    except Exception as error:  # A store does not say whether it failed, or its embedder.
        if not turn.outcome:  # It is under way, and will be stored when it ends.
            raise
        waiting = Unembedded(id=turn.id, project=memory.scope.project)
        plain = PutOp(memory.turns_at, turn.id, as_json(turn, MEMORY), index=False)
        await store(waiting.put(memory.scope), plain)
        log.warning("turn_not_embedded", error=type(error).__name__)
    else:
        await embed_waiting(memory, _CATCH_UP)
    await memory.keywords.tidy()
    # A forget that began meanwhile may have missed this turn, or the segments that were merged.
    if new := [s for s in (await memory.load_marks()).tombstones if s not in known]:
        await scrub(memory, [turn.id, *(name for stone in new for name in stone.turns)])
    return memory.marks.as_stored(turn)


async def embed_waiting(memory: Holdings, limit: int | None = None) -> int:
    """Embed the turns that were stored without a vector. Returns how many of them now have one."""
    waiting = [mark for mark in memory.marks.of(Unembedded) if mark.project == memory.scope.project]
    count = 0
    for mark in waiting[:limit]:
        try:
            async with leases.held(memory):
                await amend(memory, mark.id)
            await memory.write([mark.delete(memory.scope)])
            count += 1
        except Exception as error:  # It goes on waiting.
            log.warning("turn_not_embedded", error=type(error).__name__)
    return count


async def add(memory: Holdings, turns: Sequence[Turn]) -> None:
    """Store many new turns. Each batch is whole, so what is cut short can be repeated."""
    await io.embed_ahead(memory.data_format)
    if marks := memory.opening_marks():
        await memory.write_marks(*marks)
    by_id = {turn.id: turn for turn in turns}
    for batch in io.batches(map(memory.put_turn, turns)):
        segment = await off_loop(Segment.of, [by_id[each.key] for each in batch])
        await io.embed_ahead(memory.data_format, batch)
        await io.send(memory.store, [*await memory.keywords.adding(segment), *batch])
        await memory.keywords.tidy(fresh=True)


async def amend(memory: Holdings, name: str, **fields: object) -> None:
    """Write a turn again, with changes to fields that hold no text. The caller holds a lease."""
    await memory.load_marks()
    if turn := (await memory.stored_turns([name])).get(name):
        await memory.write([memory.put_turn(memory.marks.as_stored(turn).but(**fields), turn)])
        await scrub(memory, [name])


async def scrub(memory: Holdings, ids: Sequence[str]) -> None:
    """Make the store and the index hold no more of these turns than the tombstones allow.

    Another process may overwrite a turn with a copy that it read earlier. It then runs this too,
    so whoever writes last finds the text back, and takes it out again.
    """
    times: dict[str, int] = {}
    while True:
        marks, stored = await memory.load_marks(), await memory.stored_turns(ids)
        times |= {name: microseconds(parse_time(turn.at)) for name, turn in stored.items()}
        kept = {name: marks.as_stored(turn) for name, turn in stored.items()}
        if not (changed := [turn for name, turn in kept.items() if turn != stored[name]]):
            break
        # Deleting takes the vectors. These first, as they need no embedder, which may be down.
        gone = [turn for turn in changed if turn.is_empty]
        await memory.write(PutOp(memory.turns_at, turn.id, None) for turn in gone)
        await memory.write(memory.put_turn(turn) for turn in gone if turn.thread)
        await memory.write(memory.put_turn(t, stored[t.id]) for t in changed if not t.is_empty)
    # A turn's time says which segments can have it. That of one deleted earlier is not known.
    around = list(times.values()) if times.keys() >= set(ids) else None
    await _reindex(memory, {name: kept.get(name) for name in ids}, around)


async def _reindex(
    memory: Holdings, turns: Mapping[str, Turn | None], times: Sequence[int] | None
) -> None:
    left = {name: turn for name, turn in turns.items() if turn and not turn.is_empty}
    await memory.keywords.heads(fresh=True)
    indexed = {(row.id, row.checksum) for row in await memory.keywords.rows_near(times)}
    # The new entries come first, so that a turn is never missing from the index.
    if missing := [turn for turn in left.values() if (turn.id, checksum(turn)) not in indexed]:
        await memory.write(await memory.keywords.adding(await off_loop(Segment.of, missing)))
    await memory.keywords.purge({n: checksum(left[n]) if n in left else None for n in turns}, times)
