"""LangGraph's checkpointer interface, on a bucket. Async only, like the graphs."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import structlog
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.base.id import uuid6
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from obstore.store import ObjectStore

from store_config.bucket import upkeep
from store_config.bucket.errors import ConflictError
from store_config.bucket.head import Head, move_head
from store_config.bucket.objects import Objects, segment, thread_key
from store_config.bucket.reading import config_of, line_of, read, visit_of

_log = structlog.get_logger(__name__)


class BucketSaver(BaseCheckpointSaver[int]):
    """Immutable checkpoints under a head that moves by compare-and-swap.

    Delta history is the base class's walk through `aget_tuple`: the platform wraps a custom saver
    and would never call an override.
    """

    def __init__(self, store: ObjectStore, *, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde or JsonPlusSerializer(allowed_msgpack_modules=None))
        self._objects = Objects(store, self.serde)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Return None only for what was never written. Damage raises BucketError."""
        return await read(self._objects, config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Store a checkpoint and move the head to it, or raise ConflictError."""
        objects, line, visit = self._objects, line_of(config), visit_of(config)
        parent = get_checkpoint_id(config)
        metadata = get_serializable_checkpoint_metadata(config, metadata)
        run_id = str(metadata["run_id"]) if metadata.get("run_id") else None
        writes = await objects.names(line.key("writes", segment(parent))) if parent else []
        key = line.key("checkpoints", segment(checkpoint["id"]))
        record = {
            "checkpoint": checkpoint,
            "metadata": metadata,
            "run_id": run_id,
            "writer": visit["writer"],
            "parent": parent,
            "parent_writes": [
                name for name in writes if name in visit["saw"] or name.endswith(visit["writer"])
            ],
        }
        # A replayed subgraph may start its line afresh. A conflict shows on the thread's own line.
        restarts = parent is None and line.namespace != ""
        forks = metadata.get("source") == "fork" or (parent and parent == visit["asked_for"])

        async def advance(head: Head) -> Head:
            if checkpoint["id"] in head.recent:
                return head
            if head.checkpoint != parent and not (forks or restarts):
                if parent is None and not checkpoint["channel_versions"]:
                    return head  # a second root with no state in it: harmless beside the first
                _log.warning("bucket_stale_writer", thread_id=line.thread_id, version=head.version)
                await objects.delete([key])
                raise ConflictError(f"Another run moved thread {line.thread_id}: send this again.")
            if run_id and run_id != head.run_id:
                await upkeep.note_run(objects, line.thread_id, run_id)
            return head.at(checkpoint["id"], run_id)

        await objects.put(key, record)
        await move_head(objects, line, advance)
        return config_of(line, checkpoint["id"])

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """Store a task's writes as a new object, named by its time and its writer."""
        name = f"{uuid6()}.{segment(visit_of(config)['writer'])}"
        key = line_of(config).key("writes", segment(get_checkpoint_id(config)), name)
        indexed = [(WRITES_IDX_MAP.get(write[0], i), *write) for i, write in enumerate(writes)]
        await self._objects.put(
            key, {"task_id": task_id, "task_path": task_path, "writes": indexed}
        )

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        """Yield checkpoints, newest first. Without a thread, this lists the whole bucket."""
        if config is None:
            lines = await upkeep.lines(self._objects, "threads")
        elif config["configurable"].get("checkpoint_ns") is None:
            lines = await upkeep.lines(self._objects, thread_key(line_of(config).thread_id))
        else:
            lines = [line_of(config)]
        only = get_checkpoint_id(config) if config else None
        bound = get_checkpoint_id(before) if before else None
        found = [
            (name, line)
            for line in lines
            for name in await self._objects.names(line.key("checkpoints"))
            if (not only or name == only) and (not bound or name < bound)
        ]
        count = 0
        for name, line in sorted(found, key=lambda pair: pair[0], reverse=True):
            if count == limit:
                return
            saved = await read(self._objects, config_of(line, name))
            if saved and all(saved.metadata.get(k) == v for k, v in (filter or {}).items()):
                count += 1
                yield saved

    async def adelete_thread(self, thread_id: str) -> None:
        """Delete every object of a thread."""
        await upkeep.delete_thread(self._objects, thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Roll runs back, for `multitask_strategy="rollback"`."""
        for run_id in run_ids:
            await upkeep.delete_run(self._objects, str(run_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copy a thread with its whole history."""
        for line in await upkeep.lines(self._objects, thread_key(source_thread_id)):
            await upkeep.copy_line(self._objects, line, str(target_thread_id))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Drop old checkpoints, except those that a DeltaChannel is rebuilt from."""
        for thread_id in thread_ids:
            if strategy in ("delete", "delete_all"):  # LangGraph's name, and the platform's
                await self.adelete_thread(thread_id)
            elif strategy == "keep_latest":
                for line in await upkeep.lines(self._objects, thread_key(thread_id)):
                    await upkeep.prune_line(self._objects, line)
            else:
                raise ValueError(f"Unknown pruning strategy {strategy!r}.")
