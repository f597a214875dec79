"""One user's memory in the store, and what the three kinds have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, TypedDict, get_args

from langgraph.store.base import BaseStore

from agent.access import AnyRuntime, store_of, user_of
from agent.memory.shapes import checked_text
from agent.migrations import Format
from agent.records import RECORD, Namespace, Record, batches, key_of, put, stamped
from agent.search.index import Index, open_index
from store_config.namespaces import user_namespace

Kind = Literal["semantic", "episodic", "procedural"]
KINDS: tuple[Kind, ...] = get_args(Kind)
REVISED: tuple[Kind, ...] = ("semantic", "procedural")

MEMORY = Format("memory", migrations=[])


class Source(TypedDict):
    """Where something was learned: a message of the user's, and their own words in it."""

    thread: str | None
    message: str | None
    quote: str


@dataclass(frozen=True)
class UserMemory:
    """Everything that is remembered about one user."""

    store: BaseStore
    user: str

    @classmethod
    def of(cls, state: Mapping[str, Any], runtime: AnyRuntime) -> Self:
        """The memory of this run's user."""
        return cls(store_of(runtime), user_of(state, runtime))

    def namespace(self, *rest: str) -> Namespace:
        return user_namespace(self.user, *rest)

    def index(self, kind: Kind) -> Index:
        return open_index(
            self.store, self.namespace(kind), MEMORY, partial(checked_text, kind=kind)
        )

    async def read(self, kind: Kind) -> Index:
        """The kind's records. Facts and rules are few, and edited in Studio, so they are reread."""
        return await self.index(kind).refresh(force=kind != "episodic")

    async def get(self, kind: Kind, key: str) -> Record | None:
        item = await self.store.aget(self.namespace(kind), key)
        return MEMORY.upgrade(item.value) if item else None

    async def mark_forgotten(self, episodes: set[str]) -> None:
        """Bar these turns as sources, so that no replay or reflection learns from them again."""
        marks = (put(self.namespace("forgotten"), key, stamped({}, RECORD)) for key in episodes)
        for batch in batches(marks):
            await self.store.abatch(batch)

    async def is_forgotten(self, episode: str) -> bool:
        return await self.store.aget(self.namespace("forgotten"), episode) is not None


def new_id(*cause: object) -> str:
    """Short, because a model has to copy it."""
    return key_of(*cause)[:12]


def turn_id(thread: str | None, message: str | None) -> str:
    """The id of the episode that a user's message opened."""
    return new_id("turn", thread, message)


def stored_key(record: Record) -> str:
    """A fact or rule is stored, and named to a model, by its revision; an episode by its id."""
    return str(record.get("revision", record["id"]))


def source_turn(revision: Record) -> str:
    """The id of the episode that a fact or rule was learned in."""
    return turn_id(revision["source"]["thread"], revision["source"]["message"])


def is_recallable(record: Record) -> bool:
    """Not if its message was edited away, or if release 0.1.0 withheld it when forgetting."""
    return not (record.get("abandoned") or record.get("withheld"))
