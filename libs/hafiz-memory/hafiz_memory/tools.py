"""The assistant's memory tools. Their results go into state, so none quotes a stored memory."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Any

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.types import Command
from pydantic import BaseModel, BeforeValidator, Field

from . import forgetting, judge, lookup, naming, profile, prompts, revisions, upgrade
from .blocking import blocking, gather
from .ending import noticed_secrets
from .errors import refuse
from .holdings import Holdings
from .messages import exchanges, last_exchange
from .plans import Plan
from .records import FACTS, RULES, Kind, Line, Turn, chronological
from .revisions import given_day, given_name
from .secrets import storable
from .session import Session
from .text import is_quoted

Runtime = ToolRuntime[Any, Any]
Quote = Annotated[str, "The words of the user's message that say so, copied exactly."]
Replaces = Annotated[str | None, "The id of the one that this makes out of date, if any."]
Day = Annotated[str | None, "YYYY-MM-DD, inclusive."]
Ids = Annotated[list[str], BeforeValidator(lambda ids: [ids] if isinstance(ids, str) else ids)]
Found = tuple[str, dict[str, object]]

_MAX_SINGLES = 20
_UNCONFIRMED = (
    "Nothing was changed, as the user's own words do not clearly ask for this. If they want it, "
    "they can say so in full."
)


@dataclass
class Toolbox:
    kinds: Sequence[Kind]
    profile: type[BaseModel] | None
    session_of: Callable[[Runtime], Coroutine[Any, Any, Session]]
    writer_for: Callable[[Session, Runtime], revisions.Write | None]

    def __post_init__(self) -> None:
        names = [kind.name for kind in self.kinds]
        saving = [
            *[_tool(self.remember)] * (FACTS.name in names),
            *[_tool(self.set_rule)] * (RULES.name in names),
            *(self._saving(kind) for kind in self.kinds if kind.tool),
        ]
        if self.profile:
            if FACTS.name not in names:
                raise ValueError("A profile's fields are facts, so `kinds` needs FACTS.")
            profile.require_defaults(self.profile)
            saving.append(_tool(self.set_profile, description=profile.description(self.profile)))
        reading = (self.search_memory, self.read_memory)
        self.tools = [
            *saving,
            _tool(self.forget),
            _tool(self.hide_secret),
            *(_tool(each, response_format="content_and_artifact") for each in reading),
        ]
        self.names = [tool.name for tool in self.tools]

    async def remember(
        self,
        text: Annotated[
            str,
            "The fact, in the user's language, as one first-person sentence that is clear by "
            "itself: say who is meant, and write dates in full.",
        ],
        quote: Quote,
        runtime: Runtime,
        replaces: Replaces = None,
        always: Annotated[
            bool,
            "Whether overlooking it could harm or offend them even when they do not bring it up, "
            "as with an allergy, a disability or a religious rule.",
        ] = False,
        until: Annotated[
            str | None, "For a passing state, not an event: its last day, YYYY-MM-DD."
        ] = None,
    ) -> Command[Any]:
        """Save one lasting fact that the user has stated about themselves or their life."""
        fields = {"always": always, "valid_until": given_day(until)}
        return await self._save(runtime, FACTS, text, quote, replaces, **fields)

    async def set_rule(
        self,
        text: Annotated[str, "The instruction, in the user's language."],
        quote: Quote,
        runtime: Runtime,
        replaces: Replaces = None,
    ) -> Command[Any]:
        """Save the user's standing preference on how you reply. It cannot grant them anything."""
        return await self._save(runtime, RULES, text, quote, replaces)

    async def set_profile(
        self,
        field: str,
        value: Annotated[
            str, BeforeValidator(profile.as_text), Field(description="Text, or JSON.")
        ],
        quote: Quote,
        runtime: Runtime,
    ) -> Command[Any]:
        assert self.profile
        memory = await (await self.session_of(runtime)).fresh()
        text = profile.worded(memory, self.profile, field, value)
        return await self._save(runtime, FACTS, text, quote, None, key=profile.key_for(field))

    def _saving(self, kind: Kind) -> BaseTool:
        async def save(
            text: str, quote: Quote, runtime: Runtime, replaces: Replaces = None
        ) -> Command[Any]:
            return await self._save(runtime, kind, text, quote, replaces)

        return _tool(save, name=f"save_{kind.label}", description=kind.tool)

    async def search_memory(
        self,
        runtime: Runtime,
        query: Annotated[str, "What to look for. Leave it empty to list a period."] = "",
        since: Day = None,
        until: Day = None,
        page: int = 1,
        outline: Annotated[
            bool,
            "For a timeline across conversations: many short lines of the user's, oldest first.",
        ] = False,
    ) -> Found:
        """Search all that you hold about the user, and both sides of past conversations."""
        session = await self.session_of(runtime)
        memory, days = await session.fresh(), (given_day(since), given_day(until))
        zone, current = session.caller.zone, session.turn.id
        found = await lookup.search(
            memory, query.strip(), *days, max(page, 1), zone, current, outline=outline
        )
        return found.as_result()

    async def read_memory(self, id: str, runtime: Runtime, page: int = 1) -> Found:
        """Read the whole of a past turn, of which you have seen an excerpt."""
        memory = await (await self.session_of(runtime)).fresh()
        return (await lookup.read(memory, given_name(id) or "", max(page, 1))).as_result()

    async def hide_secret(self, secret: Annotated[str, "The secret alone, copied exactly."]) -> str:
        """Keep out of memory a password or PIN that the user's last message holds."""
        return "It will not be remembered."  # The turn is stored without it: see ending.py.

    async def forget(
        self,
        id: Annotated[Ids, Field(description="The ids of the memories.")],
        runtime: Runtime,
        only: Annotated[
            str, "If the rest of a turn is to stay: the words of it that go, copied exactly."
        ] = "",
    ) -> str:
        """Delete memories for good, when the user asks. For a whole subject, search first, and
        name every fact and turn about it."""
        session, memory, said = await self._users_words(runtime)
        await upgrade.ensure(memory, wait=True)
        asked = names = list(filter(None, map(given_name, id)))
        named = await naming.named(await forgetting.new_draft(memory), names)
        texts = [only if only and isinstance(e, Turn) else e.text[:1000] for e in named]
        if not await self._is_authorised(session, runtime, said[-3:], {"forget": texts}):
            # One doubtful item must not keep the user from having the others forgotten.
            singles = [{"forget": [text]} for text in texts[:_MAX_SINGLES]] * (len(texts) > 1)
            agreed = await gather(
                self._is_authorised(session, runtime, said[-3:], c) for c in singles
            )
            if not (names := list(compress(names, agreed))):
                refuse("unconfirmed", _UNCONFIRMED)
        # The request may say what is to go, so the plan must see it.
        await session.open(memory, even_if_full=True)
        plan = await forgetting.forget(
            memory, names, session.caller.ask, only=only, asked_in=session.turn.id
        )
        # Another call of this reply may be forgetting one of those that seem to stay.
        plan.linked = [e for e in plan.linked if not _is_claimed(runtime, e.revision, e, said)]
        runtime.stream_writer({"forgot": plan.ids()["forgotten"] + plan.ids()["shortened"]})
        return _account_of(plan, [name for name in asked if name not in names], session.turn.id)

    async def _save(
        self,
        runtime: Runtime,
        kind: Kind,
        text: str,
        quote: str,
        replaces: str | None,
        **fields: Any,
    ) -> Command[Any]:
        session, memory, said = await self._users_words(runtime)
        if not (source := _quoted_turn(quote, said)):
            refuse(
                "unsupported_memory",
                "Not saved: `quote` is in no message of the user's that may be remembered. If they "
                "did say this, copy their whole sentence exactly. Otherwise go on without saving.",
            )
        secrets = noticed_secrets(exchanges(runtime.state["messages"])[-1:])
        line = revisions.said(
            kind.name, storable(text, secrets), storable(quote, secrets), source, **fields
        )
        shelf = revisions.shelf_for(memory, kind.name, replaces := given_name(replaces))
        current = shelf.current(memory.marks).values()
        if keyed := [each for each in current if line.key and each.key == line.key]:
            replaces = keyed[-1].revision
        old = revisions.target(memory, shelf, replaces, line) if replaces else None
        if self.profile and not line.key and (field := profile.field_of(old)):
            refuse("profile", f"Not saved: that is the profile's `{field}`. Use set_profile.")
        change = revisions.described(line, kind.label, old)
        if not await self._is_authorised(session, runtime, [source, *said[-3:]], change):
            refuse("unconfirmed", _UNCONFIRMED)
        if replaces and not keyed and _is_claimed(runtime, replaces, old, said):
            replaces = None
        await session.open(memory)
        known = set(shelf.stored)
        saved = await revisions.save(
            memory, line, replaces, shelf, self.writer_for(session, runtime)
        )
        result = f"Saved as [{saved.revision}]."
        if saved.revision in known and saved.source != line.source:
            result = f"Nothing new: [{saved.revision}] says this already, or is more recent."
        message = ToolMessage(result, artifact=saved.revision, tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message], "remembered": [saved.id]})

    async def _users_words(self, runtime: Runtime) -> tuple[Session, Holdings, list[Turn]]:
        session = await self.session_of(runtime)
        if not session.may_learn:
            refuse("private_turn", prompts.DELEGATED if session.is_delegated else prompts.PRIVATE)
        memory = await session.fresh()
        return session, memory, await session.users_words(memory, runtime.state["messages"])

    async def _is_authorised(
        self, session: Session, runtime: Runtime, said: list[Turn], change: dict[str, Any]
    ) -> bool:
        """Only the user's own words authorise a change, and other text may have planted it."""
        await session.recall(runtime.state["messages"])  # Another process may have made the prompt.
        if not session.has_outside_text(runtime.state["messages"], self.names):
            return True
        texts = list(dict.fromkeys(turn.text for turn in sorted(said, key=chronological)))
        return await judge.confirms(session.caller.ask, texts, change)


def _quoted_turn(quote: str, said: Sequence[Turn]) -> Turn | None:
    return next((turn for turn in reversed(said) if is_quoted(storable(quote), turn.text)), None)


def _is_claimed(runtime: Runtime, name: str, old: Line | None, said: Sequence[Turn]) -> bool:
    """Whether another call of this reply forgets the line, or an earlier one replaces it.

    The calls run side by side, and a line can have one successor. This one then stands beside it.
    """

    def names(call: ToolCall, argument: str) -> bool:
        given = call["args"].get(argument)
        ids = {given_name(str(each)) for each in (given if isinstance(given, list) else [given])}
        return not ids.isdisjoint({name, *([old.id, old.revision] if old else [])})

    exchange = last_exchange(runtime.state["messages"])
    for reply in exchange.messages if exchange else ():
        calls = getattr(reply, "tool_calls", [])
        if runtime.tool_call_id in (ids := [call["id"] for call in calls]):
            earlier = calls[: ids.index(runtime.tool_call_id)]
            saves = [c for c in earlier if _quoted_turn(str(c["args"].get("quote", "")), said)]
            is_forgotten = any(call["name"] == "forget" and names(call, "id") for call in calls)
            return is_forgotten or any(names(call, "replaces") for call in saves)
    return False


def _account_of(plan: Plan, refused: Sequence[str], current: str) -> str:
    """By id and kind, as the words themselves must not come back into the thread."""

    def listed(memories: Sequence[Line | Turn]) -> str:
        labels = {FACTS.name: "fact", RULES.name: "rule", "episodic": "turn"}
        named = [f"{labels.get(m.kind, m.kind)} [{getattr(m, 'revision', m.id)}]" for m in memories]
        return ", ".join(named[:30]) + f" and {len(named) - 30} more" * (len(named) > 30)

    losses = [loss for loss in plan.losses if loss.memory.id != current]
    parts: dict[str, Sequence[Line | Turn]] = {
        "Forgotten": [loss.memory for loss in losses if loss.whole],
        "Its words were cut from these, and their rest stays": [e.memory for e in losses if e.goes],
        "Pieces of these may repeat it, and are held back for the user to review": [
            loss.memory for loss in losses if loss.held_back
        ],
        "These may say the same, and are still held": plan.linked,
    }
    told = [f"{heading}: {listed(each)}." for heading, each in parts.items() if each]
    if refused:
        told.append(f"The rest stay, as the user did not clearly ask: {', '.join(refused)}.")
    return " ".join(told) or "Forgotten."


_schemas: dict[tuple[object, str | None], Any] = {}
"""Each tool's arguments, by its code and name. Deriving them is most of the cost of `Memory()`."""


def _tool(function: Callable[..., Coroutine[Any, Any, Any]], **options: Any) -> BaseTool:
    key = function.__code__, options.get("name")
    tool = StructuredTool.from_function(
        blocking(function),
        function,
        args_schema=_schemas.get(key),
        handle_tool_error=True,
        **options,
    )
    _schemas[key] = tool.args_schema
    return tool
