"""The `memory` graph's actions: each checks a request's JSON, and calls a `MemoryClient`."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Protocol

from langchain_core.messages import AnyMessage
from pydantic import BaseModel, Field

from hafiz import memory_overview
from hafiz_memory import Caller, Line, Memory, MemoryClient, Scope, Turn
from hafiz_memory.errors import refuse
from hafiz_memory.formats import Json
from hafiz_memory.messages import is_typed
from hafiz_memory.records import Day, Thumb, key_of

_Short = Annotated[str, Field(min_length=1, max_length=1000)]
_MAX_CALLS = 20  # in one `learn`, so that the limits on a user's runs bound its cost too
_FOR_USER = (
    "list", "history", "add", "edit", "rollback", "import", "learn", "export", "forget", "erase",
)  # fmt: skip
_NARROWING = ("preview", "id", "kind", "query", "project", "thread_id")
_FOR_TEAM = ("list", "history", "add", "edit", "rollback", "approve", "reject", "forget")


class Request(BaseModel):
    """An action on the caller's memory, with its arguments."""

    action: Literal[
        "list", "search", "history", "explain", "add", "edit", "rollback", "approve", "reject",
        "rate", "import", "learn", "export", "forget", "erase", "reembed", "users", "overview",
        "projects", "delete_project",
    ]  # fmt: skip
    query: str | None = Field(default=None, description="search, overview: what to look for.")
    limit: int | None = Field(
        default=None,
        ge=1,
        description="search, list, overview: how many at most. learn: how many model calls.",
    )
    offset: int = Field(default=0, ge=0, le=10_000, description="search, list: how many to skip.")
    kind: str | None = Field(
        default=None, description="add, list: semantic, procedural, lesson or episodic."
    )
    edited_away: bool = Field(
        default=False, description="list: what no longer counts, as its message was edited."
    )
    held_back: bool = Field(
        default=False, description="list: what has pieces that may repeat something forgotten."
    )
    sizes: dict[str, Annotated[int, Field(ge=1)]] = Field(
        default_factory=dict, description="overview: by section, how many in place of `limit`."
    )
    id: str | list[str] | None = Field(
        default=None, description="history, approve, reject: the memory. forget: one or several."
    )
    revision: str | None = Field(
        default=None,
        description="edit: the revision that you read. rollback: the one to return to.",
    )
    text: str | None = Field(default=None, description="add, edit: the text.")
    when: _Short | None = Field(
        default=None, description="add, edit: when a lesson applies, or what a fact answers."
    )
    always: bool = Field(default=False, description="add: the fact matters whatever the subject.")
    until: Day | Literal[""] | None = Field(
        default=None, description="add, edit: its last day, as YYYY-MM-DD. Empty for none."
    )
    only: str = Field(default="", description="forget: of a turn, only these words.")
    preview: bool = Field(
        default=False,
        description="forget, delete_project: only list what would go. learn: count the calls.",
    )
    again: bool = Field(default=False, description="learn: begin at the first imported turn.")
    project: _Short | None = Field(default=None, description="delete_project: its name.")
    items: list[Any] | None = Field(
        default=None, description="import: {text, at, ref} objects, or the memories of an export."
    )
    thread_id: str | None = Field(default=None, description="rate, explain: the conversation.")
    message_id: str | None = Field(
        default=None, description="rate, explain: the reply. Default: the last."
    )
    question_id: str | None = Field(default=None, description="rate: the message before that.")
    rating: Thumb | None = Field(default=None, description="rate: null takes a rating back.")
    comment: str | None = Field(default=None, max_length=2000, description="rate: why.")
    sources: Annotated[list[_Short], Field(max_length=100)] | None = Field(
        default=None, description="rate: the reply's sources, as the report is to show them."
    )
    everyone: bool = Field(default=False, description="reembed: all users. For admins.")
    for_user: str | None = Field(
        default=None, min_length=1, max_length=256, description="Another user's memory. For admins."
    )
    key: _Short | None = Field(
        default=None,
        description="add, for admins: your own name for it. Adding it again replaces it. It is in "
        "every prompt, and the user cannot change it.",
    )
    for_team: bool = Field(
        default=False, description="The team's memory. Anyone may read it, and admins change it."
    )

    def need(self, argument: str) -> Any:
        if (value := getattr(self, argument)) in (None, ""):
            refuse("missing_argument", f"The action {self.action} needs `{argument}`.")
        return value


class Server(Protocol):
    """What a user has outside the store. `user` is their identity."""

    async def conversations(
        self, user: str, runtime: Any, thread: str | None = None
    ) -> Mapping[str, Sequence[AnyMessage]]:
        """The messages of all their threads, or of one, by its id."""

    async def erase(self, user: str, runtime: Any, *, used_thread: bool) -> dict[str, int]:
        """Delete their threads and runs, and count them."""

    async def project_threads(self, user: str, runtime: Any, project: str) -> list[Json]:
        """The `thread_id` and `title` of each of their threads that began in a project."""

    async def delete_threads(self, user: str, runtime: Any, threads: Sequence[str]) -> None:
        """Delete some of their threads, with their runs."""


@dataclass
class Call:
    request: Request
    caller: Caller
    setup: Memory
    server: Server | None
    runtime: Any
    threads_owner: str | None
    """The user whose earlier results the thread of this run holds."""

    async def run(self) -> Json:
        request, is_for_another = self.request, self.user != self.caller.scope.user
        if not self.caller.is_admin and (
            is_for_another or request.everyone or request.action == "users"
        ):
            refuse("not_admin", "Acting on other users' memory needs the admin scope.")
        if is_for_another and request.action not in _FOR_USER:
            refuse("for_user", f"`for_user` goes with {', '.join(_FOR_USER)}.")
        if request.for_team and (request.for_user or request.action not in _FOR_TEAM):
            refuse(
                "for_team", f"`for_team` goes with {', '.join(_FOR_TEAM)}, and without `for_user`."
            )
        memory = self.client_of(self.caller.scope.for_user(self.user))
        return await ACTIONS[request.action](self, request, memory)

    @property
    def user(self) -> str:
        return self.request.for_user or self.caller.scope.user

    @property
    def identity(self) -> str:
        """The identity of `user`, who is always in the caller's own tenant."""
        return self.caller.scope.for_user(self.user).identity

    def client_of(self, scope: Scope) -> MemoryClient:
        return self.setup.client(replace(self.caller, scope=scope), self.runtime)

    async def reply_and_question(self) -> tuple[str | None, str | None]:
        """The ids of the reply that is meant, and of the message that it answers.

        They come from the thread, as the last turn that memory has may precede a private one.
        """
        thread, reply = self.request.need("thread_id"), self.request.message_id
        if self.server and not self.request.question_id:
            found = await self.server.conversations(self.identity, self.runtime, thread)
            messages = found.get(thread, [])
            replies = [
                n for n, m in enumerate(messages) if m.type == "ai" and reply in (None, m.id)
            ]
            if asked := list(filter(is_typed, messages[: replies[-1]] if replies else [])):
                return messages[replies[-1]].id, asked[-1].id
        return reply, self.request.question_id


def _as_json(record: Line | Turn) -> Json:
    """A record without the fields that only the library reads."""
    internal = ("gaps", "shown", "began", "ended")
    fields = {name: value for name, value in record.to_json().items() if name not in internal}
    return fields | {"scope": record.scope}


def _memories(records: Iterable[Line | Turn | None]) -> Json:
    return {"memories": [_as_json(record) for record in records if record]}


async def list_(call: Call, request: Request, memory: MemoryClient) -> Json:
    options = {"kind", "limit", "offset", "for_team", "edited_away", "held_back"}
    return _memories(await memory.alist(**request.model_dump(include=options)))


async def overview(call: Call, request: Request, memory: MemoryClient) -> Json:
    """The newest `limit` memories of each section or, with a `query`, its best matches."""
    size = request.limit or 10
    if request.query:
        names = [] if memory.scope.project else await memory.aprojects()
        projects = [call.client_of(memory.scope.in_project(name)) for name in names]
        size = request.sizes.get("found", size)
        found = await memory_overview.matches(memory, projects, request.query, size)
    else:
        found = await memory_overview.sections(memory, request.sizes, size)
    return {
        "memories": [_as_json(each) | {"section": s.name} for s in found for each in s.memories],
        "result": {
            "sections": [{"name": s.name, "total": s.total, "more": s.has_more} for s in found]
        },
    }


async def search(call: Call, request: Request, memory: MemoryClient) -> Json:
    query, limit = request.need("query"), request.limit or 10
    hits = await memory.asearch(query, limit=limit, offset=request.offset)
    return {
        "memories": [
            _as_json(h.record) | {"score": round(h.score, 4), "close": h.close} for h in hits
        ]
    }


async def history(call: Call, request: Request, memory: MemoryClient) -> Json:
    found = await memory.ahistory(
        (request.id and str(request.id)) or None, for_team=request.for_team
    )
    return {
        "memories": [
            _as_json(e) | ({"until": e.until} if isinstance(e, Line) else {}) for e in found
        ]
    }


async def explain(call: Call, request: Request, memory: MemoryClient) -> Json:
    reply, question = await call.reply_and_question()
    shown = await memory.aexplain(request.need("thread_id"), reply, question=question)
    lines = [each for each in await memory.ahistory() if isinstance(each, Line)]
    current = {e.id: e for e in lines if not e.until and e.status != "edited_away"}

    def as_shown(record: Line | Turn) -> Json:
        """A line that has been changed since has its current revision in `now`."""
        now = current.get(record.id) if record.scope != "team" else None
        is_outdated = now and now.revision != key_of(record)
        return _as_json(record) | ({"now": _as_json(now)} if now and is_outdated else {})

    ids = list(dict.fromkeys(each.id for each in shown))
    return {"memories": list(map(as_shown, shown)), "result": {"shown": ids}}


async def add(call: Call, request: Request, memory: MemoryClient) -> Json:
    details = request.model_dump(include={"when", "always", "until", "key", "for_team"})
    kind, text = request.need("kind"), request.need("text")
    return _memories([await memory.aremember(text, kind=kind, **details)])


async def edit(call: Call, request: Request, memory: MemoryClient) -> Json:
    details = request.model_dump(include={"when", "until", "for_team"})
    return _memories(
        [await memory.aedit(request.need("revision"), request.need("text"), **details)]
    )


async def rollback(call: Call, request: Request, memory: MemoryClient) -> Json:
    return _memories([await memory.arollback(request.need("revision"), for_team=request.for_team)])


async def approve(call: Call, request: Request, memory: MemoryClient) -> Json:
    return _memories([await memory.aapprove(str(request.need("id")), for_team=request.for_team)])


async def reject(call: Call, request: Request, memory: MemoryClient) -> Json:
    return _memories([await memory.areject(str(request.need("id")), for_team=request.for_team)])


async def rate(call: Call, request: Request, memory: MemoryClient) -> Json:
    if "rating" not in request.model_fields_set:
        refuse("missing_argument", "The action rate needs `rating`: up, down or null.")
    reply, question = await call.reply_and_question()
    rating = await memory.arate(
        request.need("thread_id"),
        request.rating,
        request.comment or "",
        reply=reply,
        question=question,
        sources=request.sources,
    )
    return {"result": rating.model_dump(include={"thread", "reply", "rating"})}


async def import_(call: Call, request: Request, memory: MemoryClient) -> Json:
    added = await memory.aimport_items(items := request.need("items"))
    count = sum(not (isinstance(each, Turn) and each.continues) for each in added)
    return {"result": {"imported": count, "unchanged": max(len(items) - count, 0)}}


async def learn(call: Call, request: Request, memory: MemoryClient) -> Json:
    if call.caller.model == "offline" and not request.preview:
        refuse("no_model", "The keyless model cannot learn from a history. Set HAFIZ_MODEL.")
    limit = min(request.limit or _MAX_CALLS, _MAX_CALLS)
    study = await memory.alearn(preview=request.preview, limit=limit, again=request.again)
    counts = {name: value for name, value in vars(study).items() if name != "written"}
    return _memories(study.written) | {"result": counts}


async def export(call: Call, request: Request, memory: MemoryClient) -> Json:
    threads = await call.server.conversations(call.identity, call.runtime) if call.server else {}
    return (await memory.aexport(threads)).to_json()


async def forget(call: Call, request: Request, memory: MemoryClient) -> Json:
    how = request.model_dump(include={"only", "preview", "for_team"})
    plan = await memory.aforget(request.need("id"), **how)
    if not request.preview:
        return {"result": plan.ids()}
    return {
        "memories": [
            _as_json(e.memory) | {"whole": e.whole, "goes": e.goes, "held_back": e.held_back}
            for e in plan.losses
        ],
        "linked": list(map(_as_json, plan.linked)),
    }


async def erase(call: Call, request: Request, memory: MemoryClient) -> Json:
    """Threads go first, so that nothing is left running to write."""
    if narrowing := next((name for name in _NARROWING if getattr(request, name)), None):
        refuse(
            "erase_narrowed",
            f"The action erase deletes everything at once, and takes no `{narrowing}`. "
            "To delete less, or to see a preview, use forget or delete_project.",
        )
    counts, used_thread = {"threads": 0}, call.threads_owner == call.identity
    if call.server:
        counts = await call.server.erase(call.identity, call.runtime, used_thread=used_thread)
    whole = call.client_of(memory.scope.in_project(None))
    if (memories := await whole.aerase()) is None and not any(counts.values()):
        refuse("unknown_user", f"Nothing is stored for the user {call.user!r}.")
    return {"result": {"erased": {"memories": memories or 0} | counts}}


async def reembed(call: Call, request: Request, memory: MemoryClient) -> Json:
    names = await memory.ausers() if request.everyone else [call.user]
    counts = [await call.client_of(memory.scope.for_user(name)).areembed() for name in names]
    return {"result": {"reembedded": sum(counts)}}


async def users(call: Call, request: Request, memory: MemoryClient) -> Json:
    return {"result": {"users": await memory.ausers()}}


async def projects(call: Call, request: Request, memory: MemoryClient) -> Json:
    return {"result": {"projects": await memory.aprojects()}}


async def delete_project(call: Call, request: Request, memory: MemoryClient) -> Json:
    """Its conversations and all that was learned in them. The user's general memory stays."""
    name, server = request.need("project"), call.server
    project = call.client_of(memory.scope.in_project(name))
    threads = await server.project_threads(call.identity, call.runtime, name) if server else []
    if not threads and name not in await memory.aprojects():
        refuse("unknown_project", f"There is no project {name!r}.")
    own = [each for each in await project.alist() if each.project == name]
    if request.preview:
        return _memories(own) | {"result": {"project": name, "threads": threads}}
    if server:  # Threads go first, so that nothing is left running to write.
        await server.delete_threads(call.identity, call.runtime, [t["thread_id"] for t in threads])
    await project.aerase()
    return {"result": {"erased": {"memories": len(own), "threads": len(threads)}}}


ACTIONS: dict[str, Callable[[Call, Request, MemoryClient], Awaitable[Json]]] = {
    action.__name__.rstrip("_"): action
    for action in (
        list_, search, history, explain, add, edit, rollback, approve, reject, rate,
        import_, learn, export, forget, erase, reembed, users, overview,
        projects, delete_project,
    )
}  # fmt: skip
