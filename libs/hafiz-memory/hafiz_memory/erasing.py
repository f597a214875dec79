"""Deleting all that the store has of a user, or of one of their projects."""

from collections.abc import Iterable

from langgraph.store.base import Item, PutOp

from . import store as io
from . import team
from .holdings import Holdings
from .marks import Project
from .records import (
    EPISODIC,
)
from .scope import Namespace


async def erase(memory: Holdings, project: str | None = None) -> tuple[int, int]:
    """Delete all of a user's records or one project's, unread, so that damaged ones go too.

    Returns how many memories there were, and how many records in all. The marks go last: without
    them, what is left by a crash could show what was forgotten.
    """
    scope, store = memory.scope.in_project(project), memory.store
    own, private = [await io.read_all(store, at) for at in (scope.memory(), scope.index())]
    extras = await _of_project(memory, project) if project else []
    await io.write(store, [*team.pointers(scope, private, delete=True), *extras[:-1]])
    ordered = sorted([*own, *private], key=lambda item: item.namespace == scope.private("marks"))
    await io.write(
        store, [*(PutOp(item.namespace, item.key, None) for item in ordered), *extras[-1:]]
    )
    kinds = {EPISODIC, "account", "proposals", *(kind.name for kind in memory.kinds)}
    return sum(item.namespace[-1] in kinds for item in ordered), len(ordered)


async def _of_project(memory: Holdings, project: str) -> list[PutOp]:
    """The deletions of what a project has outside its namespaces. Its mark is the last."""

    def deleting(at: Namespace, items: Iterable[Item]) -> list[PutOp]:
        return [PutOp(at, item.key, None) for item in items]

    at = memory.scope.private("threads")
    items = await io.read_all(memory.store, at, project=project)
    names = {item.value["id"] for item in items}
    rated = await io.read_all(memory.store, memory.ratings_at)
    rated = [item for item in rated if str(item.value.get("thread")) in names]
    mark = Project(id=project).delete(memory.scope)
    return [*deleting(memory.ratings_at, rated), *deleting(at, items), mark]
