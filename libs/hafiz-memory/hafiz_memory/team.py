"""Lessons that reflection proposes for the whole team, and the team's votes on its lessons.

Each proposal and vote is in its user's private namespace, so that erasing them finds it. The team
has a pointer to each, with no text, so that nobody has to look through every user's records.
"""

import re
from collections.abc import Iterable, Sequence

from langgraph.store.base import GetOp, Item, PutOp

from . import judge, leases, revisions
from . import store as io
from .codec import parsed
from .errors import log, refuse
from .holdings import Holdings
from .records import FACTS, LESSONS, Line, Source, Turn, new_id
from .scope import PRIVATE, Scope, label, unlabel
from .text import fingerprint, words


def pointer_to(scope: Scope, own: PutOp, lesson: str | None = None) -> PutOp:
    """The team's pointer to a user's proposal or, with `lesson`, to their vote on it."""
    at = scope.team("votes", label(lesson)) if lesson else scope.team("proposals")
    value = own.value and {"user": scope.user, "key": own.key, "rating": own.value.get("rating")}
    return PutOp(at, new_id(scope.user, own.key), dict(value) if value else None, index=False)


async def withdraw(memory: Holdings, proposals: Iterable[str]) -> None:
    at = memory.scope.private("proposals")
    await memory.write(pointer_to(memory.scope, PutOp(at, key, None)) for key in proposals)


def pointers(scope: Scope, items: Iterable[Item], *, delete: bool = False) -> list[PutOp]:
    """The operations that write the pointers to these records of a user's, or delete them."""
    found = []
    for item in items:
        own = PutOp(item.namespace, item.key, None if delete else item.value)
        if item.namespace == scope.private("proposals"):
            found.append(pointer_to(scope, own))
        elif item.namespace == scope.private("votes") and item.value.get("scope") == "team":
            found.append(pointer_to(scope, own, item.value["lesson"]))
    return found


async def _ensure_pointers(memory: Holdings) -> None:
    """Earlier releases wrote none, so all users' votes and proposals are looked through once."""
    at, root = memory.scope.team("marks"), memory.scope.shared(PRIVATE)
    if await io.read_item(memory.store, at, "pointers"):
        return
    items = await io.read_private(memory.store, memory.scope, "votes", scope="team")
    items += await io.read_private(memory.store, memory.scope, "proposals", status="proposed")
    users = (Scope(unlabel(item.namespace[len(root)]), memory.scope.tenant) for item in items)
    puts = [put for user, item in zip(users, items, strict=True) for put in pointers(user, [item])]
    await memory.write([*puts, PutOp(at, "pointers", {"version": 1}, index=False)])


async def votes_on(memory: Holdings, lesson: str) -> list[Item]:
    await _ensure_pointers(memory)
    return await io.read_all(memory.store, memory.scope.team("votes", label(lesson)))


async def propose(
    memory: Holdings, lesson: Line, turns: Sequence[Turn], ask: judge.Ask | None
) -> Line | None:
    """Nothing is proposed that the team has seen before, or that may be about a person."""
    shelf = await memory.proposals()
    seen = [*memory.team.stored.values(), *shelf.stored.values()]
    if any(fingerprint(each.text) == fingerprint(lesson.text) for each in seen):
        return None
    spaced = f" {' '.join(words(lesson.wording))} "
    is_theirs = any(f" {each} " in spaced for each in _identifiers(memory, turns))
    if is_theirs or not await judge.is_impersonal(ask, lesson.wording):
        log.warning("refused", reason="personal_lesson")
        return None

    async def write(proposal: Line, puts: list[PutOp]) -> None:
        own = next(put for put in puts if put.namespace == shelf.place.namespace)
        await memory.write([*puts, pointer_to(memory.scope, own)])

    return await revisions.save(
        memory, lesson.but(example="", status="proposed"), None, shelf, write
    )


async def proposals(memory: Holdings) -> list[Line]:
    """The waiting proposals of all users, once each, with nothing that says whose they are."""
    return list({line.revision: _anonymous(line) for _, line in await _waiting(memory)}.values())


async def decide(memory: Holdings, name: str, *, approved: bool) -> Line:
    if not (waiting := [each for each in await _waiting(memory) if each[1].revision == name]):
        refuse("unknown_id", f"No proposal with the id {name} is waiting for approval.")
    _, proposal = waiting[-1]  # the one that `proposals` shows
    decided = _anonymous(proposal).but(status="rejected")
    if approved:
        fields = {"when": proposal.when, "examples": proposal.examples}
        lesson = revisions.said(LESSONS.name, proposal.text, "", None, **fields)
        decided = await revisions.save(memory, lesson, shelf=memory.team)
    for scope, _ in waiting:  # A rejected one stays with its user, so it is not proposed again.
        theirs = Holdings(memory.store, scope, memory.kinds, memory.limits, memory.data_format)
        async with leases.held(theirs):
            shelf = await theirs.proposals()
            line = shelf.lines(await theirs.load_marks()).get(name)
            kept = line.but(status="rejected") if line and not approved else None
            await theirs.write_lines(shelf, {name: kept})
        await withdraw(theirs, [name])
    return decided


async def _waiting(memory: Holdings) -> list[tuple[Scope, Line]]:
    await _ensure_pointers(memory)
    found = []
    for pointer in await io.read_all(memory.store, memory.scope.team("proposals")):
        scope = Scope(pointer.value["user"], memory.scope.tenant)
        [item] = await io.send(
            memory.store, [GetOp(scope.private("proposals"), pointer.value["key"])]
        )
        marks = await Holdings(memory.store, scope).load_marks()
        line = item and parsed(Line, item)
        if line and line.status == "proposed" and line.revision not in marks.held_lines:
            found += [(scope, line)] if marks.line_as_stored(line) else []
    return found


def _anonymous(proposal: Line) -> Line:
    """With the day but not the time, which could tell whose turn it was."""
    return proposal.but(at=proposal.at[:10], source=Source(), also=[], scope="team", outside=False)


def _identifiers(memory: Holdings, turns: Sequence[Turn]) -> set[str]:
    """What is known to be the user's: their id, the names in their facts, numbers and addresses."""
    lines = (line for shelf in memory.shelves[1:] for line in shelf.stored.values())
    facts = " ".join(line.text for line in lines if line.kind == FACTS.name)
    typed, user = " ".join(turn.text for turn in turns), memory.scope.user
    found = re.findall(r"(?<=\w )[A-Z][a-z]{2,}", facts)
    found += [word for word in words(f"{facts} {typed}") if re.search(r"\d{4}", word)]
    mailboxes = re.findall(r"(?<![\w.+-])[\w.+-]+(?=@\w)", f"{user} {facts} {typed}")
    # The id counts only as a whole, or "customer-7" could teach nothing about customers.
    found = [" ".join(words(user)), *words(" ".join([*found, *mailboxes]))]
    return {each for each in found if len(each) > 2}
