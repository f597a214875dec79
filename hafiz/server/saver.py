"""The official SQLite checkpointer, plus the server's rows and the deletions that it lacks."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph_api import config as server_config

from hafiz.server import disk, files, rows, runtime
from hafiz.server.messages import Serializer
from hafiz.server.rows import Changes, Journal
from store_config.actions import erases

_TABLES = ("writes", "checkpoints")
_PUT = "REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)"
_PUT_WRITES = """INSERT OR {} INTO writes
(thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, value)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_RUN_ID = "json_extract(CAST(metadata AS TEXT), '$.run_id')"

# Checkpoints without a thread row have no owner: whoever claimed the id next could read them.
# The triggers drop what a run still writes after its thread was deleted.
_SCHEMA = f"""
CREATE INDEX IF NOT EXISTS checkpoints_by_run ON checkpoints ({_RUN_ID});
CREATE TABLE IF NOT EXISTS rows (kind TEXT, id TEXT, data BLOB NOT NULL, PRIMARY KEY (kind, id));
CREATE TRIGGER IF NOT EXISTS no_orphan_checkpoints BEFORE INSERT ON checkpoints
WHEN NOT EXISTS (SELECT 1 FROM rows WHERE kind = 'threads' AND id = NEW.thread_id)
BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER IF NOT EXISTS no_orphan_writes BEFORE INSERT ON writes
WHEN NOT EXISTS (SELECT 1 FROM rows WHERE kind = 'threads' AND id = NEW.thread_id)
BEGIN SELECT RAISE(IGNORE); END;
"""

# A run that a later one built on stays: a DeltaChannel is rebuilt from every ancestor.
_DELETE_RUN = f"""
WITH run AS (SELECT thread_id, checkpoint_id FROM checkpoints WHERE {_RUN_ID} = ?1)
DELETE FROM {{table}} WHERE (thread_id, checkpoint_id) IN run AND thread_id NOT IN (
    SELECT thread_id FROM checkpoints
    WHERE (thread_id, parent_checkpoint_id) IN run AND {_RUN_ID} IS NOT ?1
)
"""

# A run's `command` is written beside the thread's last checkpoint, under a task id of zeros.
_DROP_COMMAND = """
DELETE FROM writes
WHERE thread_id = ?1 AND task_id = '00000000-0000-0000-0000-000000000000' AND checkpoint_id = (
    SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = ?1 AND checkpoint_ns = ''
)
"""


class Saver(AsyncSqliteSaver):
    """Every change is only noted, and `save` commits all that was noted, together with the rows.

    That makes deletions atomic, and lets all the runs at work share one wait for the disk.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.erased = False
        """Set when an erasure ends, and again when its own thread goes."""
        self._journal = Journal()
        self._writes: list[files.Statement] = []
        self._deleted_threads: set[str] = set()
        self._deleted_runs: set[str] = set()
        self._next_save: asyncio.Task[None] | None = None

    @cached_property
    def _reader(self) -> SqliteSaver:
        """For the connection's thread, where it reads in one trip what the parent does in six."""
        return SqliteSaver(self.conn._conn, serde=self.serde)

    async def restore(self) -> None:
        """Hand the saved rows back to the runtime."""
        await self.setup()
        await self.conn.executescript(_SCHEMA)
        for kind, id_, data in await self.conn.execute_fetchall("SELECT * FROM rows"):
            self._journal.restore((kind, id_), rows.parse(data))

    async def save(self) -> None:
        """Commit what changed since the last save. A cancelled caller does not cut it short."""
        self._next_save = self._next_save or asyncio.create_task(self._save())
        await asyncio.shield(self._next_save)

    async def _save(self) -> None:
        async with self.lock:
            self._next_save = None
            writes, self._writes = self._writes, []
            await runtime.settle()
            threads, runs = set(self._deleted_threads), set(self._deleted_runs)
            touched = set(rows.touched)
            changes = self._journal.changes(touched)
            statements = _statements(changes, writes, threads, runs)
            rows.touched.clear()
            try:
                await files.commit(self.conn, statements)
            except Exception:
                rows.touched.update(touched)
                raise
            self._journal.saved(changes)
            self._deleted_threads -= threads
            self._deleted_runs -= runs
            ended = [r for r in changes.changed.values() if r.get("status") not in rows.ACTIVE]
            self.erased |= any(map(_is_erasure, [*ended, *changes.gone.values()]))

    async def take_back_command(self, run: rows.Row) -> bool:
        """Undo a cut-off run's command so that it can be given again, unless it was built on."""
        async with self.lock:
            query = f"SELECT 1 FROM checkpoints WHERE {_RUN_ID} = ? LIMIT 1"
            if await self.conn.execute_fetchall(query, [str(run["run_id"])]):
                return False
            await self.conn.execute(_DROP_COMMAND, [str(run["thread_id"])])
            await self.conn.commit()
            return True

    async def replace(self, saved: CheckpointTuple) -> None:
        """Store a checkpoint's values anew, in its own place."""
        query = """UPDATE checkpoints SET type = ?, checkpoint = ?
        WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"""
        values = (*self.serde.dumps_typed(saved.checkpoint), *_place(saved.config))
        self._writes.append((query, [values]))
        await self.save()

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Every run starts here, so its thread is on disk, and deletions done, before it writes."""
        try:
            await self.save()
        except Exception as error:
            is_deleted = str(config["configurable"]["thread_id"]) in self._deleted_threads
            if is_deleted or not disk.is_excused(error):
                raise
        return await files.run(self.conn, lambda _: self._reader.get_tuple(config))

    async def aget_delta_channel_history(self, **query: Any) -> Any:
        read = self._reader.get_delta_channel_history
        return await files.run(self.conn, lambda _: read(**query))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread, namespace, parent = _place(config)
        about = json.dumps(get_checkpoint_metadata(config, metadata), ensure_ascii=False)
        data = (*self.serde.dumps_typed(checkpoint), about.encode(errors="ignore"))
        await self._write(config, _PUT, [(thread, namespace, checkpoint["id"], parent, *data)])
        place = {"thread_id": config["configurable"]["thread_id"], "checkpoint_ns": namespace}
        return {"configurable": place | {"checkpoint_id": checkpoint["id"]}}

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        task = (*_place(config), task_id, task_path)
        values = [
            (*task, WRITES_IDX_MAP.get(channel, n), channel, *self.serde.dumps_typed(value))
            for n, (channel, value) in enumerate(writes)
        ]
        conflict = "REPLACE" if all(name in WRITES_IDX_MAP for name, _ in writes) else "IGNORE"
        await self._write(config, _PUT_WRITES.format(conflict), values)

    async def _write(self, config: RunnableConfig, sql: str, values: Sequence[Any]) -> None:
        """A deleted run writes nothing more: its thread's id may be someone else's by now."""
        if not runtime.is_from_deleted_run(config):
            self._writes.append((sql, values))
            await self.save()

    async def adelete_thread(self, thread_id: str) -> None:
        self._deleted_threads.add(str(thread_id))

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        self._deleted_runs.update(run_ids)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """The copy belongs to no run, so rolling one back leaves it alone."""
        await self.save()
        async with self.lock:
            await self.conn.execute(
                """INSERT INTO checkpoints SELECT ?2, checkpoint_ns, checkpoint_id,
                parent_checkpoint_id, type, checkpoint,
                CAST(json_replace(json_remove(CAST(metadata AS TEXT), '$.run_id'),
                '$.thread_id', ?2) AS BLOB)
                FROM checkpoints WHERE thread_id = ?1""",
                (source_thread_id, target_thread_id),
            )
            await self.conn.execute(
                """INSERT INTO writes SELECT ?2, checkpoint_ns, checkpoint_id, task_id, task_path,
                idx, channel, type, value FROM writes WHERE thread_id = ?1""",
                (source_thread_id, target_thread_id),
            )
            await self.conn.commit()


def _place(config: RunnableConfig) -> tuple[str, str, str | None]:
    at = config["configurable"]
    return str(at["thread_id"]), at["checkpoint_ns"], at.get("checkpoint_id")


def _statements(
    changes: Changes, writes: list[files.Statement], threads: set[str], runs: set[str]
) -> list[files.Statement]:
    """Rows come first, as a checkpoint needs its thread's. Deletions come last."""
    # The API passes on any run id that a caller names, even from someone else's thread.
    runs = {run for run in runs if ("runs", run) in changes.gone}
    # An update that the state rejects is written already, and would fail every later read.
    failed = {str(row["thread_id"]) for row in changes.changed.values() if _is_failed_update(row)}
    changed = [(*key, rows.dump(row)) for key, row in changes.changed.items()]
    return [
        ("DELETE FROM rows WHERE kind = ? AND id = ?", list(changes.gone)),
        ("REPLACE INTO rows VALUES (?, ?, ?)", changed),
        *writes,
        (_DROP_COMMAND, list(zip(failed))),
        *[(_DELETE_RUN.format(table=table), list(zip(runs))) for table in _TABLES],
        *[(f"DELETE FROM {table} WHERE thread_id = ?", list(zip(threads))) for table in _TABLES],
    ]


def _is_failed_update(row: rows.Row) -> bool:
    command = row.get("kwargs", {}).get("command") or {}
    return row.get("status") == "error" and bool(command.get("update"))


def _is_erasure(row: rows.Row) -> bool:
    if not erases(row.get("kwargs", {}).get("input")):
        return False
    return row["kwargs"]["config"]["configurable"]["graph_id"] in ("memory", "tenants")


@asynccontextmanager
async def checkpointer() -> AsyncIterator[Saver]:
    """What `checkpointer.path` points at."""
    async with files.connect_threads() as db:
        yield Saver(db, serde=Serializer(**server_config.SERDE or {}))
