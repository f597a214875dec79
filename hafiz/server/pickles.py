"""Makes `langgraph dev` keep its data. The runtime's checkpointer and store stay, and we save them.

Left alone, it saves every ten seconds, stops saving checkpoints after the first read of a thread's
state, leaves a deleted thread's text in its files, and overwrites a file that it cannot read.
"""

import asyncio
import os
import pickle
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import structlog
from filelock import FileLock, Timeout
from langgraph.store.base import Op, PutOp, Result
from langgraph.store.memory import InMemoryStore
from langgraph_api import config as server_config
from langgraph_runtime_inmem import _persistence, checkpoint, database, lifespan, ops, store
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hafiz.server import disk, reserve, rows
from store_config.namespaces import is_ledger

_FOLDER = Path(".langgraph_api")
_ROWS = ".langgraph_ops.pckl"
_CHECKPOINTS = {
    f".langgraph_checkpoint.{n}.pckl": table
    for n, table in enumerate(
        ("storage", "writes", "blobs", "transcripts", "transcript_entries"), start=1
    )
}
# The runtime reads its own store files before any code of ours runs, and stops at a damaged one.
# So the store has other files. The documents are apart, so that a turn does not rewrite them.
_DOCUMENTS, _MEMORIES = "store.documents.pckl", "store.memories.pckl"
_STOCK_STORE = ("store.pckl", "store.vectors.pckl")
_SECONDS = 0.5

_log = structlog.get_logger(__name__)
_folder_lock = FileLock(_FOLDER / "server.lock", timeout=5)
_items: Any = defaultdict(dict)
_vectors: Any = defaultdict(lambda: defaultdict(dict))


class _Files:
    """Writes the files whose data has changed."""

    def __init__(self) -> None:
        self.changed: set[str] = set()
        """The store's files that are out of date."""
        self.has_deletion = False
        self.is_disk_full = False
        """Whether the last save failed for lack of room."""
        self._saved: object = None
        self._lock = asyncio.Lock()

    async def save(self) -> None:
        await asyncio.shield(self._save())

    async def _save(self) -> None:
        async with self._lock:
            changed, self.changed, state = self.changed, set(), _state_of_threads()
            deletion, self.has_deletion = self.has_deletion, False
            try:
                # All are pickled before anything else runs, so that they agree with each other.
                data = {name: _pickled_store(name) for name in changed}
                data |= _pickled_threads() if state != self._saved else {}
                if data:
                    await asyncio.to_thread(_write_with_reserve if deletion else _write, data)
            except Exception as error:
                self.changed |= changed
                self.has_deletion |= deletion
                self.is_disk_full = disk.is_full(error)
                raise
            self._saved, self.is_disk_full = state, False

    async def save_deletions(self) -> None:
        """Save now if something was deleted. Wait for a save under way, which may hold one."""
        try:
            if self.has_deletion or self._lock.locked():
                await self.save()
        except Exception as error:
            if self.has_deletion and not disk.is_excused(error):
                raise

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS)
            try:
                await self.save()
            except Exception:
                _log.exception(f"Could not save to {_FOLDER}")
            async with self._lock:  # The reserve must not take back room that a save is using.
                with suppress(OSError):
                    await asyncio.to_thread(_keep_reserve)


_files = _Files()


class _Store(InMemoryStore):
    """The runtime makes its store anew once it has read the index's config. All share the data."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._data, self._vectors = _items, _vectors

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """An approved call is made only once the note that it was begun is on the disk."""
        results = await super().abatch(ops := list(ops))
        if any(isinstance(op, PutOp) and is_ledger(op.namespace) for op in ops):
            await _files.save()
        return results

    def _apply_put_ops(self, put_ops: dict[Any, Any]) -> None:
        super()._apply_put_ops(put_ops)
        _files.changed |= {_file_of(namespace) for namespace, _ in put_ops}
        _files.has_deletion |= any(op.value is None for op in put_ops.values())

    async def start_ttl_sweeper(self) -> None:
        pass

    def close(self) -> None:
        pass


def apply() -> list[Callable[[ASGIApp], ASGIApp]]:
    """Take over the runtime's files. Returns the middleware that goes with that."""
    if _persistence.DISABLE_FILE_PERSISTENCE:
        return []
    _persistence.stop_flush_loop()
    _persistence.DISABLE_FILE_PERSISTENCE = checkpoint.DISABLE_FILE_PERSISTENCE = True
    database.GLOBAL_STORE.flag = database.GLOBAL_RETRY_COUNTER._counters.flag = "r"
    try:
        _folder_lock.acquire()
    except Timeout:
        sys.exit(f"hafiz: Another server is using {_FOLDER.resolve()}")
    saved = _restore_threads()
    _restore_store()
    store.DiskBackedInMemStore, store.STORE = _Store, _Store()
    if not server_config.USE_CUSTOM_CHECKPOINTER:  # Such as the bucket saver, which deletes well.
        ops._delete_checkpoints_for_thread = _deleting(ops._delete_checkpoints_for_thread)
    tasks = []

    async def start() -> None:
        await database.start_pool()
        _amend_rows(saved)
        saved.clear()
        tasks.append(asyncio.create_task(_files.keep_saving()))

    async def stop() -> None:
        tasks.pop().cancel()
        await _files.save()
        await database.stop_pool()

    lifespan.start_pool, lifespan.stop_pool = start, stop
    return [_saving_deletions_before_answering, disk.naming_a_full_disk]


def _saving_deletions_before_answering(app: ASGIApp) -> ASGIApp:
    """What a user was told is forgotten or erased is in no file, and no crash brings it back.

    While the disk is full, nothing new is taken, as it would be lost when the server stops.
    """

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        async def save_and_send(message: Message) -> None:
            await _files.save_deletions()
            await send(message)

        is_client = scope["type"] == "http" and not scope["root_path"].startswith("/noauth")
        if is_client and _files.is_disk_full and disk.current_intent.get() == "write":
            await _files.save()  # It raises unless there is room again.
        await app(scope, receive, save_and_send if is_client else send)

    return middleware


def _deleting(stock: Any) -> Any:
    async def delete(thread_id: Any, conn: Any, run_id: Any = None) -> None:
        saver, thread = checkpoint.MEMORY, str(thread_id)
        if not run_id:
            _files.has_deletion |= thread in saver.storage
            saver.delete_thread(thread)
        elif not _is_built_on(saver, thread, str(run_id)):
            await stock(thread_id, conn, run_id)

    return delete


def _is_built_on(saver: Any, thread: str, run: str) -> bool:
    """A later run's messages are rebuilt from this run's checkpoints, which must then stay."""
    saved = saver.storage.get(thread, {}).get("", {})
    own = {
        id_ for id_, each in saved.items() if saver.serde.loads_typed(each[1]).get("run_id") == run
    }
    return any(parent in own and id_ not in own for id_, (_, _, parent) in saved.items())


def _restore_threads() -> dict[str, list[rows.Row]]:
    """Load the checkpoints, and return the saved rows. The runtime loads its own copy of those.

    If one checkpoint file is damaged, all are set aside, as they depend on each other. So they are
    if the rows are lost, as their threads would have no owner.
    """
    checkpoint.MEMORY = saver = checkpoint.InMemorySaver()
    if (saved := _read(_ROWS, *_CHECKPOINTS)) is None:
        _set_aside(f"{_ROWS} is missing", *_CHECKPOINTS)
    found = {name: _read(name, *_CHECKPOINTS) for name in _CHECKPOINTS}
    for name, table in _CHECKPOINTS.items():
        if (_FOLDER / name).exists():
            getattr(saver, table).update(found[name])
    return saved or {}


def _amend_rows(saved: dict[str, list[rows.Row]]) -> None:
    """Correct the rows after the runtime has loaded them.

    It drops edits of the default assistants, and queues again the runs that a crash cut off.
    """
    for assistant in saved.get("assistants", []):
        if not rows.is_remade(assistant):
            rows.replace_assistant(assistant)
    for thread in database.GLOBAL_STORE["threads"]:
        rows.adopt(thread)
    cut_off = {run["run_id"] for run in saved.get("runs", []) if run["status"] == "running"}
    for run in database.GLOBAL_STORE["runs"]:
        # If its `resume` was used already, giving it again would answer the next interrupt.
        if run["run_id"] in cut_off and "resume" in (run["kwargs"]["command"] or {}):
            run["kwargs"]["command"] = None


def _restore_store() -> None:
    for name in (_DOCUMENTS, _MEMORIES):
        items, vectors = _read(name) or ({}, {})
        _items.update(items)
        _vectors.update(vectors)
    # Take over what the runtime stored by itself, as under release 0.1.0.
    for name, table in zip(_STOCK_STORE, (_items, _vectors), strict=True):
        for namespace, values in (_read(name) or {}).items():
            table[namespace].update(values)
    if any((_FOLDER / name).exists() for name in _STOCK_STORE):
        _write({name: _pickled_store(name) for name in (_DOCUMENTS, _MEMORIES)})
    for path in (*(_FOLDER / name for name in _STOCK_STORE), *_FOLDER.glob("*.tmp")):
        path.unlink(missing_ok=True)


def _read(name: str, *dependents: str) -> Any:
    """A file's data. A damaged one is set aside, with those that are of no use without it."""
    try:
        return pickle.loads((_FOLDER / name).read_bytes())
    except FileNotFoundError:
        return None
    except Exception as error:  # Such as a class in some thread's state that has been renamed.
        _set_aside(f"{name} cannot be read ({type(error).__name__})", name, *dependents)
        return None


def _set_aside(cause: str, *names: str) -> None:
    if found := sorted({name for name in names if (_FOLDER / name).exists()}):
        aside = _FOLDER / f"damaged-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        aside.mkdir()
        for name in found:
            shutil.move(_FOLDER / name, aside / name)
        _log.error(f"{cause}. Starting without {', '.join(found)}, now kept in {aside.resolve()}")


def _file_of(namespace: tuple[str, ...]) -> str:
    return _DOCUMENTS if namespace[:1] == ("documents",) else _MEMORIES


def _pickled_store(name: str) -> bytes:
    kept = [
        namespace for namespace, items in _items.items() if items and _file_of(namespace) == name
    ]
    return pickle.dumps([{each: table[each] for each in kept} for table in (_items, _vectors)])


def _state_of_threads() -> object:
    """What changes whenever rows or checkpoints do, and is far cheaper to compare."""
    stamps = [rows.stamp(row) for table in database.GLOBAL_STORE.values() for row in table]
    return stamps, len(checkpoint.MEMORY.writes), len(checkpoint.MEMORY.blobs)


def _pickled_threads() -> dict[str, bytes]:
    """Only checkpoints of threads that exist: a run may write after its thread was deleted."""
    threads = {str(row["thread_id"]) for row in database.GLOBAL_STORE["threads"]}
    data = {}
    for name, table in reversed(_CHECKPOINTS.items()):  # A checkpoint after what it is built from.
        saved = getattr(checkpoint.MEMORY, table).items()
        kept = {k: v for k, v in saved if (k if table == "storage" else k[0]) in threads}
        data[name] = pickle.dumps(kept)
    try:
        data[_ROWS] = pickle.dumps(dict(database.GLOBAL_STORE))
    except Exception:  # One row that pickle cannot hold must not keep the others from being saved.
        tables = database.GLOBAL_STORE.items()
        as_json = {name: [rows.parse(rows.dump(row)) for row in table] for name, table in tables}
        data[_ROWS] = pickle.dumps(as_json)
    return data


def _keep_reserve() -> None:
    reserve.keep(_FOLDER, extra=sum(file.stat().st_size for file in _FOLDER.glob("*.pckl")))


def _write_with_reserve(data: dict[str, bytes]) -> None:
    try:
        _write(data)
    except OSError:
        if not reserve.release(_FOLDER, extra=sum(map(len, data.values()))):
            raise
        _write(data)


def _write(data: dict[str, bytes]) -> None:
    """No file is replaced until all are whole on the disk."""
    try:
        for name, content in data.items():
            with (_FOLDER / f"{name}.tmp").open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
    except OSError:  # On a full disk, the copies would take the last free space.
        for name in data:
            (_FOLDER / f"{name}.tmp").unlink(missing_ok=True)
        raise
    for name in data:
        (_FOLDER / f"{name}.tmp").replace(_FOLDER / name)
