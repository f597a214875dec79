"""The turn in progress: who may change what, and what its prompt holds.

beginning.py makes a session, and ending.py stores its turn.
"""

import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cachetools import TTLCache
from langchain_core.messages import AnyMessage
from langgraph.store.base import PutOp

from . import prompts, provenance, recall, turns
from .branches import Place
from .caller import Caller
from .holdings import Holdings
from .marks import Full
from .messages import exchanges, last_exchange
from .prompts import Recall
from .records import Line, Turn, clock
from .threads import Thread

QUOTABLE = 30  # How many of a thread's latest turns a save may quote.


class Write(NamedTuple):
    """One memory on its way to the store. `puts` has it, and what must be stored with it."""

    record: Line | Turn
    puts: list[PutOp]
    caller: Caller

    @property
    def summary(self) -> dict[str, str]:
        """For telling a client what was saved."""
        return {"id": self.record.id, "kind": self.record.kind, "text": self.record.text}


Writer = Callable[[Write, Any], Awaitable[None]]
"""Given a write and the run's runtime, it runs the `puts` on `runtime.store`."""


@dataclass
class Session:
    memory: Holdings
    caller: Caller
    turn: Turn
    """The turn's record, without its reply."""
    own_words: str
    """What the user themselves typed in it."""
    place: Place
    thread: str | None
    note: Thread
    """The thread's record, to be stored with the turn."""
    is_private: bool
    follows_private: bool
    is_delegated: bool
    asked: AnyMessage
    run: object
    """The message and the run with which it began."""
    recalled: Recall | None = None
    found: list[Line | Turn] = field(default_factory=list)
    """What the model's searches have shown it."""
    has_summary: bool = False
    is_full: bool = False
    step: str = ""
    """The task in which the marks were last read."""

    @property
    def may_learn(self) -> bool:
        return not (self.is_private or self.is_delegated)

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        lines = sum(min(len(shelf.stored), 100) for shelf in self.memory.shelves)
        texts = sum(len(t.text) + len(getattr(t, "reply", "")) for t in [self.turn, *self.shown])
        return 50_000 + 4000 * lines + 4 * texts

    @property
    def shown(self) -> list[Line | Turn]:
        recalled = self.recalled or Recall()
        return [*recalled.lines, *recalled.turns, *self.found]

    def is_last_in(self, messages: Sequence[AnyMessage]) -> bool:
        """False once a summary has taken its message, or a tool has added one like a user's."""
        last = now.messages[0] if (now := last_exchange(messages)) else None
        return last is not None and (last.id, last.text) == (self.asked.id, self.asked.text)

    async def catch_up(self, step: str) -> None:
        """Once in each step: if something was forgotten since the last, recall begins anew."""
        if step != self.step:
            self.step, known = step, self.memory.marks.digest
            if (await self.memory.load_marks()).digest != known:
                await self.memory.load()
                self.recalled = None

    async def recall(self, messages: Sequence[AnyMessage]) -> Recall:
        """A turn recalls once. Its later calls then start with the same bytes, as caches need."""
        if not self.recalled:
            talk = [each for each in exchanges(messages) if each.asked]
            in_sight = {self.turn.id, *(next(iter(e.names(self.thread)), "") for e in talk)}
            said = [*(each.messages[0].text for each in talk[-3:-1]), self.turn.text]
            queries = recall.queries_for(said)
            self.recalled = await prompts.recalled(self.memory, queries, in_sight, self.caller.zone)
            self.has_summary = any("lc_source" in m.additional_kwargs for m in messages)
            self.is_full = self.may_learn and await self._lacks_room()
            self.memory.keywords.release()
        return self.recalled

    async def _lacks_room(self) -> bool:
        """A reply's length is not known yet, so this also goes by whether the last one fitted."""
        room = await self.memory.room()
        return room < 2 * len(self.turn.text) or Full(room=room) in self.memory.marks.all

    async def fresh(self) -> Holdings:
        """A newly loaded copy for one tool call, as the calls of a reply run side by side."""
        await (memory := replace(self.memory)).load()
        return memory

    async def users_words(self, memory: Holdings, messages: Sequence[AnyMessage]) -> list[Turn]:
        """The turns that may be learned from, oldest first: none that is private or forgotten."""
        names = [n for e in exchanges(messages)[-QUOTABLE:] for n in e.names(self.thread)]
        stored = await memory.turns(name for name in names if name != self.turn.id)
        earlier = [turn for turn in stored.values() if turn.text and not turn.speakers]
        # One message can ask to forget an address and give the next.
        has_asked = any(stone.asked_in == self.turn.id for stone in memory.marks.tombstones)
        this = self.turn if has_asked else memory.marks.as_shown(self.turn)
        return [*earlier, this.but(text=self.own_words) if this.speakers else this]

    def has_outside_text(self, messages: Sequence[AnyMessage], own_tools: Sequence[str]) -> bool:
        """Whether anything in the prompt could have been written by someone else."""
        return self.brought_in(messages, own_tools) or any(
            each.outside and (isinstance(each, Line) or each.reply) for each in self.shown
        )

    def brought_in(self, messages: Sequence[AnyMessage], own_tools: Sequence[str]) -> bool:
        is_known = self.caller.brings_text or self.has_summary or not self.is_last_in(messages)
        return is_known or provenance.brings_text(messages, own_tools, self.caller.scope.user)

    async def open(self, memory: Holdings, *, even_if_full: bool = False) -> None:
        """Store the turn before what it teaches, so that an edit finds what to take back."""
        if not await memory.stored_turns([self.turn.id]):
            if not even_if_full:
                await memory.require_room(len(self.turn.text))
            await turns.record(memory, self.turn, self.notes())
        elif self.place.branch:
            await memory.write_marks(self.place.branch)

    def notes(self) -> list[PutOp]:
        """What is written of the thread along with its turn."""
        scope, note = self.caller.scope, self.note.but(seconds=clock() // 10**6)
        return [each.put(scope) for each in (note, self.place.branch) if each]


class Sessions:
    """Keeps each session between the steps of its turn. One that is missing is begun again."""

    def __init__(self, room: Callable[[], int]) -> None:
        self._room, self._lock = room, threading.Lock()
        self._kept: TTLCache[object, tuple[Session, int]] | None = None

    def get(self, key: object) -> Session | None:
        with self._lock:
            found = self._kept.get(key) if self._kept else None
        return found[0] if found else None

    def keep(self, key: object, session: Session | None) -> None:
        with self._lock:
            if self._kept is None:  # Settings are not read while a graph is being imported.
                self._kept = TTLCache(self._room(), 600, getsizeof=lambda entry: entry[1])
            self._kept.pop(key, None)
            if session and (size := session.size) <= self._kept.maxsize:
                self._kept[key] = session, size
