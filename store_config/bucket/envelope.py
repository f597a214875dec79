"""The format of every object: one line of JSON that describes the serialised record after it."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import structlog
from langgraph.checkpoint.serde.base import SerializerProtocol

from store_config.bucket.errors import BucketError

Record = dict[str, Any]

# Append only. MIGRATIONS[0] takes an object's key and its format 1 record to format 2, and so on.
MIGRATIONS: list[Callable[[str, Record], Record]] = []

_log = structlog.get_logger(__name__)


def seal(record: Record, serde: SerializerProtocol) -> bytes:
    """Wrap a record in the current format."""
    encoding, body = serde.dumps_typed(record)
    header = {"format": _current(), "encoding": encoding, "sha256": _digest(body)}
    return json.dumps(header).encode() + b"\n" + body


def unseal(key: str, data: bytes, serde: SerializerProtocol) -> Record:
    """Unwrap a record and bring it up to date. The stored object is left as it is."""
    line, _, body = data.partition(b"\n")
    try:
        header = json.loads(line)
        written = header["format"]
        if written > _current():
            raise BucketError(
                f"{key} has format {written}, and this release reads up to {_current()}: upgrade."
            )
        if written < 1 or header["sha256"] != _digest(body):
            raise ValueError("the header does not match the content")
        record: Record = serde.loads_typed((header["encoding"], body))
    except (ValueError, KeyError, TypeError, NotImplementedError) as error:
        raise BucketError(f"{key} is corrupt: restore it from a backup.") from error
    for target, migrate in enumerate(MIGRATIONS[written - 1 :], start=written + 1):
        record = migrate(key, record)
        _log.info("bucket_object_migrated", key=key, format=target)
    return record


def _current() -> int:
    return len(MIGRATIONS) + 1


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()
