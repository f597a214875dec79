"""Turn objects into checkpoint tuples, and note in each config what its reader saw.

A DeltaChannel is rebuilt from the writes stored on a checkpoint's ancestors. Two racing runs both
store their input on the same ancestor before either has won, so "all writes on the parent" could
put the loser's words into the winner's history. Each checkpoint therefore names the writes that
it was built from. LangGraph hands our configs back to us, which carries the two notes below.
"""

import asyncio
from typing import Any, TypedDict
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, PendingWrite, writes_sort_key

from store_config.bucket.envelope import Record
from store_config.bucket.errors import BucketError
from store_config.bucket.head import read_head
from store_config.bucket.objects import Line, Objects, segment

_VISIT = "__bucket_visit"  # on a tuple's config: who read it, and what they saw
_AS_PARENT = "__bucket_parent"  # on its parent_config: the writes that this child was built from


class Visit(TypedDict):
    """One read of a line, which lasts for the run that follows it."""

    writer: str
    saw: list[str]
    asked_for: str | None  # a checkpoint asked for by id: to build on it is to fork on purpose


def line_of(config: RunnableConfig) -> Line:
    """The line that a config addresses."""
    values = config["configurable"]
    return Line(str(values["thread_id"]), values.get("checkpoint_ns") or "")


def visit_of(config: RunnableConfig) -> Visit:
    """The read behind a write. The run that starts a line had nothing to read."""
    first = Visit(writer="first", saw=[], asked_for=None)
    visit: Visit = config["configurable"].get(_VISIT, first)
    return visit


def config_of(line: Line, checkpoint_id: str, **notes: Any) -> RunnableConfig:
    """The config that addresses a checkpoint."""
    address = {"thread_id": line.thread_id, "checkpoint_ns": line.namespace}
    return {"configurable": {**address, "checkpoint_id": checkpoint_id, **notes}}


async def read(objects: Objects, config: RunnableConfig) -> CheckpointTuple | None:
    """Read the checkpoint that a config asks for, or else the latest."""
    line = line_of(config)
    asked_for = config["configurable"].get("checkpoint_id")
    checkpoint_id = str(asked_for) if asked_for else await _latest(objects, line)
    if checkpoint_id is None:
        return None
    key = line.key("checkpoints", segment(checkpoint_id))
    as_parent = config["configurable"].get(_AS_PARENT, {}).get(checkpoint_id)
    named = as_parent is not None or not asked_for  # by its child, or by the head
    record = await (objects.require(key) if named else objects.get(key))
    if record is None:
        return None
    folder = line.key("writes", segment(checkpoint_id))
    names = await objects.names(folder) if as_parent is None else as_parent
    batches = await asyncio.gather(*(objects.require(f"{folder}/{name}") for name in names))

    visit = Visit(writer=uuid4().hex, saw=names, asked_for=checkpoint_id if asked_for else None)
    parent = record["parent"]
    if "thread_id" in record["metadata"]:  # a copied thread holds its original's objects
        record["metadata"]["thread_id"] = line.thread_id
    return CheckpointTuple(
        config_of(line, checkpoint_id, **{_VISIT: visit}),
        record["checkpoint"],
        record["metadata"],
        parent and config_of(line, parent, **{_AS_PARENT: {parent: record["parent_writes"]}}),
        _merge(batches),
    )


async def _latest(objects: Objects, line: Line) -> str | None:
    head, _ = await read_head(objects, line)
    if head.version:
        return head.checkpoint
    # A first checkpoint is written before its head, but a second proves that there was a head.
    for key in await objects.keys(line.key("checkpoints")):
        if (record := await objects.get(key)) and record["parent"]:
            head, _ = await read_head(objects, line)
            if not head.version:
                raise BucketError(f"{line.key('head')} is missing: restore or delete the thread.")
            return head.checkpoint
    return None


def _merge(batches: list[Record]) -> list[PendingWrite]:
    """A task's first result stands; its latest error, interrupt or resume (index < 0) does."""
    slots: dict[tuple[str, int], tuple[tuple[str, str, int], PendingWrite]] = {}
    for batch in batches:
        task = batch["task_id"]
        for index, channel, value in batch["writes"]:
            if index < 0 or (task, index) not in slots:
                order = writes_sort_key(batch["task_path"], task, index)
                slots[task, index] = order, (task, channel, value)
    return [write for _, write in sorted(slots.values(), key=lambda slot: slot[0])]
