"""Embedding memories again, after the embedder has changed."""

from collections.abc import Iterable, Sequence

from langgraph.store.base import Item, PutOp

from . import forgetting, turns
from . import store as io
from .holdings import Holdings
from .shelves import Shelf

_BATCH = 64


async def reembed(memory: Holdings) -> int:
    """Write again what another embedder indexed. Safe to interrupt and repeat."""
    if not (embedder := memory.data_format.embedder):
        return 0
    await io.embed_ahead(memory.data_format)
    count, name = 0, embedder.name()
    for space in await memory.everywhere():
        shelves = {s.place.namespace: s for s in [*space.shelves, await space.proposals()]}
        for at in [space.turns_at, *shelves]:
            items = await io.read_all(space.store, at)
            old = [item for item in items if item.value.get("embedder") not in (None, name)]
            for start in range(0, len(old), _BATCH):
                await _write_again(space, old[start : start + _BATCH], name, shelves.get(at))
            count += len(old)
        count += await turns.embed_waiting(space)
    return count


async def _write_again(
    memory: Holdings, old: Sequence[Item], embedder: str, shelf: Shelf | None
) -> None:
    """`old` are items of `shelf` or, without one, turns."""

    def puts(items: Iterable[Item]) -> list[PutOp]:
        return [io.put(e.namespace, e.key, e.value | {"embedder": embedder}) for e in items]

    await io.embed_ahead(memory.data_format, puts(old))  # This is slow, so it precedes the lease.
    async with forgetting.changing(memory):
        await memory.load_marks()
        found = await io.read_items(memory.store, old[0].namespace, (item.key for item in old))
        items = [item for item in found.values() if item]
        forgotten = _being_forgotten(memory, items, shelf)
        kept = puts(item for item in items if item.key not in forgotten)
        await memory.write([*kept, shelf.place.restamp()] if shelf and kept else kept)


def _being_forgotten(memory: Holdings, items: Sequence[Item], shelf: Shelf | None) -> set[str]:
    """The keys of the records that a forget has yet to overwrite, which embeds them too."""
    if shelf:
        read = Shelf.parse(shelf.place, items)
        kept = read.lines(memory.marks)
        return {key for key, line in read.stored.items() if kept.get(key) != line}
    stored = memory.parse_turns(items)
    return {key for key, turn in stored.items() if memory.marks.as_stored(turn) != turn}
