"""Work on whole threads: list, copy, prune, roll back, delete."""

from dataclasses import replace

from store_config.bucket.envelope import Record
from store_config.bucket.head import Head, move_head, read_head
from store_config.bucket.objects import Line, Objects, segment, thread_key


async def lines(objects: Objects, prefix: str) -> list[Line]:
    """The lines whose heads lie below a prefix."""
    heads = [await objects.get(key) for key in await objects.keys(prefix) if key.endswith("/head")]
    return [Line(head["thread_id"], head["namespace"]) for head in heads if head]


async def note_run(objects: Objects, thread_id: str, run_id: str) -> None:
    """Make a run findable from its id alone, and that entry findable from its thread."""
    run = segment(run_id)
    await objects.store.put_async(f"{thread_key(thread_id)}/runs/{run}", b"")
    await objects.store.put_async(f"runs/{run}/{segment(thread_id)}", b"")


async def delete_thread(objects: Objects, thread_id: str) -> None:
    """Delete a thread without reading it, so that a damaged one can go too."""
    runs = await objects.names(f"{thread_key(thread_id)}/runs")
    await objects.delete([f"runs/{run}/{segment(thread_id)}" for run in runs])
    await objects.delete(await objects.keys(thread_key(thread_id)))


async def copy_line(objects: Objects, source: Line, thread_id: str) -> None:
    """Copy a line into another thread. The head goes last, so nobody reads half a copy."""
    target = replace(source, thread_id=thread_id)
    original, _ = await read_head(objects, source)
    for name in await objects.names(source.key()):
        if name != "head":
            await objects.store.copy_async(source.key(name), target.key(name))

    async def point(head: Head) -> Head:
        return replace(head, checkpoint=original.checkpoint)

    await move_head(objects, target, point)


async def prune_line(objects: Objects, line: Line) -> None:
    """Keep the latest checkpoint, and its ancestors back to one that stands alone."""
    head, _ = await read_head(objects, line)
    if (latest := head.checkpoint) is None:
        return
    kept = {latest}
    record = await objects.require(line.key("checkpoints", latest))
    while record["parent"] and _needs_ancestors(record):
        kept.add(record["parent"])
        record = await objects.require(line.key("checkpoints", record["parent"]))
    # Anything newer than the head belongs to a run in progress.
    stored = await objects.names(line.key("checkpoints"))
    await _delete(objects, line, {name for name in stored if name < latest} - kept)


async def delete_run(objects: Objects, run_id: str) -> None:
    """Roll a run back: its checkpoints go, and so does the input that it left on their parent."""
    for thread in await objects.names(f"runs/{segment(run_id)}"):
        for line in await lines(objects, f"threads/{thread}"):
            await _delete_run_from(objects, line, run_id)


async def _delete_run_from(objects: Objects, line: Line, run_id: str) -> None:
    stored = await objects.names(line.key("checkpoints"))
    records = {name: await objects.require(line.key("checkpoints", name)) for name in stored}
    doomed = {name: record for name, record in records.items() if record["run_id"] == run_id}
    survivor = max(records.keys() - doomed.keys(), default=None)

    async def step_back(head: Head) -> Head:
        return replace(head, checkpoint=survivor) if head.checkpoint in doomed else head

    await move_head(objects, line, step_back)
    await objects.delete(
        [
            line.key("writes", record["parent"], name)
            for record in doomed.values()
            for name in record["parent_writes"]
            if name.endswith(record["writer"])
        ]
    )
    await _delete(objects, line, set(doomed))


def _needs_ancestors(record: Record) -> bool:
    """Whether some DeltaChannel has been written, and has no snapshot in this checkpoint."""
    checkpoint = record["checkpoint"]
    return any(
        channel in checkpoint["channel_versions"] and channel not in checkpoint["channel_values"]
        for channel in record["metadata"].get("counters_since_delta_snapshot", ())
    )


async def _delete(objects: Objects, line: Line, checkpoints: set[str]) -> None:
    names = await objects.names(line.key("writes"))
    writes = [line.key("writes", name) for name in names if name.split("/")[0] in checkpoints]
    await objects.delete([*(line.key("checkpoints", name) for name in checkpoints), *writes])
