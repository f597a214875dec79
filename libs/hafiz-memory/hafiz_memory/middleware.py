"""Where memory meets an agent's turn: recall before the model is called, and a record after."""

import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from itertools import takewhile
from typing import Annotated, Any, NotRequired

from cachetools import TTLCache
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.types import AgentState, OmitFromInput, PrivateStateAttr
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.store.base import PutOp
from langgraph.types import Command
from pydantic import BaseModel

from . import forgetting, requests, views
from .blocking import awaitable, run
from .caller import Caller, default_caller
from .client import MemoryClient
from .formats import Embedder, Json
from .judge import asking
from .messages import is_typed, last_exchange, turn_id
from .provenance import Sources
from .records import KINDS, Kind, Limits, Line, Turn, clock
from .reflect import is_rejection
from .scope import DEFAULT_TENANT, Scope
from .session import (
    Session,
    TurnMark,
    Write,
    Writer,
    is_called_by_tool,
    noticed_secrets,
    thread_of,
)
from .store import Portable
from .tools import Toolbox

State = Mapping[str, Any]
ToolResult = ToolMessage | Command[Any]

_PRIVATE_IDS = 20  # Every checkpoint holds these. An earlier one has no turn to be learned from.
_delegator: ContextVar[tuple["Memory", ToolCallRequest] | None] = ContextVar("tool", default=None)
"""The agent whose tool is running. Another agent that runs within it is its sub-agent."""


def _latest(left: Sequence[str] | None, right: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys([*(left or ()), *(right or ())][::-1]))[:50][::-1]


class MemoryState(AgentState[Any]):
    remembered: NotRequired[Annotated[list[str], OmitFromInput, _latest]]
    """Merges. The ids of the last 50 facts and rules that this conversation saved."""

    memory_turn: NotRequired[Annotated[TurnMark, PrivateStateAttr]]
    """Overwritten as each turn begins."""


class Memory(AgentMiddleware[MemoryState, Any]):
    """Long-term memory for an agent that has a store.

    What is recalled goes into the model's request and never into state, where it would outlive a
    `forget`. A run that resumes after a pause keeps its user, and stays private if it was. A
    sub-agent sees the user's memory and changes none of it.

    Args:
        scope: From the runtime to whose memory a run uses. By default the token's user, else the
            context's `user_id`, in the context's `project`.
        caller: In place of `scope`: from the state and the runtime to all the terms of a run.
        kinds: The kinds of one-line memory. Add your own to `KINDS`.
        profile: A model whose fields the assistant fills. `MemoryClient.profile` reads them.
        limits: The room that memory has in a prompt, in the store and in this process.
        model: Answers memory's own questions, in place of the agent's model.
        sources: Ties replies to the documents that they drew on.
        embedder: The store's embedder, so that a change of it is noticed.
        writers: By kind's name, what stores the memories of a turn, in place of a plain write.
    """

    state_schema = MemoryState

    def __init__(
        self,
        *,
        scope: Callable[[Any], Scope] | None = None,
        caller: Callable[[State, Any], Caller] | None = None,
        kinds: Sequence[Kind] = KINDS,
        profile: type[BaseModel] | None = None,
        limits: Limits | Callable[[], Limits] = Limits,
        model: BaseChatModel | None = None,
        sources: Sources | None = None,
        embedder: Embedder | None = None,
        writers: Mapping[str, Writer] | None = None,
    ) -> None:
        self._scope, self._caller, self._kinds, self._model = scope, caller, kinds, model
        self._limits = limits if callable(limits) else lambda: limits
        self._sources, self._embedder, self._writers = sources, embedder, writers or {}
        self._toolbox = Toolbox(kinds, profile, lambda r: self._session(r.state, r), self._writer)
        self.tools = self._toolbox.tools
        self._lock = threading.Lock()
        self._sessions: TTLCache[object, tuple[Session, int]] | None = None
        self._agents_model: BaseChatModel | None = None

    def caller(self, state: State, runtime: Any) -> Caller:
        """Who this run is for. A thread stays in the project in which it began."""
        if (above := _delegator.get()) and not self._scope:
            with _as_tool_of(None):
                return above[0].caller(above[1].state, above[1].runtime)
        if self._caller:
            caller = self._caller(state, runtime)
        else:
            caller = default_caller(state, runtime, self._scope)
        if mark := state.get("memory_turn"):
            caller = replace(caller, scope=caller.scope.in_project(mark.get("project")))
        if "cron_id" in get_config()["configurable"]:  # Its prompt is not the user's word.
            caller = replace(caller, learn=False)
        return replace(caller, ask=asking(self._model)) if self._model else caller

    def client(self, caller: Caller, runtime: Any) -> MemoryClient:
        """The caller's memory in the run's store, set up as this middleware is."""

        async def stand(passages: list[Json]) -> list[bool]:
            assert self._sources
            return await self._sources.stand(runtime, caller.scope.user, passages)

        return MemoryClient(
            runtime.store,
            caller.scope,
            model=caller.ask,
            admin=caller.is_admin,
            kinds=self._kinds,
            limits=self._limits(),
            zone=caller.zone,
            embedder=self._embedder,
            stand=stand if self._sources else None,
        )

    async def as_held(
        self, messages: list[AnyMessage], state: State, runtime: Any
    ) -> list[AnyMessage]:
        """The messages without what was forgotten, for a summary. The model's own are so anyway."""
        if not last_exchange(state["messages"]):
            return messages
        session = await self._session(state, runtime)
        return await views.as_held(session.memory, session.thread, messages, session.turn.id)

    def before_agent(self, state: MemoryState, runtime: Any) -> dict[str, Any] | None:
        """Mark the turn before anything can fail, so that a private message stays private."""
        messages, before = state["messages"], state.get("memory_turn") or TurnMark()
        if not (now := last_exchange(messages)):
            return None
        asked, recent = now.messages[0], before.get("recent", [])
        caller, info = self.caller(state, runtime), runtime.execution_info
        key = turn_id(thread_of(runtime), asked, nonce=info.task_id if info else str(clock()))
        is_marked = key in recent or asked.id in before.get("private", []) or "turn" in now.stamp
        if is_marked and before and messages[-1].type == "ai":
            return None  # The run brought no message, or its message was turned away.
        earlier = messages[: -len(now.messages)]
        # A summary may hold a private turn, and only a clearing of the messages is sure to drop it.
        private = [name for name in before.get("private", []) if earlier or name == asked.id]
        if caller.learn:
            recent = [*(name for name in recent[-9:] if name != key), key]
        else:
            along = takewhile(is_typed, reversed(earlier))  # Several may come in one run.
            new = [*(message.id for message in along if message.id), asked.id or key]
            private = list(dict.fromkeys([*private, *new]))[-len(new) - _PRIVATE_IDS :]
        mark = TurnMark(
            user=caller.scope.user, turn=key, began=clock(), recent=recent, private=private
        )
        if caller.scope.tenant != DEFAULT_TENANT:
            mark["tenant"] = caller.scope.tenant
        if caller.scope.project:
            mark["project"] = caller.scope.project
        return {"memory_turn": mark}

    async def abefore_agent(self, state: MemoryState, runtime: Any) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        if not last_exchange(request.state["messages"]):
            return await handler(request)
        session, self._agents_model = (
            await self._session(request.state, request.runtime),
            request.model,
        )
        sent, stamp = await requests.with_memory(session, request, self._toolbox.names)
        self._keep(self._key(request.state, request.runtime), session)
        try:
            return requests.stamped(await handler(sent), stamp)
        except (GraphBubbleUp, ValueError):  # a pause, or a refusal of the request
            raise
        except Exception as error:
            # A prompt that the provider rejected would spoil every turn that recalled it.
            if not is_rejection(error):
                await self._close(session, request.state, request.runtime, failed=True)
            raise

    async def aafter_agent(self, state: MemoryState, runtime: Any) -> None:
        if last_exchange(messages := state["messages"]):
            session = await self._session(state, runtime, catch_up=False)
            self._keep(self._key(state, runtime), None)
            if messages[-1].response_metadata.get("incomplete") != "refusal":
                await self._close(session, state, runtime, failed=False)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        with self._running(request):
            return await handler(request)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        return run(self.awrap_model_call(request, awaitable(handler)))

    def after_agent(self, state: MemoryState, runtime: Any) -> None:
        run(self.aafter_agent(state, runtime))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        with self._running(request):
            return handler(request)

    def _running(self, request: ToolCallRequest) -> AbstractContextManager[None]:
        is_own = request.tool_call["name"] in self._toolbox.names
        return nullcontext() if is_own else _as_tool_of((self, request))

    async def _close(self, session: Session, state: State, runtime: Any, *, failed: bool) -> None:
        if session.is_delegated:
            return
        names, turn = self._toolbox.names, None
        if session.may_learn:
            turn = session.finished(state, names, self._sources, failed=failed)
        if (now := last_exchange(state["messages"])) and now.calls:  # They may have written.
            await session.memory.load()
        if not await session.close(turn, self._writer(session, runtime)):
            runtime.stream_writer({"memory_full": True})
        for secret in noticed_secrets([now]) if turn and now else ():  # A fact may quote it.
            await forgetting.hide(session.memory, secret, [session.turn])

    def _writer(
        self, session: Session, runtime: Any
    ) -> Callable[[Line | Turn, list[PutOp]], Awaitable[None]]:
        async def write(record: Line | Turn, puts: list[PutOp]) -> None:
            store = Portable(runtime.store)
            if writer := self._writers.get(record.kind):
                await writer(Write(record, puts, session.caller), replace(runtime, store=store))
            else:
                await store.abatch(puts)

        return write

    async def _session(self, state: State, runtime: Any, *, catch_up: bool = True) -> Session:
        caller, key = self.caller(state, runtime), self._key(state, runtime)
        with self._lock:
            session, _ = self._sessions.get(key, (None, 0)) if self._sessions else (None, 0)
        if session and catch_up and not hasattr(runtime, "tool_call_id"):
            await session.catch_up(runtime.execution_info and runtime.execution_info.task_id)
        if not session:
            is_delegated = _delegator.get() is not None or is_called_by_tool(runtime)
            memory = self.client(caller, runtime).unread()
            session = await Session.begin(memory, caller, state, runtime, is_delegated=is_delegated)
            self._keep(key, session)
        if not (session.caller.ask or self._caller) and self._agents_model:
            session.caller = replace(session.caller, ask=asking(self._agents_model))
        return session

    def _key(self, state: State, runtime: Any) -> object:
        mark, now = state.get("memory_turn") or {}, last_exchange(state["messages"])
        turn = now and turn_id(thread_of(runtime), now.messages[0])
        return id(runtime.store), mark.get("tenant"), mark.get("user"), mark.get("began"), turn

    def _keep(self, key: object, session: Session | None) -> None:
        """Between the steps of a turn. Another process, or a later resume, begins it anew."""
        with self._lock:
            if self._sessions is None:
                room = self._limits().cache_bytes // 4
                self._sessions = TTLCache(room, 600, getsizeof=lambda entry: entry[1])
            self._sessions.pop(key, None)
            if session and (size := session.size) <= self._sessions.maxsize:
                self._sessions[key] = session, size


@contextmanager
def _as_tool_of(agent: tuple[Memory, ToolCallRequest] | None) -> Iterator[None]:
    token = _delegator.set(agent)
    try:
        yield
    finally:
        _delegator.reset(token)
