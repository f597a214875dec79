"""The `tenants` graph, by which whoever runs the deployment lists, exports and erases tenants."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import Item
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from agent.access import may, on_server, refuse, store_of
from agent.erasure import every
from agent.graph import memory
from agent.memory_graphs import ThisServer
from hafiz_memory import EPISODIC, Caller, Scope
from hafiz_memory import store as io
from hafiz_memory.formats import Json
from hafiz_memory.scope import DEFAULT_TENANT, PRIVATE, PROJECTS, TENANTS, USERS, unlabel
from store_config import loopback
from store_config.identity import BLOCKED, OPERATOR, OWNER
from store_config.namespaces import DOCUMENTS, REVIEWS

_USAGE = ("calls", "input_tokens", "output_tokens")


class Request(BaseModel):
    action: Literal["list", "export", "erase"] = "list"
    tenant: str | None = Field(default=None, min_length=1, description="export, erase: which.")
    user: str | None = Field(
        default=None,
        min_length=1,
        description="export: one user's data. Without it, what the tenant shares, and its users.",
    )
    days: int = Field(default=30, ge=1, le=3660, description="list: how many days of usage (UTC).")
    preview: bool = Field(default=False, description="erase: only name the users who would go.")


class Output(TypedDict):
    result: Json


class State(Output, total=False):
    action: str
    tenant: str | None
    user: str | None
    days: int
    preview: bool


async def tenants(state: Request, runtime: Runtime[Any]) -> Output:
    if not may(runtime, OPERATOR):
        refuse("not_operator", "This needs a token with the operator scope.")
    owners = list(map(Scope.of, await loopback.owners())) if on_server(runtime) else []
    stored = map(unlabel, await io.labels_under(store_of(runtime), (TENANTS,)))
    names = sorted({DEFAULT_TENANT, *stored, *(each.tenant for each in owners)})
    if state.action == "list":
        rows = [await _summary(Scope(tenant=name), owners, state.days, runtime) for name in names]
        return {"result": {"tenants": rows}}
    if state.tenant not in names:
        refuse("unknown_tenant", f"Nothing is stored for the tenant {state.tenant!r}.")
    tenant = Scope(tenant=state.tenant)
    if state.action == "export" and state.user:
        return {"result": await _export_user(tenant.for_user(state.user), runtime)}
    users = await _users(tenant, owners, runtime)
    if state.action == "export":
        return {"result": {"users": users, "records": await _shared_records(tenant, runtime)}}
    if state.user:
        refuse("input", "erase takes a whole tenant. For one user, run: hafiz users erase")
    if state.preview:
        return {"result": {"users": users}}
    return {"result": {"erased": await _erase(tenant, users, runtime)}}


async def _users(tenant: Scope, owners: list[Scope], runtime: Runtime[Any]) -> list[str]:
    """Someone may have a thread and nothing in the store, or the other way round."""
    users = {each.user for each in owners if each.tenant == tenant.tenant}
    for root in (USERS, PRIVATE):
        users |= set(map(unlabel, await io.labels_under(store_of(runtime), tenant.shared(root))))
    return sorted(users)


async def _summary(tenant: Scope, owners: list[Scope], days: int, runtime: Runtime[Any]) -> Json:
    since = (datetime.now(UTC).date() - timedelta(days=days - 1)).isoformat()
    items = await io.read_private(store_of(runtime), tenant, "usage")
    recent = [item.value for item in items if item.value["day"] >= since]
    usage = {name: sum(each.get(name, 0) for each in recent) for name in _USAGE}
    return {"tenant": tenant.tenant, "users": len(await _users(tenant, owners, runtime))} | usage


async def _export_user(user: Scope, runtime: Runtime[Any]) -> Json:
    """Memories come from the library, which leaves out what has been forgotten."""
    store, threads = store_of(runtime), await ThisServer().conversations(user.identity, runtime)
    client = memory.client(Caller(user), runtime)
    export, kinds = await client.aexport(threads), (kind.name for kind in client.unread().kinds)
    memories = {EPISODIC, PROJECTS, "feedback", "forgotten", "reflected", *kinds}
    labels = set(await io.labels_under(store, user.own())) - memories
    spaces = [
        *map(user.own, sorted(labels)),
        *map(user.private, ("usage", "decisions", "approvals")),
    ]
    items = [item for namespace in spaces for item in await io.read_all(store, namespace)]
    rows = {kind: await _rows(kind, user, runtime) for kind in ("assistants", "crons")}
    return export.to_json() | rows | {"records": _records(items)}


async def _shared_records(tenant: Scope, runtime: Runtime[Any]) -> list[Json]:
    """The team's memory, the documents' passages and readers, open reviews and blocks."""
    spaces = [
        tenant.team("memory"),
        *(tenant.shared(*ns) for ns in ((DOCUMENTS,), REVIEWS, BLOCKED)),
    ]
    items = [item for ns in spaces for item in await io.read_all(store_of(runtime), ns)]
    return _records(item for item in items if not _is_index(item))


async def _erase(tenant: Scope, users: list[str], runtime: Runtime[Any]) -> Json:
    """Threads go first, so that nothing is left running to write. It can be run again."""
    store, threads, records = store_of(runtime), 0, 0
    for user in map(tenant.for_user, users):
        threads += (await ThisServer().erase(user.identity, runtime, used_thread=False))["threads"]
        for assistant in await _rows("assistants", user, runtime):  # those that they had shared
            await loopback.as_server(loopback.client().assistants.delete(assistant["assistant_id"]))
    roots = set(await io.labels_under(store, tenant.shared())) - {TENANTS}
    for root in sorted(roots, key=lambda root: root == PRIVATE):
        items = await io.read_all(store, tenant.shared(root))
        # A process drops its index of a collection when the stamps go, so those go last.
        await io.write(
            store, [io.put(e.namespace, e.key, None) for e in sorted(items, key=_is_index)]
        )
        records += len(items)
    return {"users": len(users), "threads": threads, "records": records}


async def _rows(kind: str, user: Scope, runtime: Runtime[Any]) -> list[Any]:
    """A graph's default assistant is nobody's, whoever has edited it."""
    if not on_server(runtime):
        return []
    search = every(getattr(loopback.client(), kind).search, metadata={OWNER: user.identity})
    rows = await loopback.as_server(search)
    return [row for row in rows if (row["metadata"] or {}).get("created_by") != "system"]


def _is_index(item: Item) -> bool:
    """Whether a record only helps to find others."""
    return item.namespace[-1].endswith("~stamps") or item.namespace[-1] in ("snapshot", "marks")


def _records(items: Iterable[Item]) -> list[Json]:
    ordered = sorted(items, key=lambda item: (item.namespace, item.key))
    return [{"namespace": list(e.namespace), "key": e.key, "value": e.value} for e in ordered]


graph = (
    StateGraph(State, input_schema=Request, output_schema=Output)
    .add_node(tenants)
    .add_edge(START, "tenants")
    .compile(name="tenants")
)
