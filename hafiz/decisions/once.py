"""Writing a record once, when several processes may try at the same moment.

The store has no compare-and-swap. So each writer puts a claim under a key of its own, and reads
the others'. This is Paxos on shared storage: it needs no lock and no clock, so a writer that is
killed at any point holds nobody up.
"""

import asyncio
import random
import uuid
from typing import Any

from langgraph.store.base import BaseStore, PutOp

Record = dict[str, Any]

_MOST_CLAIMS = 1_000
_BACK_OFF_SECONDS = 0.05


async def put_once(
    store: BaseStore, namespace: tuple[str, ...], key: str, record: Record
) -> tuple[Record, bool]:
    """Store `record` unless the key has one. Returns the stored one, and whether it is ours."""
    if item := await store.aget(namespace, key):
        return item.value, False
    me, claims = uuid.uuid4().hex, (*namespace[:-1], "claims", namespace[-1], key)
    chosen = await _agree(store, claims, me, record | {"writer": me})
    # Claims are deleted once the record is stored. A choice made after that counts for nothing.
    if item := await store.aget(namespace, key):
        chosen = item.value
    else:
        await store.aput(namespace, key, chosen, index=False)
    used = await store.asearch(claims, limit=_MOST_CLAIMS)
    await store.abatch([PutOp(claims, each.key, None) for each in used])
    return chosen, chosen.get("writer") == me


async def _agree(store: BaseStore, claims: tuple[str, ...], me: str, record: Record) -> Record:
    """Agree with the other writers on one record. A writer with a lower ballot tries again."""
    mine: Record = {"user": record["user"], "ballot": [1, me], "accepted": None}

    async def announce() -> list[Record] | None:
        """Store our claim, and read them all. None if another has a higher ballot."""
        await store.aput(claims, me, dict(mine), index=False)
        found = [mine, *(each.value for each in await store.asearch(claims, limit=_MOST_CLAIMS))]
        highest = max(each["ballot"] for each in found)
        if highest == mine["ballot"]:
            return found
        mine["ballot"] = [highest[0] + 1, me]
        return None

    while True:
        if found := await announce():
            # A record that another writer accepted may have won already, so it replaces ours.
            accepted = [each["accepted"] for each in found if each["accepted"]]
            if accepted:
                record = max(accepted, key=lambda each: each["ballot"])["record"]
            mine["accepted"] = {"ballot": mine["ballot"], "record": record}
            if await announce():
                return record
        await asyncio.sleep(random.uniform(0, _BACK_OFF_SECONDS * mine["ballot"][0]))
