"""Deleting all that the store has of a user, or of one of their projects.

Records are deleted without being parsed, so that damaged ones go too.
"""

from collections.abc import Iterable

from langgraph.store.base import Item, PutOp

from . import forgetting, leases, team
from . import store as io
from .holdings import Holdings
from .marks import Project, Unembedded
from .records import EPISODIC


async def erase(memory: Holdings) -> int | None:
    """Returns how many memories there were, or None if nothing at all was stored."""
    threads = await _threads_of_project(memory)
    deleted = await _delete(memory, threads)
    await leases.wait(memory)
    deleted += await _delete(memory, threads)  # what was written back meanwhile
    if memory.scope.project:
        await _delete_marks_of_project(memory, memory.scope.project)
    kinds = {EPISODIC, "account", "proposals", *(kind.name for kind in memory.kinds)}
    memories = {(item.namespace, item.key) for item in deleted if item.namespace[-1] in kinds}
    return len(memories) if deleted else None


async def _threads_of_project(memory: Holdings) -> list[Item]:
    """A project's ratings and notes of threads are kept with the user's others."""
    if not (project := memory.scope.project):
        return []
    return await io.read_all(memory.store, memory.scope.private("threads"), project=project)


async def _delete(memory: Holdings, threads: list[Item]) -> list[Item]:
    """One pass. Returns what it found in the scope's own namespaces."""
    scope, store = memory.scope, memory.store
    own, private = [await io.read_all(store, at) for at in (scope.memory(), scope.index())]
    names = {item.value["id"] for item in threads}
    ratings = await io.read_all(store, memory.ratings_at) if names else []
    rated = [item for item in ratings if str(item.value.get("thread")) in names]
    await io.write(store, [*team.pointers(scope, private, delete=True), *_deletions(rated)])
    # The marks go last: without them, what a crash leaves behind could show what was forgotten.
    ordered = sorted([*own, *private], key=lambda item: item.namespace == scope.private("marks"))
    await io.write(store, _deletions([*threads, *ordered]))
    return ordered


async def _delete_marks_of_project(memory: Holdings, project: str) -> None:
    """The mark that lists the project goes last, so that an interrupted erasure can be repeated."""
    marks = await memory.load_marks()
    await forgetting.close_empty_holds(memory)
    waiting = [mark for mark in marks.of(Unembedded) if mark.project == project]
    await io.write(
        memory.store, [mark.delete(memory.scope) for mark in [*waiting, Project(id=project)]]
    )


def _deletions(items: Iterable[Item]) -> list[PutOp]:
    return [PutOp(item.namespace, item.key, None) for item in items]
