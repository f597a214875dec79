"""A line's head names its latest checkpoint, and moves only by a conditional write."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field, replace
from uuid import uuid4

import structlog
from obstore.exceptions import AlreadyExistsError, PreconditionError
from obstore.store import ObjectStore

from store_config.bucket.envelope import seal, unseal
from store_config.bucket.errors import BucketError, ConflictError
from store_config.bucket.objects import Line, Objects

_ATTEMPTS = 8
_FIRST_PAUSE = 0.02  # seconds; it doubles, so all the pauses come to about 5 s at most
_RECENT = 32

_log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Head:
    """What a line's head object holds."""

    thread_id: str
    namespace: str
    version: int = 0
    checkpoint: str | None = None
    run_id: str | None = None
    # A write can land and its reply be lost. Its writer then finds its checkpoint here.
    recent: list[str] = field(default_factory=list)

    def at(self, checkpoint: str, run_id: str | None = None) -> "Head":
        """This head, moved to another checkpoint."""
        recent = [checkpoint, *self.recent][:_RECENT]
        return replace(self, checkpoint=checkpoint, run_id=run_id, recent=recent)


async def read_head(objects: Objects, line: Line) -> tuple[Head, str | None]:
    """Return a line's head and its ETag. A new line has version 0 and no ETag."""
    key = line.key("head")
    try:
        reply = await objects.store.get_async(key)
    except FileNotFoundError:
        return Head(line.thread_id, line.namespace), None
    etag = reply.meta["e_tag"]
    return Head(**unseal(key, bytes(await reply.bytes_async()), objects.serde)), etag


async def move_head(
    objects: Objects, line: Line, change: Callable[[Head], Awaitable[Head]]
) -> None:
    """Read, raise the version, and write if nobody else has; otherwise pause and start again.

    `change` sees each fresh head, and raises if the move no longer makes sense.
    """
    for attempt in range(_ATTEMPTS):
        head, etag = await read_head(objects, line)
        moved = await change(head)
        if moved == head:
            return
        data = seal(asdict(replace(moved, version=head.version + 1)), objects.serde)
        if await _swap(objects.store, line.key("head"), data, etag):
            return
        _log.warning(
            "bucket_head_conflict", thread_id=line.thread_id, version=head.version, attempt=attempt
        )
        await asyncio.sleep(random.uniform(0, _FIRST_PAUSE * 2**attempt))
    raise ConflictError(f"Thread {line.thread_id} changed during each of {_ATTEMPTS} attempts.")


async def require_conditional_writes(store: ObjectStore) -> None:
    """Refuse a bucket that ignores If-Match or If-None-Match: it would lose turns in silence."""
    key = f"probes/{uuid4()}"
    etag = (await store.put_async(key, b"first"))["e_tag"]
    try:
        sound = (
            not await _swap(store, key, b"created twice", None)
            and await _swap(store, key, b"second", etag)
            and not await _swap(store, key, b"stale", etag)
        )
    finally:
        await store.delete_async(key)
    if not sound:
        raise BucketError("This bucket ignores conditional writes, so it cannot hold checkpoints.")


async def _swap(store: ObjectStore, key: str, data: bytes, etag: str | None) -> bool:
    try:
        await store.put_async(key, data, mode="create" if etag is None else {"e_tag": etag})
    except (AlreadyExistsError, PreconditionError):
        return False
    return True
