"""What a user can do with their memory. Each function is one action of the `memory` graph."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from agent.access import refuse
from agent.memory import forgetting, procedural, revisions, semantic, transfer
from agent.memory.recall import recall
from agent.memory.storage import KINDS, Kind, Source, UserMemory
from agent.records import Record, now
from store_config.namespaces import USERS, unlabel

Result = dict[str, Any]


class Request(BaseModel):
    """An action on the caller's memory, with its arguments."""

    action: Literal[
        "list", "search", "history", "import", "export", "edit", "rollback",
        "approve", "reject", "forget", "erase", "reembed", "users",
    ]  # fmt: skip
    query: str | None = Field(default=None, description="search: what to look for.")
    limit: int | None = Field(default=None, ge=1, description="search, list: how many at most.")
    kind: Kind | None = Field(default=None, description="list: only this kind.")
    id: str | None = Field(
        default=None, description="history, forget, approve, reject: the memory."
    )
    revision: str | None = Field(
        default=None,
        description="edit: the revision that you read. rollback: the one to return to.",
    )
    text: str | None = Field(default=None, description="edit: the new text.")
    items: list[Any] | None = Field(
        default=None, description="import: {text, at, ref} objects, or the memories of an export."
    )
    everyone: bool = Field(default=False, description="reembed: all users. Needs the admin scope.")
    for_user: str | None = Field(
        default=None,
        min_length=1,
        description="list, export, erase: another user's. Needs the admin scope.",
    )

    def need(self, argument: str) -> Any:
        if (value := getattr(self, argument)) in (None, ""):
            refuse("missing_argument", f"The action {self.action} needs `{argument}`.")
        return value


async def list_(memory: UserMemory, request: Request) -> Result:
    """What holds now: facts, rules (also those that await approval) and episodes, oldest first."""
    memories: list[Record] = []
    for kind in [request.kind] if request.kind else KINDS:
        records = (await memory.index(kind).refresh(force=True)).records
        if kind == "episodic":
            memories += [each for each in records.values() if not each.get("abandoned")]
        else:
            memories += [lineage.current for lineage in revisions.resolve(records)]
    kept = sorted(
        (m for m in memories if m.get("status") != "rejected"), key=transfer.chronological
    )
    return {"memories": kept[-request.limit :] if request.limit else kept}


async def search(memory: UserMemory, request: Request) -> Result:
    hits = await recall(memory, request.need("query"), min(request.limit or 10, 1000))
    return {"memories": [hit.record | {"score": round(hit.score, 4)} for hit in hits]}


async def history(memory: UserMemory, request: Request) -> Result:
    """The revisions of one memory, or of every fact and rule, each held from `at` to `until`."""
    if request.id and (episode := await memory.get("episodic", request.id)):
        return {"memories": [episode]}
    chosen = (
        [await _lineage(memory, request.id)] if request.id else await revisions.load_all(memory)
    )
    return {"memories": [revision for lineage in chosen for revision in lineage.history()]}


async def import_(memory: UserMemory, request: Request) -> Result:
    items = request.need("items")
    added = await transfer.import_items(memory, items)
    return {"result": {"imported": len(added), "unchanged": len(items) - len(added)}}


async def export(memory: UserMemory, request: Request) -> Result:
    return {"memories": await transfer.export(memory)}


async def edit(memory: UserMemory, request: Request) -> Result:
    """Correct a fact or rule. Naming an outdated revision is a conflict."""
    revision, text = request.need("revision"), request.need("text")
    kind = (await _lineage(memory, revision)).current["kind"]
    save = semantic.remember if kind == "semantic" else procedural.set_rule
    source = Source(thread=None, message=None, quote=text)
    return {"memories": [await save(memory, text, source, now(), revision)]}


async def rollback(memory: UserMemory, request: Request) -> Result:
    """Make an earlier revision current again, as a new one, so history stays whole."""
    lineage = await _lineage(memory, request.need("revision"))
    earlier = next(r for r in lineage.revisions if request.revision in (r["revision"], r["id"]))
    return {"memories": [await revisions.revise(memory, [lineage], earlier | {"at": now()})]}


async def approve(memory: UserMemory, request: Request) -> Result:
    return {"memories": [await procedural.decide(memory, request.need("id"), "active")]}


async def reject(memory: UserMemory, request: Request) -> Result:
    return {"memories": [await procedural.decide(memory, request.need("id"), "rejected")]}


async def forget(memory: UserMemory, request: Request) -> Result:
    return {"result": await forgetting.forget(memory, request.need("id"))}


async def reembed(memory: UserMemory, request: Request) -> Result:
    """Embed again whatever another embedder indexed."""
    names = await _users(memory) if request.everyone else [memory.user]
    indexes = (UserMemory(memory.store, name).index(kind) for name in names for kind in KINDS)
    return {"result": {"reembedded": sum([await index.reembed() for index in indexes])}}


async def users(memory: UserMemory, request: Request) -> Result:
    """Everyone about whom something is stored."""
    return {"result": {"users": await _users(memory)}}


async def _users(memory: UserMemory) -> list[str]:
    found = await memory.store.alist_namespaces(prefix=(USERS,), max_depth=2, limit=10**7)
    return sorted(unlabel(namespace[1]) for namespace in found)


async def _lineage(memory: UserMemory, name: str) -> revisions.Lineage:
    if not (lineage := revisions.find(await revisions.load_all(memory), name)):
        refuse("unknown_id", f"No fact or rule has the id {name!r}.")
    return lineage
