"""What memory notes of each thread, so that a turn need not read the ones before it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self

from langgraph.store.base import GetOp, Item, PutOp

from . import store as io
from .holdings import Holdings
from .migrations import MEMORY
from .records import Record, Turn, new_id
from .scope import Scope


class Thread(Record):
    id: str
    project: str | None = None
    tip: str
    """Its latest turn."""
    asked: str = ""
    """A digest of the user's messages up to that turn. While they are the same, nothing forked."""
    graph: str = ""
    """The path of the subgraph that had that turn, if one did."""
    seconds: int
    """When that turn ended, since 1970."""
    model: str = ""

    @classmethod
    def after(cls, turn: Turn) -> Self:
        name, seconds = turn.sitting, turn.order // 10**6
        return cls(id=name, project=turn.project, tip=turn.id, seconds=seconds, model=turn.model)

    @staticmethod
    def get(scope: Scope, name: str) -> GetOp:
        return GetOp(scope.private("threads"), new_id(name))

    @classmethod
    def parse(cls, item: Item) -> Self:
        return cls.model_validate(MEMORY.upgrade(item.value))

    @classmethod
    async def read_many(cls, memory: Holdings, names: Iterable[str]) -> dict[str, Self]:
        at = memory.scope.private("threads")
        items = await io.read_items(memory.store, at, map(new_id, names))
        return {thread.id: thread for thread in map(cls.parse, filter(None, items.values()))}

    @classmethod
    async def since(cls, memory: Holdings, at: datetime) -> list[Self]:
        """Oldest first."""
        later = {"$gte": int(at.timestamp())}  # Not every store compares texts.
        items = await io.read_all(memory.store, memory.scope.private("threads"), seconds=later)
        return sorted(map(cls.parse, items), key=lambda thread: thread.seconds)

    def put(self, scope: Scope) -> PutOp:
        place, value = self.get(scope, self.id), self.to_json() | {"version": MEMORY.version}
        return PutOp(place.namespace, place.key, value, index=False)


def of_day(at: str, project: str | None = None) -> str:
    """Turns that have no thread count as one conversation a day."""
    return f"day-{at[:10]}" + f"-{new_id(project)}" * bool(project)


async def holding(memory: Holdings, thread: str) -> Holdings:
    """The holdings of the project in which a thread began."""
    known = (await Thread.read_many(memory, [thread])).get(thread)
    return await memory.in_project(known.project) if known else memory


class Reflected(Record):
    """How far reflection has read a thread."""

    order: int = 0
    """Turns after this one wait."""
    failures: int = 0
    """How often the model's answer for the next ones was of no use."""

    @classmethod
    async def read(cls, memory: Holdings, thread: str) -> Self:
        item = await io.read_item(memory.store, memory.scope.memory("reflected"), thread)
        value = item.value if item else {}
        return cls(
            **{name: value[name] for name in cls.model_fields if type(value.get(name)) is int}
        )

    async def write(self, memory: Holdings, thread: str) -> None:
        value = self.to_json() | {"version": 1}
        await memory.write([PutOp(memory.scope.memory("reflected"), thread, value, index=False)])


async def reflect_again(memory: Holdings, thread: str, turn: Turn) -> None:
    """Have this turn wait for a reflection, along with any earlier ones that still do."""
    if (await Reflected.read(memory, thread)).order >= turn.order:
        await Reflected(order=turn.order - 1).write(memory, thread)
