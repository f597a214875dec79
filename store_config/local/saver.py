"""The official SQLite checkpointer, plus the server's rows and the deletions that it lacks."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph_api import config as server_config

from store_config.local import files, rows, runtime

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
    """Deletions are only noted, and `save` commits them together with the rows.

    That makes them atomic, and keeps them from yielding to the event loop: the runtime finds a
    thread's position in its list, awaits `adelete_thread`, then removes what is at that position.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._saved: dict[rows.Key, tuple[object, ...]] = {}
        self._deleted_threads: set[str] = set()
        self._deleted_runs: set[str] = set()

    async def restore(self) -> None:
        """Hand the saved rows back to the runtime."""
        await self.setup()
        await self.conn.executescript(_SCHEMA)
        for kind, id_, data in await self.conn.execute_fetchall("SELECT * FROM rows"):
            row = rows.parse(data)
            rows.table(kind).append(row)
            self._saved[kind, id_] = rows.stamp(row)

    async def save(self) -> None:
        """Commit what changed since the last save. A cancelled caller does not cut it short."""
        await asyncio.shield(self._save())

    async def _save(self) -> None:
        async with self.lock:
            now = dict(rows.current())
            stamps = {key: rows.stamp(row) for key, row in now.items()}
            threads = set(self._deleted_threads)
            # The API passes on any run id that a caller names, even from someone else's thread.
            runs = {run for run in self._deleted_runs if ("runs", run) not in now}
            self._deleted_runs = set(runs)
            if stamps == self._saved and not threads and not runs:
                return
            changed = [
                (*key, rows.dump(row))
                for key, row in now.items()
                if stamps[key] != self._saved.get(key)
            ]
            # An update that the state rejects is written already, and would fail every later read.
            failed = {
                str(row["thread_id"])
                for kind, id_, _ in changed
                if kind == "runs" and _is_failed_update(row := now[kind, id_])
            }
            gone = self._saved.keys() - now.keys()
            await self.conn.executemany("DELETE FROM rows WHERE kind = ? AND id = ?", gone)
            await self.conn.executemany("REPLACE INTO rows VALUES (?, ?, ?)", changed)
            await self.conn.executemany(_DROP_COMMAND, zip(failed))
            for table in ("writes", "checkpoints"):
                await self.conn.executemany(_DELETE_RUN.format(table=table), zip(runs))
                await self.conn.executemany(
                    f"DELETE FROM {table} WHERE thread_id = ?", zip(threads)
                )
            await self.conn.commit()
            self._saved = stamps
            self._deleted_threads -= threads
            self._deleted_runs -= runs

    async def take_back_command(self, run: rows.Row) -> bool:
        """Undo a cut-off run's command so that it can be given again, unless it was built on."""
        async with self.lock:
            query = f"SELECT 1 FROM checkpoints WHERE {_RUN_ID} = ? LIMIT 1"
            if await self.conn.execute_fetchall(query, [str(run["run_id"])]):
                return False
            await self.conn.execute(_DROP_COMMAND, [str(run["thread_id"])])
            await self.conn.commit()
            return True

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Every run starts here, so its thread is on disk, and deletions done, before it writes."""
        await self.save()
        return await super().aget_tuple(config)

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any
    ) -> RunnableConfig:
        """A deleted run writes nothing more: its thread's id may be someone else's by now."""
        if runtime.is_from_deleted_run(config):
            return {"configurable": {**config["configurable"], "checkpoint_id": checkpoint["id"]}}
        return await super().aput(config, checkpoint, *args, **kwargs)

    async def aput_writes(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> None:
        if not runtime.is_from_deleted_run(config):
            await super().aput_writes(config, *args, **kwargs)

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


def _is_failed_update(run: rows.Row) -> bool:
    return run["status"] == "error" and bool((run["kwargs"]["command"] or {}).get("update"))


@asynccontextmanager
async def checkpointer() -> AsyncIterator[Saver]:
    """What `checkpointer.path` points at."""
    async with files.connect_threads() as db:
        yield Saver(db, serde=JsonPlusSerializer(**server_config.SERDE or {}))
