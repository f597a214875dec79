"""Embedding memories again, after the embedder has changed."""

from collections.abc import Sequence

from . import store as io
from . import turns
from .holdings import Holdings
from .scope import Namespace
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
            old = [item.key for item in items if item.value.get("embedder") not in (None, name)]
            for start in range(0, len(old), _BATCH):
                await _write_again(space, at, old[start : start + _BATCH], name, shelves.get(at))
            count += len(old)
    return count


async def _write_again(
    memory: Holdings, at: Namespace, keys: Sequence[str], embedder: str, shelf: Shelf | None
) -> None:
    """A forget may pass between the read and the write, so its tombstone is applied afterwards."""
    items = [item for item in (await io.read_items(memory.store, at, keys)).values() if item]
    await memory.write(io.put(at, item.key, item.value | {"embedder": embedder}) for item in items)
    if not (marks := await memory.load_marks()).tombstones:
        return
    if not shelf:
        await turns.scrub(memory, keys)
    elif shelf.place.owner == "user":
        written = Shelf.parse(shelf.place, items)
        kept = {key: marks.line_as_stored(line) for key, line in written.stored.items()}
        await memory.write_lines(written, {k: e for k, e in kept.items() if e != written.stored[k]})
