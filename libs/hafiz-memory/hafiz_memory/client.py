"""Everything that can be done with one user's memory, from a node, a route or a script."""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, tzinfo
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage
from langgraph.store.base import BaseStore
from pydantic import BaseModel

from . import (
    erasing,
    exporting,
    forgetting,
    importing,
    listing,
    profile,
    prompts,
    ratings,
    recall,
    reembedding,
    revisions,
    studying,
    team,
    threads,
    turns,
    upgrade,
)
from . import store as io
from .blocking import blocking
from .errors import refuse
from .exporting import Export
from .formats import Embedder
from .holdings import Holdings, Stand
from .judge import Ask, asking
from .marks import Project
from .migrations import MEMORY
from .plans import Plan
from .profile import Profile
from .prompts import Recall
from .recall import AnyHit
from .records import (
    EPISODIC,
    KINDS,
    LESSONS,
    MAX_TURN_CHARS,
    Kind,
    Limits,
    Line,
    Rating,
    Source,
    Thumb,
    Turn,
    clock,
    new_id,
    now,
)
from .reflect import Learned, Reflector
from .scope import PRIVATE, USERS, Scope, unlabel
from .secrets import secrets_in, storable
from .shelves import Shelf
from .studying import Study
from .threads import Thread


class MemoryClient:
    """One user's memory in a LangGraph store. Each method has an async twin, such as `arecall`.

    A client holds no data, so make one wherever it is needed.

    Args:
        store: With an `index`, memories are found by meaning as well as by keyword.
        scope: Whose memory it is.
        model: Finds paraphrases of what is forgotten, and reflects.
        admin: Whether it may change the team's memory, and lines that have a `key`.
        kinds: The kinds of one-line memory. Add your own to `KINDS`.
        profile: The model that an edit of a profile's field is checked against.
        limits: The room that memory has in a prompt, in the store and in this process.
        zone: The user's time zone, in which days are told.
        embedder: The store's embedder, so that a change of it is noticed.
        stand: Says whether the passages that a reply drew on are unchanged and readable.
    """

    def __init__(
        self,
        store: BaseStore | None,
        scope: Scope,
        *,
        model: BaseChatModel | Ask | None = None,
        admin: bool = False,
        kinds: Sequence[Kind] = KINDS,
        profile: type[BaseModel] | None = None,
        limits: Limits | None = None,
        zone: tzinfo = UTC,
        embedder: Embedder | None = None,
        stand: Stand | None = None,
    ) -> None:
        if not scope.user:
            refuse("no_user", "Memory needs a user, and this scope names none.")
        self.scope, self._is_admin, self._zone = scope, admin, zone
        self._profile = profile
        self._ask = asking(model) if isinstance(model, BaseChatModel) else model
        data_format = replace(MEMORY, embedder=embedder)
        self._unread = Holdings(
            io.require_supported(store), scope, kinds, limits or Limits(), data_format, stand
        )

    async def holdings(self, *, whole: bool = True) -> Holdings:
        """Read the lines and marks. `whole` waits until an earlier release's turns are indexed."""
        memory = self.unread()
        await memory.load()
        await upgrade.ensure(memory, wait=whole)
        await forgetting.finish(memory)
        return memory

    def unread(self) -> Holdings:
        """Holdings for which nothing has been read yet."""
        return replace(self._unread)

    # Saving

    async def aremember(
        self,
        text: str,
        *,
        kind: str = "fact",
        when: str | None = None,
        always: bool = False,
        until: date | str | None = None,
        key: str | None = None,
        for_team: bool = False,
    ) -> Line:
        """Save a `fact`, a `rule`, a `lesson`, or a line of a kind of your own.

        Args:
            when: When a lesson applies, or the question that a fact answers.
            always: Whether a fact matters whatever the subject, as an allergy does.
            until: A fact's last day.
            key: For admins. Saving under it again replaces the line, and the user cannot.
            for_team: For admins. It then applies to every user of the tenant.
        """
        self._require_admin(for_team or bool(key))
        memory = await self.holdings(whole=False)
        if (kind := memory.kind_named(kind)) == EPISODIC:
            refuse("unknown_kind", "Turns are added with `import` or `record`.")
        if kind == LESSONS.name and not when:
            refuse("missing_argument", "A lesson needs `when`.")
        day = revisions.given_day(str(until or ""))
        line = revisions.said(kind, text, when=when, always=always, valid_until=day, key=key)
        shelf = memory.team if for_team else memory.account if key else memory.shelf(kind)
        keyed = (e.revision for e in shelf.current(memory.marks).values() if key and e.key == key)
        return await revisions.save(memory, line, next(keyed, None), shelf)

    async def arecord(
        self,
        text: str,
        reply: str = "",
        *,
        thread: str | None = None,
        at: datetime | str | None = None,
    ) -> Turn:
        """Store one turn: what the user said, and the reply. With `at`, a replay adds nothing."""
        if not text.strip() or max(len(text), len(reply)) > MAX_TURN_CHARS:
            refuse("memory_size", f"A turn needs from 1 to {MAX_TURN_CHARS:,} characters a side.")
        said_at = at.isoformat() if isinstance(at, datetime) else at or now()
        name = str(thread) if thread else threads.of_day(said_at, self.scope.project)
        began = clock()
        memory = await self.holdings(whole=False)
        known = (await Thread.read_many(memory, [name])).get(name)
        memory = await memory.in_project(known.project) if known else memory
        turn = Turn(
            id=new_id("recorded", name, said_at, text),
            text=storable(text),
            reply=storable(reply, secrets_in(text)),
            at=said_at,
            order=began,
            began=began,
            ended=began,
            thread=name,
            parent=known.tip if known else None,
            outcome="answered",
            project=memory.scope.project,
        )
        if at and (stored := await memory.turns([turn.id])):
            return stored[turn.id]
        await memory.require_room(len(turn.text) + len(turn.reply))
        return await turns.record(memory, turn, [Thread.after(turn).put(memory.scope)])

    async def aimport_items(self, items: Iterable[Any]) -> builtins.list[Line | Turn]:
        """Store `{text, reply, at, ref, thread, kind}` objects, or an export's `memories`.

        Nothing is written unless every item is valid, and nothing twice. Returns what is new.
        """
        given = [Export.as_item(i) if isinstance(i, Line | Turn) else i for i in items]
        return await importing.import_items(await self.holdings(), given)

    # Reading

    async def arecall(self, message: str, *, earlier: Sequence[str] = ()) -> Recall:
        """All that a prompt would be given for this message. `earlier` has those before it."""
        queries = recall.queries_for([*earlier, message])
        return await prompts.recalled(await self.holdings(whole=False), queries, (), self._zone)

    async def asearch(
        self, query: str, *, limit: int = 10, offset: int = 0
    ) -> builtins.list[AnyHit]:
        """Memories of every kind, best first. A hit is `close` if it really matches."""
        memory, end = await self.holdings(), offset + min(limit, 1000)
        hits = (await recall.search(memory, query.strip(), end))[offset:end]
        await recall.discount_vague(memory, hits, end)
        return hits

    async def alist(
        self,
        *,
        kind: str | None = None,
        limit: int | None = None,
        offset: int = 0,
        for_team: bool = False,
        edited_away: bool = False,
        held_back: bool = False,
    ) -> builtins.list[Line | Turn]:
        """What is held, oldest first, with what awaits approval.

        `limit` keeps the newest, after skipping `offset` newer ones. `edited_away` lists instead
        what no longer counts because its message was edited. `held_back` lists only what has pieces
        that may repeat something forgotten. With no project, it covers them all.
        """
        memory = await self.holdings()
        wanted = listing.Wanted(kind and memory.kind_named(kind), limit, offset, edited_away)
        if for_team:
            return await listing.of_team(memory, wanted, self._zone, with_proposals=self._is_admin)
        if held_back:
            return wanted.of(await listing.held_back(await self._spaces(memory)))
        return await listing.of_user(await self._spaces(memory), wanted, self._zone)

    async def ahistory(
        self, id: str | None = None, *, for_team: bool = False
    ) -> builtins.list[Line | Turn]:
        """The revisions of one line or of all, each held from `at` to `until`; or one turn."""
        spaces = await self._spaces(await self.holdings())
        shelves = [spaces[0].team] if for_team else listing.shelves_of(spaces)
        return await listing.history(spaces, shelves, id)

    async def aexplain(
        self, thread: str, reply: str | None = None, *, question: str | None = None
    ) -> builtins.list[Line | Turn]:
        """The memories that were shown to the model for a reply, which need not have used them.

        `reply` or `question` is a message's id. Without one, it is the last stored reply.
        """
        memory = await threads.holding(await self.holdings(), thread)
        if not (turn := await ratings.turn_with(memory, thread, reply, question)):
            refuse(
                "unknown_reply",
                "Memory does not hold that reply: it is private, forgotten or unknown.",
            )
        return await listing.named(memory, turn.shown)

    async def aprofile(self, model: type[Profile]) -> Profile:
        """The fields that `Memory(profile=model)` has filled, validated."""
        return profile.read(await self.holdings(whole=False), model)

    async def aexport(
        self, conversations: Mapping[str, Sequence[AnyMessage]] | None = None
    ) -> Export:
        """All that `erase` would delete. Give threads' messages to have them in it too."""
        return await exporting.export(await self.holdings(), conversations or {})

    async def aprojects(self) -> builtins.list[str]:
        """The names of the projects in which the user has stored something."""
        return sorted(mark.id for mark in (await self.unread().load_marks()).of(Project))

    async def ausers(self) -> builtins.list[str]:
        """For admins: everyone in the tenant about whom something is stored."""
        self._require_admin()
        store, roots = self._unread.store, map(self.scope.shared, (USERS, PRIVATE))
        return sorted({unlabel(each) for at in roots for each in await io.labels_under(store, at)})

    # Changing

    async def aedit(
        self,
        revision: str,
        text: str,
        *,
        when: str | None = None,
        until: date | str | None = None,
        for_team: bool = False,
    ) -> Line:
        """Correct a line. Naming an outdated revision is a conflict.

        It keeps a last day that is still to come. One that has passed is dropped.
        """
        async with forgetting.changing(self.unread()):
            memory, shelf, old = await self._line(revision, for_team)
            today = datetime.now(self._zone).date().isoformat()
            kept = None if prompts.has_ended(old, today) else old.valid_until
            day = kept if until is None else revisions.given_day(str(until))
            field = profile.field_of(old)
            worded = profile.edited(memory, self._profile, field, text) if field else text
            line = revisions.said(old.kind, worded, text, when=when, valid_until=day)
            return await revisions.save(memory, line, revision, shelf)

    async def arollback(self, revision: str, *, for_team: bool = False) -> Line:
        """Make an earlier revision current again, as a new one, so that history stays whole."""
        async with forgetting.changing(self.unread()):
            memory, shelf, current = await self._line(revision, for_team)
            if not (earlier := shelf.lines(memory.marks).get(revision)):
                refuse("unknown_id", f"No revision has the id {revision!r}.")
            restored = earlier.but(at=now(), source=Source(), also=[])
            return await revisions.revise(memory, shelf, current, restored)

    async def aapprove(self, id: str, *, for_team: bool = False) -> Line | Turn | None:
        """Accept a proposed rule or a team's lesson, or release what is held back of a memory."""
        return await self._decide(id, "active", for_team)

    async def areject(self, id: str, *, for_team: bool = False) -> Line | Turn | None:
        """Turn down a proposal, or delete what is held back of a memory."""
        return await self._decide(id, "rejected", for_team)

    async def arate(
        self,
        thread: str,
        rating: Thumb | None,
        comment: str = "",
        *,
        reply: str | None = None,
        question: str | None = None,
        sources: Sequence[str] | None = None,
    ) -> Rating:
        """Rate a thread's last reply, or the one with the id `reply`. None takes a rating back.

        The comment is a lesson at once. `sources` names the reply's sources for the admins' report.
        """
        if rating not in ("up", "down", None):
            refuse("rating", "A rating is up, down or None.")
        async with forgetting.changing(self.unread()):
            memory, name = await self.holdings(), str(thread)
            return await ratings.rate(memory, name, reply, question, rating, comment, sources)

    async def areflect(
        self, thread: str | None = None, *, quiet_seconds: float = 0, model_name: str | None = None
    ) -> Learned:
        """Learn missed facts, lessons and proposed rules, with one model call a conversation.

        Without `thread`, from each conversation of the last week that has new turns, has been quiet
        for `quiet_seconds` and, if `model_name` is given, was had with that model.
        """
        if not self._ask:
            refuse("no_model", "Reflection needs a model: give `model` to Memory or MemoryClient.")
        reflector = Reflector(self._ask, self._zone, model_name)
        return await reflector.run(await self.holdings(), thread, quiet_seconds)

    async def alearn(
        self, *, preview: bool = False, limit: int | None = None, again: bool = False
    ) -> Study:
        """Learn facts, rules and lessons from imported turns. It goes on where it last stopped.

        Args:
            preview: Call no model, and only say in `calls_left` how many calls it will take.
            limit: Stop after so many calls.
            again: Begin at the first imported turn, as for a better model.
        """
        if not self._ask:
            refuse("no_model", "Learning needs a model: give `model` to Memory or MemoryClient.")
        reflector = Reflector(self._ask, self._zone, is_import=True)
        memory = await self.holdings()
        return await studying.study(memory, reflector, 0 if preview else limit, again=again)

    # Deleting

    async def aforget(
        self,
        ids: str | Sequence[str],
        *,
        only: str = "",
        preview: bool = False,
        for_team: bool = False,
    ) -> Plan:
        """Delete memories, what derives from them and the pieces that repeat them.

        Nothing goes if an id is unknown. `only` limits the named turns to those words of theirs.
        `preview` returns the same plan, and deletes nothing.
        """
        self._require_admin(for_team)
        memory, names = await self.holdings(), [ids] if isinstance(ids, str) else [*ids]
        is_accounts = self._is_admin and names and all(n in memory.account.stored for n in names)
        if for_team or is_accounts:
            return await forgetting.forget_admins_lines(
                memory, names, for_team=for_team, preview=preview
            )
        for space in await memory.everywhere():
            await exporting.include_strays(space, if_few=True)
            await turns.embed_waiting(space)  # Paraphrases are found by their vectors.
        return await forgetting.forget(memory, names, self._ask, only=only, preview=preview)

    async def aerase(self) -> int | None:
        """Delete all that the store has of the user or, if the scope names one, of that project.

        Returns how many memories there were, or None if nothing at all was stored.
        """
        return await erasing.erase(self.unread())

    async def areembed(self) -> int:
        """Embed again whatever another `embedder` indexed. Returns how many records that was."""
        return await reembedding.reembed(await self.holdings())

    async def _decide(
        self, name: str, status: Literal["active", "rejected"], for_team: bool
    ) -> Line | Turn | None:
        self._require_admin(for_team)
        async with forgetting.changing(self.unread()):
            memory = await self.holdings()
            if for_team:
                return await team.decide(memory, name, approved=status == "active")
            spaces = await self._spaces(memory)
            for space, shelf in ((each, shelf) for each in spaces for shelf in each.own):
                if (line := revisions.find(space, shelf, name)) and line.status == "proposed":
                    return await revisions.decide(space, shelf, line, status)
        await forgetting.decide_held(memory, name, is_repeat=status == "rejected")
        found = [
            await listing.named(space, [name])
            for space in await self._spaces(await self.holdings())
        ]
        return next((each for own in found for each in own), None)

    async def _line(self, name: str, for_team: bool) -> tuple[Holdings, Shelf, Line]:
        for space in await self._spaces(await self.holdings(whole=False)):
            for shelf in [space.team] if for_team else space.shelves[1:]:
                if line := revisions.find(space, shelf, name):
                    self._require_admin(shelf.place.owner != "user")
                    return await space.in_project(shelf.place.scope.project), shelf, line
        refuse("unknown_id", f"No fact or rule has the id {name!r}.")

    async def _spaces(self, memory: Holdings) -> builtins.list[Holdings]:
        return [memory] if self.scope.project else await memory.everywhere()

    def _require_admin(self, is_needed: bool = True) -> None:
        if is_needed and not self._is_admin:
            refuse(
                "not_admin", "Only an admin can change what the team has set, or see other users."
            )

    remember = blocking(aremember)
    record = blocking(arecord)
    import_items = blocking(aimport_items)
    recall = blocking(arecall)
    search = blocking(asearch)
    list = blocking(alist)
    history = blocking(ahistory)
    explain = blocking(aexplain)
    profile = blocking(aprofile)
    export = blocking(aexport)
    projects = blocking(aprojects)
    users = blocking(ausers)
    edit = blocking(aedit)
    rollback = blocking(arollback)
    approve = blocking(aapprove)
    reject = blocking(areject)
    rate = blocking(arate)
    reflect = blocking(areflect)
    learn = blocking(alearn)
    forget = blocking(aforget)
    erase = blocking(aerase)
    reembed = blocking(areembed)
