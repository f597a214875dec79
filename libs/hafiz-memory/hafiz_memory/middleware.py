"""Where memory meets an agent's turn: recall before the model is called, and a record after."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.types import AgentState, OmitFromInput, PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.store.base import PutOp
from langgraph.types import Command
from pydantic import BaseModel

from . import ending, forgetting, requests, runs, views
from .beginning import begin
from .blocking import awaitable, run
from .caller import Caller, default_caller
from .client import MemoryClient
from .formats import Embedder, Json
from .judge import asking
from .messages import exchanges, last_exchange
from .provenance import Sources
from .records import KINDS, Kind, Limits, Line, Turn
from .reflect import is_rejection
from .runs import State, TurnMark
from .scope import Scope
from .session import Session, Sessions, Write, Writer
from .store import Portable
from .tools import Toolbox

ToolResult = ToolMessage | Command[Any]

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
        self._sessions = Sessions(lambda: self._limits().cache_bytes // 4)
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
            profile=self._toolbox.profile,
            limits=self._limits(),
            zone=caller.zone,
            embedder=self._embedder,
            stand=stand if self._sources else None,
        )

    async def as_held(
        self, messages: list[AnyMessage], state: State, runtime: Any
    ) -> list[AnyMessage]:
        """The messages without what was forgotten, for a summariser that runs before `Memory`."""
        if not self._is_in_turn(state, runtime):
            return messages
        session = await self._session(state, runtime)
        return await views.as_held(session.memory, session.thread, messages, session.turn.id)

    def before_agent(self, state: MemoryState, runtime: Any) -> dict[str, Any] | None:
        """Mark the turn before anything can fail, so that a private message stays private."""
        if not last_exchange(state["messages"]):
            return None
        mark = runs.next_mark(state, runtime, self.caller(state, runtime))
        return {"memory_turn": mark} if mark else None

    async def abefore_agent(self, state: MemoryState, runtime: Any) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        if not self._is_in_turn(request.state, request.runtime):
            return await handler(request)
        self._agents_model = request.model
        session = await self._session(request.state, request.runtime)
        sent, stamp = await requests.with_memory(session, request, self._toolbox.names)
        self._sessions.keep(_key(request.state, request.runtime), session)  # Recall made it larger.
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
        if self._is_in_turn(state, runtime):
            session = await self._session(state, runtime, catch_up=False)
            self._sessions.keep(_key(state, runtime), None)
            if state["messages"][-1].response_metadata.get("incomplete") != "refusal":
                await self._close(session, state, runtime, failed=False)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        is_own = request.tool_call["name"] in self._toolbox.names
        try:
            with nullcontext() if is_own else _as_tool_of((self, request)):
                result = await handler(request)
        except ParentCommand:
            await self.aafter_agent(request.state, request.runtime)
            raise
        if isinstance(result, Command) and result.graph == Command.PARENT:
            # A hand-over to another agent leaves this one at once, without its `after_agent`.
            await self.aafter_agent(request.state, request.runtime)
        return result

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        return run(self.awrap_model_call(request, awaitable(handler)))

    def after_agent(self, state: MemoryState, runtime: Any) -> None:
        run(self.aafter_agent(state, runtime))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        return run(self.awrap_tool_call(request, awaitable(handler)))

    async def _close(self, session: Session, state: State, runtime: Any, *, failed: bool) -> None:
        if session.is_delegated:
            return
        names, turn = self._toolbox.names, None
        if session.may_learn:
            turn = ending.finished(session, state, names, self._sources, failed=failed)
        if (now := exchanges(state["messages"])[-1]).calls:  # A tool may have changed memory.
            await session.memory.load()
        if not await ending.store(session, turn, self._writer(session, runtime)):
            runtime.stream_writer({"memory_full": True})
        for secret in ending.noticed_secrets([now]) if turn else ():  # A fact may quote it.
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

    def _is_in_turn(self, state: State, runtime: Any) -> bool:
        return bool(last_exchange(state["messages"]) or self._begun(state, runtime))

    def _begun(self, state: State, runtime: Any) -> Session | None:
        """The session of the turn in progress, if this process has one.

        Within one run it holds even if a summary has replaced the user's message. After a pause it
        holds only if that message is still the last, as the user may have sent another.
        """
        session = self._sessions.get(_key(state, runtime))
        if session and (session.run is runs.this_run() or session.is_last_in(state["messages"])):
            return session
        return None

    async def _session(self, state: State, runtime: Any, *, catch_up: bool = True) -> Session:
        caller, key = self.caller(state, runtime), _key(state, runtime)
        session = self._begun(state, runtime)
        if not session or session.caller.scope.in_project(None) != caller.scope.in_project(None):
            is_delegated = _delegator.get() is not None or runs.is_called_by_tool(runtime)
            memory = self.client(caller, runtime).unread()
            session = await begin(memory, caller, state, runtime, is_delegated=is_delegated)
            self._sessions.keep(key, session)
        elif catch_up and not isinstance(runtime, ToolRuntime):  # A tool loads its own copy.
            await session.catch_up(runtime.execution_info and runtime.execution_info.task_id)
        if not (session.caller.ask or self._caller) and self._agents_model:
            session.caller = replace(session.caller, ask=asking(self._agents_model))
        return session


def _key(state: State, runtime: Any) -> object:
    """Tells a turn in progress from every other."""
    mark, thread = runs.mark_of(state), runs.thread_of(runtime)
    return id(runtime.store), thread, *map(mark.get, ("tenant", "user", "began", "turn"))


@contextmanager
def _as_tool_of(agent: tuple[Memory, ToolCallRequest] | None) -> Iterator[None]:
    token = _delegator.set(agent)
    try:
        yield
    finally:
        _delegator.reset(token)
