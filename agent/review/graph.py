"""The `review` graph, by which staff list and decide what waits for them.

Threads are open to their owner alone, so this graph reads and resumes them through the server's
loopback client. queue.py is the other side, which opens the ticket and waits.
"""

from datetime import UTC
from typing import Annotated, Any

import structlog
from langgraph.channels import EphemeralValue
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import Item
from langgraph_sdk.errors import NotFoundError
from typing_extensions import TypedDict

from agent.access import caller, is_admin, may, refuse, store_of, tenant_of, validated
from agent.context import Context
from agent.review.queue import KINDS, Ticket
from hafiz.decisions import ledger
from hafiz.decisions.forms import decision_in
from hafiz_memory.store import read_all
from store_config import loopback
from store_config.identity import ADMIN, ROLE
from store_config.namespaces import REVIEWS, name_of

log = structlog.get_logger(__name__)


class ReviewInput(TypedDict, total=False):
    """Empty to list. To answer, a review's `ticket` and what `interrupt` would be resumed with."""

    ticket: Annotated[str, EphemeralValue]
    response: Annotated[dict[str, Any], EphemeralValue]
    history: Annotated[bool, EphemeralValue]
    """List past decisions instead."""


class ReviewOutput(TypedDict, total=False):
    reviews: list[dict[str, Any]]
    """What the caller may decide, oldest first."""
    decided: Annotated[list[dict[str, Any]], EphemeralValue]
    """The latest decisions that needed one of the caller's roles, newest first."""
    discarded: Annotated[bool, EphemeralValue]
    """Whether the decision was taken but has no effect. `notice` says why."""
    notice: Annotated[str, EphemeralValue]


class ReviewState(ReviewInput, ReviewOutput):
    pass


async def review(state: ReviewInput, runtime: Runtime[Context]) -> ReviewOutput:
    asked, store = validated(ReviewInput, state), store_of(runtime)
    tenant = tenant_of(runtime)
    queue = tenant.shared(*REVIEWS)
    if asked.get("history"):
        decided = await ledger.past(store, tenant, lambda role: _has_role(role, runtime))
        return {"reviews": [], "decided": decided}
    if "ticket" not in asked:
        items = sorted(await read_all(store, queue), key=lambda item: item.created_at)
        mine = [item for item in items if not _why_not_theirs(Ticket.of(item.value), runtime)]
        return {"reviews": [each for item in mine if (each := await _waiting(item, runtime))]}

    item = await store.aget(queue, asked["ticket"])
    if item and (why_not := _why_not_theirs(Ticket.of(item.value), runtime)):
        refuse("not_reviewer", why_not)
    if not item or not (pending := await _waiting(item, runtime)):
        refuse("no_review", "This review is no longer open.")
    ticket, decision = Ticket.of(item.value), decision_in(asked.get("response"))
    check = KINDS[ticket.kind].check
    notice = await check(runtime, ticket, decision) if check else ""
    about = {"user": ticket.user, "thread": ticket.thread, "role": ticket.role} | ticket.details
    entry = ledger.Entry.model_validate(about | {"by": caller(runtime), "decision": decision})
    entry, is_ours = await ledger.decide(store, item.key, entry)
    # If someone else decided first, their run may have stopped before this point. So the asker's
    # run is resumed either way, with the decision that was recorded.
    ticket.response = {"decisions": [entry.decision.model_dump()]}
    await store.aput(queue, item.key, ticket.record, index=False)
    # The resumed run is only queued. Waiting for it would deadlock a server with one worker.
    resuming = loopback.client().runs.create(
        ticket.thread,
        ticket.graph,
        command={"resume": {pending["interrupt"]: ticket.response}},
        context=pending["context"] | {"user_id": ticket.user},
    )
    await loopback.as_server(resuming)
    if not is_ours:
        refuse("decided", ledger.too_late(entry))
    log.info("reviewed", ticket=item.key, decision=decision.type, by=caller(runtime))
    return {"reviews": [], "discarded": True, "notice": notice} if notice else {"reviews": []}


def _has_role(role: str, runtime: Runtime[Context]) -> bool:
    return is_admin(runtime) or may(runtime, ROLE + role)


def _why_not_theirs(ticket: Ticket, runtime: Runtime[Context]) -> str:
    """Why the caller may not decide this. Empty if they may."""
    if not _has_role(ticket.role, runtime):
        or_role = "" if ticket.role == ADMIN else f" or the role {ticket.role}"
        return f"Deciding this needs a token with the admin scope{or_role}."
    if ticket.user == caller(runtime):
        return "Another admin or member of staff must decide what you asked for yourself."
    return ""


async def _waiting(item: Item, runtime: Runtime[Context]) -> dict[str, Any] | None:
    """The review behind a ticket. A ticket is dropped once its thread has moved on or is gone."""
    ticket, threads = Ticket.of(item.value), loopback.client().threads
    try:
        is_busy = (await loopback.as_server(threads.get(ticket.thread)))["status"] == "busy"
        tasks = (await loopback.as_server(threads.get_state(ticket.thread)))["tasks"]
    except NotFoundError:
        is_busy, tasks = False, []
    if ticket.kind not in KINDS or (is_busy and ticket.response):
        return None
    for pause in (each for task in tasks if task["result"] is None for each in task["interrupts"]):
        is_ours = isinstance(pause["value"], dict) and pause["value"].get("ticket") == item.key
        if is_ours and (request := await KINDS[ticket.kind].request(runtime, ticket)):
            opened = (
                item.created_at if item.created_at.tzinfo else item.created_at.replace(tzinfo=UTC)
            )
            return request | {
                "ticket": item.key,
                "kind": ticket.kind,
                "role": ticket.role,
                "user": name_of(ticket.user),
                "thread": ticket.thread,
                "since": opened.astimezone(UTC).isoformat(),
                "interrupt": pause["id"],
                "context": pause["value"].get("context", {}),
            }
    if not is_busy:
        await store_of(runtime).adelete(item.namespace, item.key)
    return None


graph = (
    StateGraph(ReviewState, Context, input_schema=ReviewInput, output_schema=ReviewOutput)
    .add_node(review)
    .add_edge(START, "review")
    .compile(name="review")
)
