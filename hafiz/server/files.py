"""The data folder: which files it holds, and how they are opened, checked and scrubbed."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite

try:  # Many Python builds cannot load the vector extension. This wheel can, where it exists.
    import pysqlite3 as driver
except ImportError:
    driver = sqlite3

THREADS = "threads.sqlite"
STORE = "store.sqlite"
LOG = "server.log"

T = TypeVar("T")
Statement = tuple[str, Sequence[Any]]
"""SQL, and the values for each time that it is to run."""

_SLACK = 1_000_000  # bytes of free pages that are left for new data to use
_WAL_HEADERS = (b"", b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_PRAGMAS = """
    PRAGMA synchronous = FULL;  -- a commit is on the disk, not only in the system's cache
    PRAGMA foreign_keys = ON;   -- a deleted item takes its vectors with it
    PRAGMA secure_delete = ON;  -- and is overwritten
    PRAGMA journal_size_limit = 4200000;  -- the log does not stay as large as its largest commit
"""


class DataError(Exception):
    """The data folder cannot be served. The message says why, in one line."""


def folder() -> Path:
    """The running server's data folder."""
    return Path(os.environ["HAFIZ_DATA_DIR"])


def path(name: str) -> Path:
    return folder() / name


def prepare(folder: Path) -> None:
    """Create the databases in a new folder, or check those of a used one without writing."""
    if not hasattr(driver.Connection, "enable_load_extension"):
        raise DataError(
            "This Python's sqlite3 cannot load extensions, which vector search needs. "
            "Use one that can: uv sync --managed-python"
        )
    databases = [folder / THREADS, folder / STORE]
    if not any(folder.glob("*.sqlite*")):
        for database in databases:
            with closing(sqlite3.connect(database)) as db:
                db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")
    for database in databases:
        if fault := _fault(database):
            raise DataError(
                f"{database} is damaged ({fault}) and was left untouched. "
                "Restore the folder from a backup, or choose another with --data-dir."
            )


def _fault(database: Path) -> str | None:
    # SQLite would take a missing or empty file for a new database, and skip an unreadable log.
    if not database.exists() or not database.stat().st_size:
        return "it is missing or empty"
    if (wal := database.with_name(f"{database.name}-wal")).exists():
        with wal.open("rb") as file:
            if file.read(4) not in _WAL_HEADERS:
                return f"{wal.name} is not its write-ahead log"
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as db:
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if verdict == "ok" else " ".join(verdict.split())


def connect_threads() -> aiosqlite.Connection:
    """The checkpointer recognises only the standard library's errors, so it gets that driver."""
    return aiosqlite.Connection(lambda: _configure(sqlite3.connect(path(THREADS))), 64)


def connect_store() -> aiosqlite.Connection:
    """The store begins and commits its own transactions."""
    return aiosqlite.Connection(
        lambda: _configure(driver.connect(path(STORE), isolation_level=None)), 64
    )


def _configure(db: sqlite3.Connection) -> sqlite3.Connection:
    db.executescript(_PRAGMAS)
    return db


async def run(db: aiosqlite.Connection, work: Callable[[sqlite3.Connection], T]) -> T:
    """Do some work on the connection's thread, in one trip. aiosqlite makes one for each call."""
    result: T = await db._execute(work, db._conn)  # type: ignore[no-untyped-call]
    return result


async def commit(db: aiosqlite.Connection, statements: Sequence[Statement]) -> None:
    """Run all of these or none."""

    def transaction(db: sqlite3.Connection) -> None:
        with db:
            for sql, values in statements:
                db.executemany(sql, values)

    if statements := [(sql, values) for sql, values in statements if values]:
        await run(db, transaction)


async def shrink(db: aiosqlite.Connection) -> None:
    """Give the system back the pages that deletions freed."""
    query = """SELECT freelist_count * page_size, auto_vacuum
    FROM pragma_freelist_count, pragma_page_size, pragma_auto_vacuum"""
    [(free, incremental)] = await db.execute_fetchall(query)
    if free > _SLACK and incremental:
        await db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")
    elif free > _SLACK:  # A file without incremental vacuuming has to be rewritten, once.
        await db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        await scrub(db)


async def scrub(db: aiosqlite.Connection) -> None:
    """Rewrite a database, so that no slack in a page and no log frame holds deleted text."""
    await db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")


async def empty_log(db: aiosqlite.Connection) -> None:
    """Move the write-ahead log into the database, which frees its space and drops its old text."""
    await db.executescript("PRAGMA wal_checkpoint(TRUNCATE);")
