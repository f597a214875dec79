"""Where records live in the bucket, and how they are read and written.

threads/<thread>/<namespace>/head                       the only object that ever changes
threads/<thread>/<namespace>/checkpoints/<id>
threads/<thread>/<namespace>/writes/<id>/<time>.<writer>
threads/<thread>/runs/<run>, runs/<run>/<thread>        empty; they find a run to roll back
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from cachetools import LRUCache
from langgraph.checkpoint.serde.base import SerializerProtocol
from obstore.store import ObjectStore

from store_config.bucket.envelope import Record, seal, unseal
from store_config.bucket.errors import BucketError

_CACHE_BYTES = 64 * 2**20


def segment(name: object) -> str:
    """Name one level of a key. A UUID stays legible; anything unusual becomes its hash."""
    text = str(name)
    if re.fullmatch(r"[A-Za-z0-9-]{1,64}", text):
        return text
    return "_" + hashlib.sha256(text.encode()).hexdigest()[:32]


def thread_key(thread_id: str) -> str:
    """The prefix of everything that a thread holds."""
    return f"threads/{segment(thread_id)}"


@dataclass(frozen=True)
class Line:
    """One line of checkpoints: a thread's own, or that of a subgraph within it."""

    thread_id: str
    namespace: str

    def key(self, *parts: str) -> str:
        """The key, or the prefix, of something in this line."""
        return "/".join([thread_key(self.thread_id), "_" + segment(self.namespace), *parts])


@dataclass(frozen=True)
class Objects:
    """Records in a bucket. Those that never change can be read from memory."""

    store: ObjectStore
    serde: SerializerProtocol
    _cache: LRUCache[str, bytes] = field(default_factory=lambda: LRUCache(_CACHE_BYTES, len))

    async def put(self, key: str, record: Record) -> None:
        """Write a record under a key that nobody else uses."""
        data = seal(record, self.serde)
        await self.store.put_async(key, data)
        self._remember(key, data)

    async def get(self, key: str) -> Record | None:
        """Read a record from the bucket itself, if it is there."""
        try:
            data = bytes(await (await self.store.get_async(key)).bytes_async())
        except FileNotFoundError:
            return None
        record = unseal(key, data, self.serde)
        self._remember(key, data)
        return record

    async def require(self, key: str) -> Record:
        """Read a record that another one names, so that its absence means damage."""
        if (data := self._cache.get(key)) is not None:
            return unseal(key, data, self.serde)
        if (record := await self.get(key)) is None:
            raise BucketError(f"{key} is missing: it was deleted, pruned or lost.")
        return record

    async def keys(self, prefix: str) -> list[str]:
        """Every key below a prefix, in order."""
        return sorted(meta["path"] for meta in await self.store.list(prefix).collect_async())

    async def names(self, prefix: str) -> list[str]:
        """Every key below a prefix, in order and without the prefix."""
        return [key.removeprefix(f"{prefix}/") for key in await self.keys(prefix)]

    async def delete(self, keys: Sequence[str]) -> None:
        """Delete objects, and this process's copies of them."""
        for key in keys:
            self._cache.pop(key, None)
        await self.store.delete_async(keys)

    def _remember(self, key: str, data: bytes) -> None:
        if len(data) <= _CACHE_BYTES:
            self._cache[key] = data
