"""Thread TTLs, which the development runtime accepts and never applies, and old threads' upkeep."""

from datetime import UTC, datetime, timedelta

import structlog
from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.store.base import BaseStore
from langgraph_api import config as server_config
from langgraph_api.graph import GRAPHS, get_graph
from langgraph_runtime_inmem import database, ops

from hafiz.conversations import recovery
from hafiz.server import rows
from hafiz.server.history import rebuilt, recovered
from hafiz.server.saver import Saver

_log = structlog.get_logger(__name__)


async def expire_threads(saver: Saver, store: BaseStore) -> None:
    """Apply its own TTL, or else the server's, to each thread that has been quiet for that long."""
    for thread in list(rows.table("threads")):
        if not (strategy := _due(thread)):
            continue
        log = _log.bind(thread_id=str(thread["thread_id"]), strategy=strategy)
        try:
            if strategy == "delete":
                await ops.Threads.delete(database.InMemConnectionProto(), thread["thread_id"])
            elif not await _keep_latest(saver, store, thread):
                continue
        except Exception as error:  # One unreadable thread must not keep the rest from expiring.
            log.warning("thread_not_expired", error=type(error).__name__)
        else:
            log.info("thread_expired")


async def recover_threads(saver: Saver) -> None:
    """Put the turns that an old summary replaced back into each thread, for every client."""
    for thread in list(rows.table("threads")):
        values, thread_id = thread.get("values") or {}, str(thread["thread_id"])
        if thread["metadata"].get("graph_id") != "assistant" or thread["status"] == "busy":
            continue
        try:
            if not recovery.starts_with_summary(values.get("messages", [])):
                continue
            config: RunnableConfig = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
            latest = await saver.aget_tuple(config)
            if not latest or not recovery.may_lack_turns(values):
                continue
            if whole := await recovered(saver, latest):
                latest.checkpoint["channel_values"]["messages"] = whole
                await saver.replace(latest)
            # Even if the checkpoint was whole already: this change to the row is not saved.
            _list_with(thread, await recovery.saved_messages(saver, latest))
        except Exception as error:  # One unreadable thread must not stop the server.
            _log.warning("thread_not_recovered", thread_id=thread_id, error=type(error).__name__)


def _list_with(thread: rows.Row, messages: list[AnyMessage]) -> None:
    """A search reads a thread's messages from its row."""
    thread["values"]["messages"] = [message.model_dump() for message in messages]
    rows.touch(thread["thread_id"])


def _due(thread: rows.Row) -> str | None:
    ttl = {**(server_config.THREAD_TTL or {}), **thread.get("ttl", {})}
    minutes = ttl.get("ttl", ttl.get("default_ttl"))
    if minutes is None or thread["status"] == "busy":
        return None
    quiet = (datetime.now(UTC) - thread["updated_at"]) / timedelta(minutes=1)
    if quiet < minutes or thread not in rows.table("threads", thread["thread_id"]):
        return None
    return str(thread.get("ttl", ttl).get("strategy", "delete"))


async def _keep_latest(saver: Saver, store: BaseStore, thread: rows.Row) -> bool:
    """Drop a thread's history, after folding into its last checkpoint what that is rebuilt from."""
    thread_id = str(thread["thread_id"])
    config: RunnableConfig = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    latest = await saver.aget_tuple(config)
    own_graph = str(thread["metadata"].get("graph_id"))
    # Without its graph, there is no telling which fields depend on the history.
    if not latest or not latest.parent_config or own_graph not in GRAPHS:
        return False
    channels = {}
    for name in GRAPHS:
        async with get_graph(name, config, store=store, access_context="threads.read") as graph:
            channels[name] = graph.channels
    latest.checkpoint["channel_values"] |= await rebuilt(saver, latest, own_graph, channels)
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
    if recovery.starts_with_summary((thread.get("values") or {}).get("messages", [])):
        _list_with(thread, await recovery.saved_messages(saver, latest))
    rows.Tables(thread["thread_id"])["runs"] = rows.active.get(thread["thread_id"], [])
    rows.touch(thread["thread_id"])
    return True
