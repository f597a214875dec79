"""Where a turn stands in its thread, and which earlier turns an edit takes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from .blocking import is_blocking
from .holdings import Holdings
from .marks import Branch
from .messages import Exchange
from .records import Turn
from .text import words

_LOST = 8  # How many turns in a row a crash is taken to lose, at most.


@dataclass
class Place:
    parent: str | None = None
    before: Turn | None = None
    """This same turn, if it is stored already: it is being replayed, or its reply regenerated."""
    branch: Branch | None = None
    """The thread's new mark, if it has left turns or gone back to some."""
    left: list[Turn] = field(default_factory=list)
    """The turns that it leaves now."""


async def placed(
    memory: Holdings,
    thread: str,
    key: str,
    talk: Sequence[Exchange],
    recent: Sequence[str],
    *,
    is_subgraph: bool,
) -> Place:
    """Compare the messages of this run with the thread's stored turns.

    `talk` ends with the turn `key`. `recent` has the turns that the thread's state last saw, which
    outlast a summary and a clearing of the messages.
    """
    if not (turns := {turn.id: turn for turn in await memory.turns_of(thread)}):
        return Place()

    def stored(exchange: Exchange) -> Turn | None:
        found = [turns[name] for name in exchange.names(thread) if name in turns]
        if found and found[0].id != exchange.names(thread)[0] and exchange.asked:
            # Version 1 gave a reworded message the same turn.
            is_same = found[0].redacted or words(found[0].text) == words(exchange.asked.text)
            return found[0] if is_same else None
        return next(iter(found), None)

    before = turns.get(key) or stored(talk[-1])
    key, message = before.id if before else key, talk[-1].messages[0].id
    present = [turn.id for turn in map(stored, talk[:-1]) if turn and turn.id != key]
    messages = {each.asked.id for each in talk if each.asked} - {None}
    reworded = {n for n, t in turns.items() if t.message in messages} - {key, *present}
    parents = _parents(turns, memory.marks.left)
    previous = next((name for name in reversed(recent) if name in turns and name != key), None)
    # With no earlier turn in sight, a message that was sent again has the parent that it had.
    resent = [n for n in turns if n in (key, *reworded) and turns[n].message == message]
    parent = present[-1] if present else parents[resent[0]] if resent else previous

    def ancestry(turn: str | None) -> set[str]:
        found: set[str] = set()
        while turn in parents and turn not in found:
            found.add(turn)
            turn = parents[turn]
        return found

    off = memory.marks.left & turns.keys()
    mine, left = ancestry(parent) | {key, *present}, reworded - off
    # A subgraph that is handed only the latest message shows nothing of what became of the rest.
    tips = [] if is_subgraph and not present else [t for t in turns.values() if t.id not in off]
    for tip in tips[: -_LOST - 1 : -1]:
        if tip.id in mine or tip.id == previous or await _has_checkpoint(tip):
            left |= ancestry(tip.id) - mine - off
            break
    now_off = (off | left) - (mine - reworded)
    branch = Branch(id=thread, left=sorted(now_off)) if now_off != off else None
    return Place(parent, before, branch, [turns[name] for name in left])


def _parents(turns: dict[str, Turn], left: frozenset[str]) -> dict[str, str | None]:
    """A turn that was stored without its parent follows the last one that was not edited away."""
    parents, last = {}, None
    for key, turn in turns.items():
        parents[key] = turn.parent if turn.checkpoint or turn.parent else last
        last = last if key in left else key
    return parents


async def _has_checkpoint(turn: Turn) -> bool:
    """Whether the thread still has this turn. If so, a run that does not follow it is a fork.

    If not, a crash lost that turn or the thread's id is being used again, and what it taught stays.
    """
    saver = get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER)
    if not (saver and turn.checkpoint):
        return False
    at = {"thread_id": turn.thread, "checkpoint_ns": "", "checkpoint_id": turn.checkpoint}
    config = {"configurable": at}
    return bool(saver.get_tuple(config) if is_blocking() else await saver.aget_tuple(config))
