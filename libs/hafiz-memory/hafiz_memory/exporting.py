"""Exporting a user's memory. The records keep their stored form, so an import restores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from langchain_core.messages import AnyMessage

from . import ratings, upgrade, views
from . import store as io
from .formats import Json
from .holdings import Holdings
from .messages import exchanges
from .migrations import MEMORY
from .records import (
    FORGOTTEN,
    Line,
    Rating,
    Turn,
    chronological,
)
from .secrets import secrets_in, storable
from .shelves import is_on_branch
from .threads import Thread

_ROLES = {"human": "user", "ai": "assistant"}


@dataclass
class Export:
    memories: list[Line | Turn]
    ratings: list[Rating]
    conversations: list[Json] = field(default_factory=list)

    def to_json(self) -> Json:
        return {
            "memories": list(map(self.as_item, self.memories)),
            "ratings": [rating.to_json() for rating in self.ratings],
            "conversations": self.conversations,
        }

    @staticmethod
    def as_item(record: Line | Turn) -> Json:
        return record.to_json() | {"version": MEMORY.version}


async def export(memory: Holdings, threads: Mapping[str, Sequence[AnyMessage]]) -> Export:
    """Every record, with past revisions and what was edited away, but nothing that is held back."""
    spaces, marks, found = await memory.everywhere(), memory.marks, list[Line | Turn]()
    for space in spaces:
        lines = [line for shelf in space.own for line in shelf.lines(marks).values()]
        found += [
            line
            if is_on_branch(line, marks) or line.status != "active"
            else line.but(status="edited_away")
            for line in sorted(lines, key=chronological)
            if line.revision not in marks.held_lines
        ]
        stored = await every_turn(space)
        found += [turn.but(held_back=[]) for turn in stored if turn.text or turn.reply]
    found += sorted(memory.account.stored.values(), key=chronological)
    proposals = (await memory.proposals()).lines(marks).values()
    found += [line.but(scope="team") for line in proposals if line.revision not in marks.held_lines]
    rated = [new for _, new in (await ratings.as_held(memory)).values() if new]
    return Export(found, rated, [await conversation(memory, *each) for each in threads.items()])


async def every_turn(memory: Holdings) -> list[Turn]:
    """Oldest first. They are read by key, as paging through a namespace takes quadratic time."""
    await include_strays(memory)
    found = await memory.turns(row.id for row in await memory.keywords.rows())
    return sorted(found.values(), key=chronological)


async def include_strays(memory: Holdings, *, if_few: bool = False) -> None:
    """Index the turns that were put straight into the store, if the count shows any.

    Counting takes a pass over all turns. `if_few` skips it in a long history.
    """
    if if_few and sum(head.turns for head in await memory.keywords.heads()) >= 1000:
        return
    known = {row.id for row in await memory.keywords.rows()}
    stones = memory.marks.tombstones
    emptied = await memory.stored_turns({name for s in stones for name in s.turns} - known)
    if await io.has_more_than(memory.store, memory.turns_at, len(known) + len(emptied)):
        await upgrade.index_missing(memory)


async def conversation(memory: Holdings, thread: str, messages: Sequence[AnyMessage]) -> Json:
    """What was said in a thread, less its secrets and what has been forgotten of it."""
    known = (await Thread.read_many(memory, [thread])).get(thread)
    memory = await memory.in_project(known.project if known else None)
    secrets = [secret for message in messages for secret in secrets_in(message.text)]
    # Release 0.2.0 noted that it had forgotten something, but left no trace to search by.
    is_untraced = await io.read_item(memory.store, memory.scope.private("marks"), "forgot")
    said = []
    for exchange in exchanges(await views.as_held(memory, thread, messages)):
        is_unsearched = is_untraced and not exchange.stamp
        if is_unsearched:
            is_unsearched = not await memory.stored_turns(exchange.names(thread))
        for message in exchange.messages:
            if (role := _ROLES.get(message.type)) and message.text:
                is_doubtful = is_unsearched and message is not exchange.asked
                text = FORGOTTEN if is_doubtful else storable(message.text, secrets)
                said.append({"role": role, "content": text})
    return {"thread_id": thread, "messages": said}
