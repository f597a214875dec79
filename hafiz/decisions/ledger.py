"""The record of what staff decided and of what came of it.

It is kept outside the thread, whose owner can edit or replay any part. A decision and an outcome
are stored under their ticket's key, in the asker's private namespace, so erasing the asker
deletes them.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

from langgraph.store.base import BaseStore, Item, PutOp
from pydantic import BaseModel, Field

from hafiz.decisions.forms import Decision
from hafiz.decisions.once import put_once
from hafiz_memory.scope import Scope
from hafiz_memory.store import read_all, read_private
from store_config.namespaces import (
    decisions_namespace,
    name_of,
    outcomes_namespace,
    receipts_namespace,
)

Row = dict[str, Any]

_PAST = 100
_EARLIER = 5
_ENDINGS = {
    None: "not carried out so far",
    "unknown": "begun, with no known result",
    "done": "carried out",
    "failed": "tried, and failed",
    "invalid": "refused by the tool, and asked again",
}


class _Record(BaseModel):
    version: Literal[1] = 1
    user: str = ""
    """Who asked."""
    thread: str = ""
    name: str = ""
    """The tool's name. It is empty for a reviewed answer, whose question and draft are not kept."""
    args: dict[str, Any] = {}
    at: str = Field(default_factory=lambda: datetime.now(UTC).isoformat())


class Entry(_Record):
    """A decision. It is written once."""

    kind: Literal["decision"] = "decision"
    role: str
    by: str | None
    """None without authentication, and once that member of staff has been erased."""
    decision: Decision


class Outcome(_Record):
    """What became of an approved call. Release 0.2.0 wrote no field but the version."""

    state: Literal["unknown", "done", "failed", "invalid"] = "unknown"
    """It is `unknown` from just before the call until its end, and for good after a crash."""
    result: str = ""
    decision: str = "approve"
    question: str | None = None
    """The id of the message that led to it."""
    call: str = ""
    """The id of the model's message, a slash, and the call's own id."""


async def decide(store: BaseStore, key: str, entry: Entry) -> tuple[Entry, bool]:
    """Record a decision, unless there is one. Returns the stored one, and whether it is ours."""
    stands, is_ours = await put_once(
        store, decisions_namespace(entry.user), key, entry.model_dump()
    )
    return Entry.model_validate(stands), is_ours


async def decision(store: BaseStore, user: str, key: str) -> Entry | None:
    item = await store.aget(decisions_namespace(user), key)
    return Entry.model_validate(item.value) if item else None


async def begin(store: BaseStore, key: str, call: Outcome) -> Outcome | None:
    """Note that a call is about to be made. If it was made before, returns how that ended."""
    stands, is_first = await put_once(store, outcomes_namespace(call.user), key, call.model_dump())
    if not is_first:
        return Outcome.model_validate(stands)
    await note(store, key, call)
    return None


async def note(store: BaseStore, key: str, call: Outcome) -> None:
    """Store an outcome, and the asker's own copy of it, which the page shows them."""
    ops = [PutOp(outcomes_namespace(call.user), key, call.model_dump(), index=False)]
    if call.state != "invalid":
        receipt = call.model_dump(exclude={"result"})
        ops.append(PutOp(receipts_namespace(call.user), key, receipt, index=False))
    await store.abatch(ops)


async def past(store: BaseStore, tenant: Scope, has_role: Callable[[str], bool]) -> list[Row]:
    """The latest decisions that needed a role that the caller has, newest first."""
    items = _newest_first(await read_private(store, tenant, "decisions", kind="decision"))
    items = [each for each in items if has_role(each.value["role"])]
    return [await _row(store, each) for each in items[:_PAST]]


async def earlier_calls(store: BaseStore, user: str, name: str, args: Row) -> list[Row]:
    """The user's approved calls of this tool. Those that share an argument are first, as `alike`.

    Whether two calls are for the same thing is for staff to judge, so the others are shown too.
    """
    rows = []
    items = await read_all(store, decisions_namespace(user), kind="decision", name=name)
    for item in _newest_first(items):
        row = await _row(store, item)
        if row["decision"] != "reject" and row["outcome"] != "invalid":
            shared = sum(_is_same(value, row["args"].get(key)) for key, value in args.items())
            rows.append((shared, row | {"alike": shared > 0 or not args}))
    return [row for _, row in sorted(rows, key=lambda each: -each[0])[:_EARLIER]]


def too_late(entry: Entry) -> str:
    """What someone is told whose decision came second."""
    first = f"{name_of(entry.by or 'someone')} chose to {entry.decision.type} it first"
    return f"This review is no longer open: {first}, so your decision was not used."


def warning(earlier: Row) -> str:
    """One of `earlier_calls` in a line, for clients that show only a request's description."""
    call = f"{earlier['name']} {json.dumps(earlier['args'], ensure_ascii=False)}"
    return f"Already approved for this user on {earlier['at'][:10]}: {call}, {ending(earlier)}."


def ending(row: Row) -> str:
    return _ENDINGS[row["outcome"]]


async def erase_decider(store: BaseStore, staff: str) -> int:
    """Remove a member of staff's name from their decisions. The askers keep those records."""
    items = await read_private(store, Scope.of(staff), "decisions", kind="decision", by=staff)
    for item in items:
        await store.aput(item.namespace, item.key, item.value | {"by": None}, index=False)
    return len(items)


def _is_same(one: object, other: object) -> bool:
    """Whether two arguments are equal. Booleans and None are too common to count."""
    return one == other and one is not None and not isinstance(one, bool)


async def _row(store: BaseStore, item: Item) -> Row:
    """A decision as staff see it. `outcome` is None if no call was made, or none is yet."""
    entry = Entry.model_validate(item.value)
    made = await store.aget(outcomes_namespace(entry.user), item.key)
    return entry.model_dump(include={"thread", "name", "at"}) | {
        "user": name_of(entry.user),
        "by": entry.by and name_of(entry.by),
        "ticket": item.key,
        "kind": "tool" if entry.name else "answer",
        "args": entry.decision.args(entry.args) if entry.name else {},
        "decision": entry.decision.type,
        "reason": entry.decision.reason,
        "outcome": made and Outcome.model_validate(made.value).state,
    }


def _newest_first(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda each: each.value["at"], reverse=True)
