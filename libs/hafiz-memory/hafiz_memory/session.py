"""The turn in progress: who may change what, what its prompt holds, and what is kept of it."""

import json
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from langchain_core.messages import AnyMessage, ToolMessage
from langgraph.config import get_config
from langgraph.store.base import PutOp
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from . import branches, forgetting, gaps, prompts, provenance, recall, threads, turns, upgrade
from .branches import Place
from .caller import Caller
from .errors import log
from .holdings import Holdings
from .marks import Branch
from .messages import Exchange, exchanges, other_speaker, turn_id
from .prompts import Recall
from .provenance import Sources
from .records import SIDES, Line, Step, Turn, clock, key_of
from .secrets import secrets_in, storable
from .threads import Thread

_QUOTABLE = 30  # How many of a thread's latest turns a save may quote.


class TurnMark(TypedDict, total=False):
    """What memory keeps in a thread's state."""

    user: str
    tenant: str
    project: str
    turn: str
    began: int
    recent: list[str]
    """The ids of its last few turns."""
    private: list[str]
    """The ids of the latest messages that memory must not learn from."""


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
    """As far as it is known before the reply."""
    own_words: str
    """What the user themselves typed in it."""
    place: Place
    thread: str | None
    note: Thread
    """What is to be noted of the thread."""
    is_private: bool
    follows_private: bool
    is_delegated: bool
    recalled: Recall | None = None
    found: list[Line | Turn] = field(default_factory=list)
    """What the model's searches have shown it."""
    has_summary: bool = False
    is_full: bool = False
    step: str = ""
    """The task in which the marks were last read."""

    @classmethod
    async def begin(
        cls,
        memory: Holdings,
        caller: Caller,
        state: Mapping[str, Any],
        runtime: Any,
        *,
        is_delegated: bool,
    ) -> "Session":
        mark: TurnMark = state.get("memory_turn") or TurnMark()
        talk, info = [e for e in exchanges(state["messages"]) if e.asked], runtime.execution_info
        thread, asked = thread_of(runtime), talk[-1].messages[0]
        key = turn_id(thread, asked) if asked.id else mark.get("turn") or turn_id(thread, asked)
        began = mark["began"] if mark.get("turn") == key and "began" in mark else clock()
        at = datetime.fromtimestamp(began / 1e6, UTC).isoformat()
        name = thread or threads.of_day(at, caller.scope.project)

        [item] = await memory.load(Thread.get(caller.scope, name))
        await upgrade.ensure(memory, wait=False)
        await forgetting.finish(memory)
        known, path = Thread.parse(item) if item else None, _path(runtime)
        if thread and known and known.project != caller.scope.project:  # It stays where it began.
            memory = await memory.in_project(known.project)
            caller = replace(caller, scope=memory.scope)
        if known and thread and path and known.graph != path:
            # Another graph has this conversation, and what this one was given is not that.
            is_delegated |= all(known.tip not in e.names(thread) for e in talk[-_QUOTABLE:])

        place = Place()
        if thread and not is_delegated:
            place = await _place(memory, thread, key, talk, mark, known, is_subgraph=bool(path))
        if place.branch:
            memory.unsaved, memory.marks = (place.branch,), memory.marks.and_(place.branch)

        private = mark.get("private", [])
        said = await _said(memory, thread, talk, private)
        names = [other_speaker(message, caller.scope.user) for message in said]
        texts = [f"{n}: {m.text}" if n else m.text for n, m in zip(names, said, strict=True)]
        root = get_config()["configurable"].get("checkpoint_map", {}).get("") if path else None
        turn = Turn(
            id=key,
            text=storable("\n\n".join(texts)).strip(),
            at=at,
            order=clock(),
            began=began,
            thread=name,
            message=asked.id,
            parent=place.parent,
            checkpoint=root or (info and info.checkpoint_id),
            speakers=list(dict.fromkeys(filter(None, names))),
            model=caller.model,
            project=caller.scope.project,
        )
        if before := place.before:  # What was forgotten from its message must not come back.
            stored = (await memory.stored_turns([before.id])).get(before.id, before)
            kept = {n: getattr(stored, n) for n in ("id", "text", "at", "checkpoint", "redacted")}
            cuts = {side: spans for side, spans in stored.gaps.items() if side == "text"}
            turn = turn.but(**kept, gaps=cuts, order=turn.order if place.branch else stored.order)
        own = storable("\n\n".join(m.text for n, m in zip(names, said, strict=True) if not n))
        is_private = not caller.learn or (asked.id or key) in private
        note = Thread.after(turn).but(asked=_digest(talk), graph=path)
        flags = is_private, bool(private), is_delegated
        return cls(
            memory, caller, turn, own, place, thread, note, *flags, step=info and info.task_id
        )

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
            self.is_full = self.may_learn and await self.memory.room() < 2 * len(self.turn.text)
            self.memory.keywords.release()
        return self.recalled

    async def fresh(self) -> Holdings:
        """For a tool. Those of one reply run side by side, so each reads for itself."""
        await (memory := replace(self.memory)).load()
        return memory

    async def users_words(self, memory: Holdings, messages: Sequence[AnyMessage]) -> list[Turn]:
        """The turns that may be learned from, oldest first: none that is private or forgotten."""
        names = [n for e in exchanges(messages)[-_QUOTABLE:] for n in e.names(self.thread)]
        stored = await memory.turns(name for name in names if name != self.turn.id)
        earlier = [turn for turn in stored.values() if turn.text and not turn.speakers]
        # One message can ask to forget an address and give the next.
        has_asked = any(stone.asked_in == self.turn.id for stone in memory.marks.tombstones)
        this = self.turn if has_asked else memory.marks.as_shown(self.turn)
        return [*earlier, this.but(text=self.own_words) if this.speakers else this]

    def has_outside_text(self, messages: Sequence[AnyMessage], own_tools: Sequence[str]) -> bool:
        """Whether anything in the prompt could have been written by someone else."""
        return self._brought_in(messages, own_tools) or any(
            each.outside and (isinstance(each, Line) or each.reply) for each in self.shown
        )

    def _brought_in(self, messages: Sequence[AnyMessage], own_tools: Sequence[str]) -> bool:
        is_known = self.caller.brings_text or self.has_summary
        return is_known or provenance.brings_text(messages, own_tools, self.caller.scope.user)

    async def open(self, memory: Holdings, *, even_if_full: bool = False) -> None:
        """Store the turn before what it teaches, so that an edit finds what to take back."""
        if not await memory.stored_turns([self.turn.id]):
            if not even_if_full:
                await memory.require_room(len(self.turn.text))
            await turns.record(memory, self.turn, self._along())
        elif self.place.branch:
            await memory.write_marks(self.place.branch)

    async def close(self, turn: Turn | None, write: turns.Write | None) -> bool:
        """Store the finished turn, or with None, only what an edit takes back. False if full."""
        memory, before = self.memory, self.place.before
        if before and self.is_private and not self.is_delegated:  # It is regenerated in private.
            left = [*(self.place.branch or self._branch()).left, before.id]
            self.place.branch = Branch(id=str(self.thread), left=sorted(set(left)))
        is_no_news = (
            before
            and turn
            and (
                before.is_empty
                or (before.outcome == "answered" and turn.outcome == "failed")
                or (before.outcome, before.reply) == (turn.outcome, turn.reply)
            )
        )
        has_room = not turn or await memory.room() >= len(turn.text) + len(turn.reply)
        if turn and has_room and not is_no_news:
            await turns.record(memory, turn, self._along(), write)
            if before and before.reply:  # The index lets go of the reply that this replaces.
                await turns.scrub(memory, [turn.id])
        elif self.place.branch:
            await memory.write_marks(self.place.branch)
        for edited in (each for each in self.place.left if each.unanswered):
            await turns.amend(memory, edited.id, unanswered=False)  # It leaves the admins' report.
        if not has_room:
            log.warning("memory_full")
        return has_room

    def _branch(self) -> Branch:
        own = (mark for mark in self.memory.marks.of(Branch) if mark.id == self.thread)
        return next(own, Branch(id="", left=[]))

    def _along(self) -> list[PutOp]:
        scope, note = self.caller.scope, self.note.but(seconds=clock() // 10**6)
        return [note.put(scope), *([self.place.branch.put(scope)] if self.place.branch else [])]

    def finished(
        self,
        state: Mapping[str, Any],
        own_tools: Sequence[str],
        sources: Sources | None,
        *,
        failed: bool,
    ) -> Turn:
        """The turn to store, now that it has ended."""
        messages: list[AnyMessage] = state["messages"]
        *earlier, now = exchanges(messages)
        last = None if failed or len(now.messages) == 1 else now.messages[-1]
        noticed = noticed_secrets([*earlier[-_QUOTABLE:], now])
        shaped = [s for e in [*earlier[-5:], now] for s in secrets_in(e.messages[0].text)]
        reply = storable(_reply(state, now, sources) if last else "", [*noticed, *shaped])
        steps = _steps(now, [*noticed, *shaped])
        behind = provenance.behind(reply, earlier, now, self.shown, sources)
        has_saved = any(m.type == "tool" and isinstance(m.artifact, str) for m in now.messages)
        turn = self.turn.but(
            reply="" if self.follows_private else reply,  # It may repeat the private turn.
            reply_id=last and last.id,
            outcome="answered" if last else "failed",
            ended=clock(),
            steps=steps,
            unanswered=any(step.outcome == "abstained" for step in steps)
            and not (has_saved or behind.is_about_user),
            shown=list(dict.fromkeys(map(key_of, self.shown))),
            lessons=self.recalled.lessons if self.recalled else [],
            passages=behind.passages,
            outside=behind.is_outside or self._brought_in(messages, own_tools),
        )
        for secret in noticed:
            for side in SIDES:
                turn = gaps.with_gaps(turn, side, forgetting.secret_gaps(turn, side, secret))
        return turn


def thread_of(runtime: Any) -> str | None:
    info = runtime.execution_info
    return str(info.thread_id) if info and info.thread_id else None


def _path(runtime: Any) -> str:
    """The nodes through which this graph was reached. Empty for the outermost one."""
    levels = runtime.execution_info.checkpoint_ns.split("|") if runtime.execution_info else []
    return "|".join(level.partition(":")[0] for level in levels[:-1] if not level.isdigit())


def is_called_by_tool(runtime: Any) -> bool:
    return "tools" in _path(runtime).split("|")


def _digest(talk: Sequence[Exchange]) -> str:
    digest = 0
    for message in (each.messages[0] for each in talk):
        digest = zlib.crc32(f"{message.id}{message.text}".encode(errors="replace"), digest)
    return f"{len(talk)}:{digest}"


async def _place(
    memory: Holdings,
    thread: str,
    key: str,
    talk: Sequence[Exchange],
    mark: TurnMark,
    known: Thread | None,
    *,
    is_subgraph: bool,
) -> Place:
    """Most turns simply follow the last, which shows without reading any."""
    if not known and (memory.is_upgraded or not memory.marks.all):
        return Place()
    if known and known.tip != key and known.tip not in memory.marks.left:
        is_alone = is_subgraph and len(talk) == 1
        if is_alone or known.asked == _digest(talk[:-1]):
            return Place(known.tip)
    recent = mark.get("recent", [])
    return await branches.placed(memory, thread, key, talk, recent, is_subgraph=is_subgraph)


async def _said(
    memory: Holdings, thread: str | None, talk: Sequence[Exchange], private: Sequence[str]
) -> list[AnyMessage]:
    """The last message, and those just before it that have no reply and no turn of their own."""
    said, barred = [talk[-1].messages[0]], {n for s in memory.marks.tombstones for n in s.turns}
    for each in talk[-2::-1]:
        if any(message.type in ("ai", "tool") for message in each.messages):
            break
        message, names = each.messages[0], each.names(thread)
        is_private = message.id in private if message.id else bool(private)
        if not (is_private or barred.intersection(names) or await memory.stored_turns(names)):
            said.insert(0, message)
    return said


def _reply(state: Mapping[str, Any], now: Exchange, sources: Sources | None) -> str:
    """A turn may also end in a structured answer, or in a tool whose result is the answer."""
    last = now.messages[-1]
    if last.type == "ai":
        return sources.uncited(last) if sources else str(last.text)
    if (answer := state.get("structured_response")) is not None:
        return json.dumps(to_jsonable_python(answer, fallback=str), ensure_ascii=False)
    return str(last.text)


def noticed_secrets(talk: Sequence[Exchange]) -> list[str]:
    """The passwords that the model has pointed out."""
    calls = (call for each in talk for call in each.calls if call["name"] == "hide_secret")
    return [str(call["args"].get("secret", "")) for call in calls]


def _steps(now: Exchange, secrets: Sequence[str]) -> list[Step]:
    names, found = {call["id"]: call["name"] for call in now.calls}, []
    for result in (message for message in now.messages if isinstance(message, ToolMessage)):
        details = result.artifact if isinstance(result.artifact, dict) else {}
        tool = names.get(result.tool_call_id, "unknown")
        step = Step(tool=tool, outcome=str(details.get("status", "worked")))
        if result.status == "error":
            step = step.but(outcome="failed", error=storable(result.text, secrets)[:300])
        found.append(step)
    return found
