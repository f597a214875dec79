"""`user` is on the in-memory store. `anyone` makes users on each store, blocking and async.

The PostgreSQL cases run when MEMORY_TEST_POSTGRES has the URL of a database with pgvector.
"""

import asyncio
import os
import sqlite3
import threading
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import pytest
from langgraph.store.base import SearchOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore

from memory_kit import INDEX, User

POSTGRES = os.environ.get("MEMORY_TEST_POSTGRES")


class LooseStore(InMemoryStore):
    """Matches a prefix as text, as the SQL stores did before 3.1.1: `users.1` finds `users.12`."""

    def _filter_items(self, op: SearchOp):
        prefix, exact = ".".join(op.namespace_prefix), super()._filter_items
        spaces = [each for each in list(self._data) if ".".join(each).startswith(prefix)]
        found = (row for each in spaces for row in exact(op._replace(namespace_prefix=each)))
        return list({(item.namespace, item.key): (item, v) for item, v in found}.values())

    def _handle_list_namespaces(self, op):
        prefix = ".".join(op.match_conditions[0].path) if op.match_conditions else ""
        found = (each for each in list(self._data) if ".".join(each).startswith(prefix))
        return sorted({each[: op.max_depth] for each in found})[op.offset :][: op.limit]


@pytest.fixture(scope="session")
def wait():
    """Runs a coroutine on an event loop of another thread, and returns its result."""
    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
    yield lambda work: asyncio.run_coroutine_threadsafe(work, loop).result(60)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def opened(name, stack, wait):
    if name in ("memory", "loose"):
        return (LooseStore if name == "loose" else InMemoryStore)(index=INDEX)
    if name.endswith("sqlite"):
        shape, address = AsyncSqliteStore if "async" in name else SqliteStore, ":memory:"
        if not hasattr(sqlite3.Connection, "enable_load_extension"):  # which vectors need
            stack.enter_context(patch("sqlite3.connect", pytest.importorskip("pysqlite3").connect))
    else:
        from langgraph.store.postgres import AsyncPostgresStore, PostgresStore

        shape, address = AsyncPostgresStore if "async" in name else PostgresStore, POSTGRES
    connection = shape.from_conn_string(address, index=dict(INDEX))
    if "async" in name:
        store = wait(connection.__aenter__())
        stack.callback(lambda: wait(connection.__aexit__(None, None, None)))
        wait(store.setup())
    else:
        (store := stack.enter_context(connection)).setup()
    return store


CASES = ["memory-blocking", "memory-async", "loose-async", "sqlite-blocking", "async_sqlite-async"]
if POSTGRES:
    CASES += ["postgres-blocking", "async_postgres-async"]
    # A store of one style, and a caller of the other.
    CASES += ["postgres-async", "async_postgres-blocking", "sqlite-async", "async_sqlite-blocking"]


@pytest.fixture(scope="session", params=CASES)
def anyone(request, wait):
    name, style = request.param.split("-")
    with ExitStack() as stack:
        yield partial(User, opened(name, stack, wait), wait if style == "async" else None)


@pytest.fixture
def someone():
    return partial(User, InMemoryStore(index=INDEX))


@pytest.fixture
def user(someone):
    return someone()


@pytest.fixture(params=["blocking", "async"])
def either(request, someone, wait):
    """Makes users who call `invoke`, and then ones who call `ainvoke`."""
    return partial(someone, wait if request.param == "async" else None)
