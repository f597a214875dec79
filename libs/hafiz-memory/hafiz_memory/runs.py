"""What a run shows of its turn: the thread, whether it is private, and whether a user is speaking.

An agent that another one has given a task is a sub-agent. Its task is never the user's word.
"""

import threading
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from cachetools import TTLCache
from langchain_core.messages import AnyMessage
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.runtime import get_runtime
from typing_extensions import TypedDict

from .blocking import is_blocking
from .caller import Caller
from .messages import Exchange, is_typed, last_exchange, turn_id
from .records import clock, new_id
from .scope import DEFAULT_TENANT, Scope

State = Mapping[str, Any]

_RECENT_TURNS = 10
# How many private messages' ids each checkpoint keeps. Older ones cannot be quoted in a save
# either, as memory has no turn of theirs.
_PRIVATE_IDS = 20

_first_in_run: TTLCache[object, tuple[object, str, str]] = TTLCache(2000, 3600)
_lock = threading.Lock()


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
    delegated: bool
    """Whether another agent of the same run had the user's message, and this one has a task."""


def mark_of(state: State) -> TurnMark:
    return state.get("memory_turn") or TurnMark()


def next_mark(state: State, runtime: Any, caller: Caller) -> TurnMark | None:
    """The mark of the turn that a run begins. None if it brought no message, or was turned away."""
    messages, before, info = state["messages"], mark_of(state), runtime.execution_info
    if not (now := last_exchange(messages)):
        return None
    asked, earlier = now.messages[0], messages[: -len(now.messages)]
    key = turn_id(thread_of(runtime), asked, nonce=info.task_id if info else str(clock()))
    recent, private = before.get("recent", []), before.get("private", [])
    is_marked = key in recent or asked.id in private or "turn" in now.stamp
    if is_marked and before and messages[-1].type == "ai":
        return None

    # A summary may hold a private turn, and only a clearing of the messages is sure to drop it.
    private = [name for name in private if earlier or name == asked.id]
    if caller.learn:
        recent = [*(name for name in recent if name != key), key][-_RECENT_TURNS:]
    else:
        along = takewhile(is_typed, reversed(earlier))  # Several may come in one run.
        new = [*(message.id for message in along if message.id), asked.id or key]
        private = list(dict.fromkeys([*private, *new]))[-len(new) - _PRIVATE_IDS :]
    scope = caller.scope
    mark = TurnMark(user=scope.user, turn=key, began=clock(), recent=recent, private=private)
    if scope.tenant != DEFAULT_TENANT:
        mark["tenant"] = scope.tenant
    if scope.project:
        mark["project"] = scope.project
    if runtime.execution_info and _follows_another(runtime, scope, key, asked):
        mark["delegated"] = True
    return mark


def _follows_another(runtime: Any, scope: Scope, key: str, asked: AnyMessage) -> bool:
    """Whether an earlier agent of this run had another message, which makes this one a task.

    The cache holds the run object too, so that Python gives its `id` to no other.
    """
    run = id(this_run()), runtime.execution_info.run_id, thread_of(runtime), scope
    task = new_id(path_of(runtime), asked.text)  # It is the same when a node is retried.
    with _lock:
        # The outermost graph is the first, even if a caller reuses `control`.
        if not path_of(runtime):
            _first_in_run.pop(run, None)
        _, first_key, first_task = _first_in_run.setdefault(run, (this_run(), key, task))
    return key != first_key and task != first_task


def this_run() -> object:
    """The same in every step of a run, and in its subgraphs. A resume is another run."""
    return get_runtime().control


def thread_of(runtime: Any) -> str | None:
    info = runtime.execution_info
    return str(info.thread_id) if info and info.thread_id else None


def path_of(runtime: Any) -> str:
    """The nodes through which this graph was reached. Empty for the outermost one."""
    levels = runtime.execution_info.checkpoint_ns.split("|") if runtime.execution_info else []
    return "|".join(level.partition(":")[0] for level in levels[:-1] if not level.isdigit())


def is_called_by_tool(runtime: Any) -> bool:
    return "tools" in path_of(runtime).split("|")


def checkpoint_of(runtime: Any) -> str | None:
    """The outermost graph's checkpoint, as that is the one which an edit forks."""
    if path_of(runtime) and (
        root := get_config()["configurable"].get("checkpoint_map", {}).get("")
    ):
        return str(root)
    return runtime.execution_info.checkpoint_id if runtime.execution_info else None


async def came_as_input(thread: str, exchange: Exchange) -> bool:
    """Whether the thread's latest input had this message. With no checkpointer, none can tell."""
    if not (saver := get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER)):
        return True
    config = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
    latest = {"filter": {"source": "input"}, "limit": 1}
    if is_blocking():
        found = list(saver.list(config, **latest))
    else:
        found = [each async for each in saver.alist(config, **latest)]
    given = [each.checkpoint["channel_values"].get("__start__") for each in found]
    return _holds(given, exchange.messages[0].text)


def _holds(value: object, text: str) -> bool:
    if isinstance(value, str):
        return value == text
    if isinstance(value, Sequence):
        return any(_holds(each, text) for each in value)
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return any(_holds(each, text) for each in fields.values())
