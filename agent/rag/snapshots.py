"""A collection's index, saved in the store in small parts. It is a cache, and safe to delete."""

import asyncio
import inspect
import uuid
from base64 import b64decode, b64encode
from typing import NamedTuple

import ormsgpack
from langgraph.store.base import BaseStore, Item

from agent.migrations import Format
from agent.rag import keywords
from agent.rag.evidence import with_name
from agent.rag.index import Stamps
from agent.records import RECORD, key_of
from hafiz_memory import text
from hafiz_memory.formats import Json, stamped
from hafiz_memory.scope import Namespace
from hafiz_memory.store import put, read_items
from store_config.embeddings import embedder_name

_PART = 700_000  # bytes
_CODE = key_of(inspect.getsource(text), inspect.getsource(keywords), inspect.getsource(with_name))


class Snapshot(NamedTuple):
    records: dict[str, Json]
    stamps: Stamps | None
    keywords: keywords.KeywordIndex


async def save(
    store: BaseStore, at: Namespace, data_format: Format, state: Snapshot | None
) -> None:
    """Replace the snapshot, or with None delete it."""
    data = await asyncio.to_thread(_pack, state) if state else b""
    starts = range(0, len(data), _PART)
    about = {"made_by": _maker(data_format), "id": uuid.uuid4().hex, "parts": len(starts)}
    before = await _part(store, at, 0)
    for number in reversed(range(len(starts), before.value["parts"] if before else 0)):
        await store.abatch([put(at, str(number), None)])
    for number, start in enumerate(starts):
        part = about | {"data": b64encode(data[start : start + _PART]).decode()}
        await store.abatch([put(at, str(number), stamped(part, RECORD))])


async def load(store: BaseStore, at: Namespace, data_format: Format) -> Snapshot | None:
    """The snapshot, or None if it is outdated or a writer has not finished it."""
    first = await _part(store, at, 0)
    if not first or first.value["made_by"] != _maker(data_format):
        return None
    data = bytearray()
    for number in range(first.value["parts"]):
        part = await _part(store, at, number)
        if not part or part.value["id"] != first.value["id"]:
            return None
        data += b64decode(part.value["data"])
    return await asyncio.to_thread(_unpack, data)


async def _part(store: BaseStore, at: Namespace, number: int) -> Item | None:
    return (await read_items(store, at, [str(number)]))[str(number)]


def _maker(data_format: Format) -> str:
    """A snapshot is of use only to the code and embedder that would have built the same one."""
    return key_of(_CODE, data_format.version, embedder_name())


def _pack(state: Snapshot) -> bytes:
    return ormsgpack.packb([state.records, state.stamps, state.keywords.dump()])


def _unpack(data: bytearray) -> Snapshot:
    records, stamps, index = ormsgpack.unpackb(data)
    return Snapshot(records, stamps, keywords.KeywordIndex.load(index))
