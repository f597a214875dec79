"""The `report` graph. It reads across a tenant's users, which the REST store lets nobody do.

Loading it also starts the counting of tokens.
"""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from langgraph.channels import EphemeralValue
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from hafiz.admin import questions
from hafiz.admin.records import Feedback, Unanswered
from hafiz.admin.usage import COUNTS
from hafiz_memory.errors import refuse
from hafiz_memory.migrations import MEMORY
from hafiz_memory.scope import Scope
from hafiz_memory.store import read_all, read_private
from store_config.identity import ADMIN
from store_config.namespaces import USERS, answered_namespace, unlabel

Row = dict[str, Any]


class Answer(BaseModel):
    question: str = Field(description="As the report lists it.")
    lesson: str = Field(description="The id of the team's lesson that answers it.")


class Period(BaseModel):
    days: int = Field(default=30, ge=1, le=3660, description="How many days, today included (UTC).")
    answered: Answer | None = Field(default=None, description="Takes a question off the list.")


class Report(TypedDict):
    """Each list is newest first."""

    since: str
    unanswered: list[Row]
    feedback: list[Row]
    usage: list[Row]
    purposes: list[Row]
    """The same calls, by what they were for. The most tokens come first."""


class State(Report, total=False):
    days: int
    answered: Annotated[Answer | None, EphemeralValue]


async def report(state: Period, runtime: Runtime[Any]) -> Report:
    user, store = runtime.server_info.user if runtime.server_info else None, runtime.store
    if store is None or user is None or ADMIN not in getattr(user, "permissions", ()):
        refuse("not_admin", "The report needs a token with the admin scope.")
    tenant = Scope.of(user.identity)
    if state.answered:
        await _note_answer(store, tenant, state.answered)
    since = (datetime.now(UTC).date() - timedelta(days=state.days - 1)).isoformat()
    counted = await _counted(store, tenant, since)
    return {
        "since": since,
        "unanswered": await _unanswered(store, tenant, since),
        "feedback": await _written(store, tenant, Feedback, since, kind="feedback"),
        "usage": _by_day(counted),
        "purposes": _by_purpose(counted),
    }


async def _unanswered(store: BaseStore, tenant: Scope, since: str) -> list[Row]:
    """A question is left out for as long as the team's answer to it is in force."""
    taught = tenant.team("memory")  # A record's `when` is the question that it answers.
    team = [item.value for item in await read_all(store, taught) if item.namespace == taught]
    answers = questions.in_force(team)
    ids = {each.get("id") for each in answers}
    answered = {questions.key_of(each["when"]) for each in answers if each.get("when")}
    for item in await read_private(store, tenant, "answered"):
        if item.value["lesson"] in ids:
            answered.add(item.key)
    rows = await _written(store, tenant, Unanswered, since, unanswered=True)
    return questions.once_each(r for r in rows if questions.key_of(r["question"]) not in answered)


async def _note_answer(store: BaseStore, tenant: Scope, answer: Answer) -> None:
    """The note is a hash of the askers' words, so it is kept with them, and erased with them."""
    key = questions.key_of(answer.question)
    rows = await _written(store, tenant, Unanswered, "", unanswered=True)
    for user in {row["user"] for row in rows if questions.key_of(row["question"]) == key}:
        note = {"version": 1, "kind": "answered", "user": user, "lesson": answer.lesson}
        await store.aput(answered_namespace(tenant.for_user(user).identity), key, note, index=False)


async def _written(
    store: BaseStore, tenant: Scope, shape: type[BaseModel], since: str, **equal: Any
) -> list[Row]:
    """Records from users' own namespaces. They can put anything there, so each is checked."""
    rows, root = [], tenant.shared(USERS)
    for item in await read_all(store, root, **equal):
        try:
            row = shape.model_validate(MEMORY.upgrade(item.value)).model_dump(mode="json")
        except (ValueError, OverflowError):  # The second is a time before the year 1.
            continue
        if row["at"] >= since:
            rows.append({"user": unlabel(item.namespace[len(root)]), **row})
    return sorted(rows, key=lambda row: row["at"], reverse=True)


async def _counted(store: BaseStore, tenant: Scope, since: str) -> list[Row]:
    """Earlier releases did not record a call's purpose."""
    items = await read_private(store, tenant, "usage")
    rows = ({"purpose": "unknown", "user": unlabel(i.namespace[-2]), **i.value} for i in items)
    return [row for row in rows if row["day"] >= since]


def _by_day(counted: list[Row]) -> list[Row]:
    rows = _totals(counted, "day", "user")
    return sorted(rows, key=lambda row: (row["day"], row["total_tokens"]), reverse=True)


def _by_purpose(counted: list[Row]) -> list[Row]:
    return sorted(_totals(counted, "purpose"), key=lambda row: row["total_tokens"], reverse=True)


def _totals(counted: list[Row], *by: str) -> list[Row]:
    totals: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for row in counted:
        totals[tuple(row[name] for name in by)].update({name: row.get(name, 0) for name in COUNTS})
    return [
        {
            **dict(zip(by, key, strict=True)),
            **n,
            "total_tokens": n["input_tokens"] + n["output_tokens"],
        }
        for key, n in totals.items()
    ]


graph = (
    StateGraph(State, input_schema=Period, output_schema=Report)
    .add_node(report)
    .add_edge(START, "report")
    .compile(name="report")
)
