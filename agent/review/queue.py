"""Waiting for a decision that the asker cannot make themselves.

A thread's owner controls its state and what it is resumed with. So the paused run opens a ticket
in the store, out of their reach, and reads the decision from the ledger. Only the `review` graph
writes one.
"""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from agent.access import AnyRuntime, store_of, thread_of
from agent.records import RECORD
from hafiz.decisions import ledger
from hafiz.decisions.forms import Decision, decision_in, pause
from hafiz_memory.formats import Json, stamped
from store_config.identity import ADMIN
from store_config.namespaces import REVIEWS, shared_namespace


@dataclass
class Ticket:
    """One request that waits for staff. The defaults fill in the tickets of release 0.1.0."""

    thread: str
    graph: str
    user: str
    kind: str = "answer"
    role: str = ADMIN
    """Who may decide, beside the admins."""
    details: dict[str, Any] = field(default_factory=dict)
    response: dict[str, Any] | None = None
    """The decision, stored just before the asker's run is resumed."""

    @classmethod
    def of(cls, record: Json) -> "Ticket":
        return cls(**{k: v for k, v in RECORD.upgrade(record).items() if k != "version"})

    @property
    def record(self) -> Json:
        return stamped(asdict(self), RECORD)


class Kind(NamedTuple):
    """How the `review` graph shows and checks one kind of ticket."""

    request: Callable[[AnyRuntime, Ticket], Awaitable[dict[str, Any] | None]]
    """What the reviewer is shown. None if there is nothing left to decide."""
    check: Callable[[AnyRuntime, Ticket, Decision], Awaitable[str]] | None = None
    """Raises `ValueError` if a decision is not valid. Returns why it will have no effect, if so."""


KINDS: dict[str, Kind] = {}
"""Each feature that opens tickets adds its kind when it is imported."""


async def staff_decision(
    runtime: AnyRuntime, key: str, shown: dict[str, Any], *, user: str, **ticket: Any
) -> Decision:
    """Pause until the ticket has a decision, however often the asker resumes meanwhile.

    `key` must derive from all that is being decided on. `shown` is the asker's interrupt.
    """
    store, server, queue = store_of(runtime), runtime.server_info, shared_namespace(user, *REVIEWS)
    while True:
        if entry := await ledger.decision(store, user, key):
            return entry.decision
        if not (item := await store.aget(queue, key)):
            opened = Ticket(
                str(thread_of(runtime)), str(server and server.graph_id), user, **ticket
            )
            await store.aput(queue, key, opened.record, index=False)
        elif response := Ticket.of(item.value).response:
            return decision_in(response)
        pause(shown | {"ticket": key})
