"""Writing turns: each with its place in the keyword index, and none past a forget."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from langgraph.store.base import PutOp

from . import store as io
from .blocking import off_loop
from .holdings import Holdings
from .records import Turn, microseconds, parse_time
from .segments import Segment, checksum

Write = Callable[[Turn, list[PutOp]], Awaitable[None]]
"""Runs the operations that store a turn."""


async def record(
    memory: Holdings, turn: Turn, along: Sequence[PutOp] = (), write: Write | None = None
) -> Turn:
    """Store a turn, its index entry and `along` in one batch. Returns what is kept of it."""
    turn, known = memory.marks.as_stored(turn), memory.marks.tombstones
    await io.embed_ahead(memory.data_format)
    marks = [mark.put(memory.scope) for mark in memory.opening_marks()]
    indexing = await memory.keywords.adding(Segment.of([] if turn.is_empty else [turn]))
    puts = [*marks, *indexing, memory.put_turn(turn), *along]
    await (write(turn, puts) if write else io.send(memory.store, puts))
    await memory.keywords.tidy()
    # A forget that began meanwhile may have missed this turn, or the segments that were merged.
    if new := [s for s in (await memory.load_marks()).tombstones if s not in known]:
        await scrub(memory, [turn.id, *(name for stone in new for name in stone.turns)])
    return memory.marks.as_stored(turn)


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
    """Change fields of a turn that hold no text."""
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
