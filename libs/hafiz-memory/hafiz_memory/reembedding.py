"""Embedding memories again, after the embedder has changed."""

from . import store as io
from . import turns
from .holdings import Holdings


async def reembed(memory: Holdings) -> int:
    """Write again what another embedder indexed. Safe to interrupt and repeat."""
    await io.embed_ahead(memory.data_format)
    embedder, count = memory.data_format.embedder, 0
    for space in await memory.everywhere():
        shelves = {s.place.namespace: s for s in [*space.shelves, await space.proposals()]}
        for at in [space.turns_at, *shelves]:
            items = await io.read_all(space.store, at) if embedder else []
            old = [
                i.key
                for i in items
                if embedder and i.value.get("embedder") not in (None, embedder.name())
            ]
            for start in range(0, len(old), 64):
                # Each is read anew, and then checked for a forget.
                fresh = await io.read_items(space.store, at, names := old[start : start + 64])
                values = {key: item.value for key, item in fresh.items() if item}
                name = {"embedder": embedder.name()} if embedder else {}
                await space.write(io.put(at, key, value | name) for key, value in values.items())
                if at == space.turns_at and (await space.load_marks()).tombstones:
                    await turns.scrub(space, names)
            count += len(old)
    return count
