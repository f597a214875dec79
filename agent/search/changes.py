"""How a process learns what others changed in a namespace, as the store has no change feed.

Each writer keeps a stamp under a key of its own, and renews it in the same batch as its changes.
A stamp counts the records that its writer has changed, and names the latest. No two writers share
a key, so none is lost.
"""

import uuid
from collections.abc import Sequence

from langgraph.store.base import BaseStore, PutOp

from agent.records import RECORD, Namespace, Record, put, read_all, stamped

Stamps = dict[str, Record]
"""By writer."""

_MAX_STAMPS = 16
_MAX_KEYS = 256


class Changes:
    def __init__(self, store: BaseStore, namespace: Namespace) -> None:
        self.known: Stamps | None = None
        """The stamps that this process has caught up with."""
        self._store, self._at = store, (*namespace[:-1], f"{namespace[-1]}~stamps")
        self._writer = uuid.uuid4().hex
        self._mine: Record = {"count": 0, "keys": []}

    async def read(self) -> Stamps:
        stamps = {item.key: item.value for item in await read_all(self._store, self._at)}
        if self._mine["count"] and self._writer not in stamps:
            # Our stamp was deleted. If we wrote it back as it was, nobody would learn of that.
            self._lose_track()
        return stamps

    def missed(self, stamps: Stamps) -> set[str] | None:
        """The keys that changed since the known stamps, or None if there is no telling."""
        if self.known is None or self.known.keys() - stamps.keys():
            return None
        keys: set[str] = set()
        for writer, stamp in stamps.items():
            if stamp != (seen := self.known.get(writer, {})):
                behind = stamp.get("count", -1) - seen.get("count", 0)  # 0.1.0 did not count.
                if not 0 <= behind <= len(stamp.get("keys", ())):
                    return None
                keys.update(stamp["keys"][:behind])
        return keys

    async def write(self, operations: Sequence[PutOp], keys: Sequence[str]) -> Stamps | None:
        """Make changes to these keys. Returns what is known once the caller has applied them."""
        known, before = self.known or {}, self._mine
        # Every restart adds a writer. When there are too many stamps, delete all but our own.
        past = known.keys() - {self._writer} if len(known) > _MAX_STAMPS else set()
        latest = [*keys, *before["keys"]][:_MAX_KEYS]
        mine = {"stamp": uuid.uuid4().hex, "count": before["count"] + len(keys), "keys": latest}
        self._mine = stamped(mine, RECORD)
        if past:  # A reader that is behind can no longer learn what those writers changed.
            self._lose_track()
        stamps = [put(self._at, writer, None) for writer in past]
        await self._store.abatch([*operations, put(self._at, self._writer, self._mine), *stamps])
        # If an earlier write of ours was cancelled halfway, the index lacks it. Leave our stamp
        # unknown, so that the next refresh reads those records.
        if self.known is None or known.get(self._writer, {}).get("count", 0) != before["count"]:
            return self.known
        return known | {self._writer: self._mine}

    def forget(self) -> None:
        """For when records may have changed without a stamp."""
        self.known = None
        self._lose_track()

    def _lose_track(self) -> None:
        """Count a change that has no key, so that every reader has to read everything again."""
        self._mine = self._mine | {"count": self._mine["count"] + 1, "keys": []}
