"""Thread TTLs, which the development runtime accepts and never applies."""

from datetime import UTC, datetime, timedelta
from typing import Any

import structlog
from langchain_core.runnables import RunnableConfig
from langgraph.channels.delta import DeltaChannel
from langgraph.store.base import BaseStore
from langgraph_api import config as server_config
from langgraph_api.graph import GRAPHS, get_graph
from langgraph_runtime_inmem import database, ops

from store_config.local import rows
from store_config.local.saver import Saver

_log = structlog.get_logger(__name__)


async def expire_threads(saver: Saver, store: BaseStore) -> None:
    """Apply its own TTL, or else the server's, to each thread that has been quiet for that long."""
    for thread in list(rows.table("threads")):
        if not (strategy := _due(thread)):
            continue
        if strategy == "delete":
            await ops.Threads.delete(database.InMemConnectionProto(), thread["thread_id"])
        elif not await _keep_latest(saver, store, thread):
            continue
        _log.info("thread_expired", thread_id=str(thread["thread_id"]), strategy=strategy)


def _due(thread: rows.Row) -> str | None:
    ttl = {**(server_config.THREAD_TTL or {}), **thread.get("ttl", {})}
    minutes = ttl.get("ttl", ttl.get("default_ttl"))
    if minutes is None or thread["status"] == "busy" or thread not in rows.table("threads"):
        return None
    if datetime.now(UTC) - thread["updated_at"] < timedelta(minutes=minutes):
        return None
    return str(thread.get("ttl", ttl).get("strategy", "delete"))


async def _keep_latest(saver: Saver, store: BaseStore, thread: rows.Row) -> bool:
    """Drop a thread's history, after folding into its last checkpoint what that is rebuilt from."""
    thread_id = str(thread["thread_id"])
    used = await saver.conn.execute_fetchall(
        """SELECT DISTINCT json_extract(CAST(metadata AS TEXT), '$.graph_id') FROM checkpoints
        WHERE thread_id = ?1 AND EXISTS (SELECT 1 FROM checkpoints
        WHERE thread_id = ?1 AND checkpoint_ns = '' AND parent_checkpoint_id IS NOT NULL)""",
        (thread_id,),
    )
    graph_ids = {graph_id or thread["metadata"].get("graph_id") for (graph_id,) in used}
    # Without its graph, there is no telling which fields depend on the history.
    if not graph_ids or not graph_ids <= GRAPHS.keys():
        return False
    config: RunnableConfig = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    if not (latest := await saver.aget_tuple(config)):
        return False
    values = latest.checkpoint["channel_values"]
    for graph_id in graph_ids:
        async with get_graph(graph_id, config, store=store, access_context="threads.read") as graph:
            for name, channel in graph.channels.items():
                if isinstance(channel, DeltaChannel) and name not in values:
                    values[name] = await _rebuild(saver, latest.config, name, channel)
    async with saver.lock:
        if not _due(thread):  # Someone came back to it meanwhile.
            return False
        args = (thread_id, latest.checkpoint["id"])
        await saver.conn.execute(
            """UPDATE checkpoints SET parent_checkpoint_id = NULL, type = ?, checkpoint = ?
            WHERE thread_id = ? AND checkpoint_id = ?""",
            (*saver.serde.dumps_typed(latest.checkpoint), *args),
        )
        # Ids sort by time. Later ones belong to subgraphs that still wait for an answer.
        for table in ("checkpoints", "writes"):
            await saver.conn.execute(
                f"DELETE FROM {table} WHERE thread_id = ? AND checkpoint_id < ?", args
            )
        await saver.conn.commit()
    rows.table("runs")[:] = [
        run
        for run in rows.table("runs")
        if run["thread_id"] != thread["thread_id"] or run["status"] in ("pending", "running")
    ]
    return True


async def _rebuild(saver: Saver, at: RunnableConfig, name: str, spec: DeltaChannel[Any]) -> Any:
    history = (await saver.aget_delta_channel_history(config=at, channels=[name]))[name]
    channel = spec.from_checkpoint(history.get("seed"))
    channel.replay_writes(history["writes"])
    return channel.get()
