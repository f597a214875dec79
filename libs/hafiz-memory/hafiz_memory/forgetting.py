"""Carrying out a plan. Its tombstone is written first, so it holds at once and survives a crash.

Then the records are overwritten in place. Whoever next uses this memory finishes what is left.
"""

import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager

from langgraph.store.base import PutOp

from . import gaps, judge, leases, naming, ratings, repeats, revisions, team, turns
from . import store as io
from .drafts import Draft
from .errors import log, refuse
from .holdings import Holdings
from .marks import SLOW_WRITE, Cut, Hold, Mark, Tombstone, Unfinished
from .plans import Loss, Plan
from .records import SIDES, Gap, Line, Side, Turn, clock, new_id
from .secrets import HIDDEN, places_of
from .shelves import Shelf

_PREVIEW_HOLDS = 3600 * 10**6  # microseconds
_LATEST = 50


async def new_draft(memory: Holdings, asked_in: str | None = None) -> Draft:
    spaces = await memory.everywhere()
    return Draft(spaces, await _shelves(spaces), asked_in)


async def _shelves(spaces: Sequence[Holdings]) -> list[Shelf]:
    """The shelves from which the user may delete."""
    return [*(shelf for space in spaces for shelf in space.own), await spaces[0].proposals()]


async def forget(
    memory: Holdings,
    names: Sequence[str],
    ask: judge.Ask | None,
    *,
    only: str = "",
    preview: bool = False,
    asked_in: str | None = None,
) -> Plan:
    """Plan and carry out. The verdicts of a preview are used again, as a model's may vary."""
    at, key = memory.scope.private("previews"), new_id(sorted(names), only)
    previewed = await io.read_item(memory.store, at, key) if ask else None

    async def judged(forgotten: Sequence[str], texts: Sequence[str]) -> dict[str, bool]:
        if previewed and not preview and clock() - previewed.value["at"] < _PREVIEW_HOLDS:
            known = previewed.value["verdicts"]
            return {text: known[new_id(text)] for text in texts if new_id(text) in known}
        verdicts = await judge.repeating(ask, forgotten, texts)
        if preview and ask and texts:
            value = {"at": clock(), "verdicts": {new_id(t): v for t, v in verdicts.items()}}
            await io.send(memory.store, [PutOp(at, key, value, index=False)])
        return verdicts

    draft = await new_draft(memory, asked_in)
    await naming.take(draft, names, only)
    await repeats.take(draft, judged)
    plan = draft.plan()
    if plan.tombstone and not preview:
        await bury(memory, plan.tombstone, *filter(None, [plan.hold]))
        await io.send(memory.store, [PutOp(at, key, None)] if previewed else [])
    return plan


async def forget_admins_lines(
    memory: Holdings, names: Sequence[str], *, for_team: bool, preview: bool
) -> Plan:
    """Delete lines of the team's or of an account's. No turn said them, so nothing else goes."""

    def shelf() -> Shelf:
        return memory.team if for_team else memory.account

    def chains(ids: Iterable[str]) -> dict[str, Line]:
        return {e.revision: e for name in ids for e in revisions.chain(memory, shelf(), name)}

    if unknown := [name for name in names or [""] if name not in shelf().stored]:
        refuse("unknown_id", f"No memory has the id {unknown[0]!r}. Nothing was forgotten.")
    gone = chains(names)
    if not preview:
        await memory.write_lines(shelf(), dict.fromkeys(gone))
        await leases.wait(memory, whole_tenant=for_team)
        await memory.load()
        written_back = chains({line.id for line in gone.values()})
        await memory.write_lines(shelf(), dict.fromkeys(gone | written_back))
    return Plan([Loss(line, whole=True) for line in gone.values()])


async def bury(memory: Holdings, tombstone: Tombstone, *others: Mark) -> None:
    """Write a tombstone, and overwrite what it names."""
    await memory.write_marks(Unfinished(id=tombstone.id, at=clock()), *others, tombstone)
    await finish(memory)


async def finish(memory: Holdings) -> None:
    """Overwrite what the tombstones name. If that fails, they hide it until it is tried again."""
    # A mark with no tombstone is of a forget that is just beginning or, if it is old, was killed.
    written = {stone.id for stone in memory.marks.tombstones}
    marks, long_ago = memory.marks.of(Unfinished), clock() - SLOW_WRITE
    if not (unfinished := [mark for mark in marks if mark.id in written or mark.at < long_ago]):
        return
    try:
        # A change that is under way may write the text back, so then this is done again later.
        done = [] if await leases.is_changing(memory) else unfinished
        async with leases.held(memory, "forget"):
            await memory.load()
            names = {mark.id for mark in unfinished}
            stones = [stone for stone in memory.marks.tombstones if stone.id in names]
            await _overwrite(memory, stones)
        orphans = [Hold(id=name, forgotten=[]) for name in names - {stone.id for stone in stones}]
        await memory.write(mark.delete(memory.scope) for mark in [*orphans, *done])
    except Exception as error:
        log.warning("forgetting_unfinished", error=type(error).__name__)
    await memory.load()


@asynccontextmanager
async def changing(memory: Holdings) -> AsyncIterator[None]:
    """Hold a lease for a change that copies stored text. Then finish any forget that it delayed."""
    async with leases.held(memory):
        yield
    await memory.load_marks()
    await finish(memory)


async def _overwrite(memory: Holdings, stones: Sequence[Tombstone]) -> None:
    spaces, cuts = await memory.everywhere(), [c for s in stones for c in s.turns.items()]
    while True:  # until a pass finds nothing, as another forget may put back what it read earlier
        changes = [
            (shelf, changed)
            for shelf in await _shelves(spaces)
            if (changed := _changed(memory, shelf.stored.values()))
        ]
        for shelf, changed in changes:  # Deletions first, as they need no embedder.
            await memory.write_lines(shelf, {k: None for k, line in changed.items() if not line})
        for shelf, changed in changes:
            await memory.write_lines(shelf, {k: line for k, line in changed.items() if line})
        if not changes:
            break
        for space in spaces:
            await space.load()
    await team.withdraw(memory, [name for stone in stones for name in stone.revisions])
    for space in spaces:
        named = [name for name, cut in cuts if cut.project == space.scope.project]
        # A turn that ended while the plan was being made is among the latest.
        await space.keywords.heads(fresh=True)
        latest = await space.stored_turns(row.id for row in await space.keywords.latest(_LATEST))
        named += [name for name, turn in latest.items() if space.marks.as_stored(turn) != turn]
        if named:
            await turns.scrub(space, named)
        held = await space.stored_turns(n for hold in space.marks.of(Hold) for n in hold.turns)
        for turn in (each for each in held.values() if each.unanswered):
            await turns.amend(space, turn.id, unanswered=False)  # Admins read these as stored.
    await ratings.scrub(memory)
    await close_empty_holds(memory)


def _changed(memory: Holdings, lines: Iterable[Line]) -> dict[str, Line | None]:
    kept = ((line, memory.marks.line_as_stored(line)) for line in lines)
    return {line.revision: new for line, new in kept if new != line}


async def close_empty_holds(memory: Holdings) -> None:
    """A hold keeps the forgotten words, so it goes as soon as nothing waits in it."""
    for hold in memory.marks.of(Hold):
        if not any(await _waiting(memory, hold)):
            await memory.write([hold.delete(memory.scope)])


async def _waiting(memory: Holdings, hold: Hold) -> tuple[list[Line], list[Turn]]:
    spaces = await memory.everywhere()
    shelves = [shelf.lines(memory.marks) for shelf in await _shelves(spaces)]
    lines = [shelf[name] for shelf in shelves for name in hold.lines if name in shelf]
    stored = [turn for space in spaces for turn in (await space.stored_turns(hold.turns)).values()]
    return lines, [t for t in map(memory.marks.as_stored, stored) if hold.turns[t.id].pieces(t)]


async def judge_held(memory: Holdings, ask: judge.Ask) -> None:
    """Ask a model about what is held back. A yes deletes a piece, and a no releases it."""
    for hold in memory.marks.of(Hold):
        lines, held = await _waiting(memory, hold)
        texts = [line.wording for line in lines]
        texts += [text for turn in held for text in hold.turns[turn.id].pieces(turn).values()]
        verdicts = await judge.repeating(ask, hold.forgotten, list(dict.fromkeys(texts))[:400])
        if verdicts:
            await _settle(memory, hold, lines, held, lambda _, text: verdicts.get(text))  # noqa: B023


async def decide_held(memory: Holdings, name: str, *, is_repeat: bool) -> None:
    """Its owner's verdict on all that is held back of one memory."""
    holds = [hold for hold in memory.marks.of(Hold) if name in (*hold.lines, *hold.turns)]
    if not holds:
        refuse("unknown_id", f"Nothing with the id {name} is waiting for approval.")
    for hold in holds:
        lines, held = await _waiting(memory, hold)
        await _settle(memory, hold, lines, held, lambda key, _: is_repeat if key == name else None)


async def _settle(
    memory: Holdings,
    hold: Hold,
    lines: Sequence[Line],
    held: Sequence[Turn],
    verdict: Callable[[str, str], bool | None],
) -> None:
    def turns_judged(wanted: bool | None) -> dict[str, Cut]:
        cuts = {}
        for turn in held:
            cut, spans = hold.turns[turn.id], defaultdict(list)
            for (side, gap), text in cut.pieces(turn).items():
                if verdict(turn.id, text) is wanted:
                    spans[side].append(gap)
            if spans:
                cuts[turn.id] = cut.but(spans=dict(spans))
        return cuts

    def lines_judged(wanted: bool | None) -> list[str]:
        return [line.revision for line in lines if verdict(line.revision, line.wording) is wanted]

    stone = Tombstone(
        id=uuid.uuid4().hex[:12], turns=turns_judged(True), revisions=lines_judged(True)
    )
    if stone.turns or stone.revisions:
        await bury(memory, stone)
    rest = hold.but(turns=turns_judged(None), lines=lines_judged(None))
    await memory.write([(rest.put if rest.turns or rest.lines else rest.delete)(memory.scope)])
    await memory.load_marks()


async def hide(memory: Holdings, secret: str, holding: Collection[Turn]) -> None:
    """Take a password that a model has noticed out of these turns, and the lines they taught."""
    cuts = {
        turn.id: Cut(project=turn.project, edition=gaps.edition(turn), spans=spans)
        for turn in holding
        if (spans := {s: f for s in SIDES if (f := secret_gaps(turn, s, secret))})
        or any(places_of(secret, step.error) for step in turn.steps)
    }
    ids = {turn.id for turn in holding}
    lines = [line for shelf in memory.own for line in shelf.lines(memory.marks).values()]
    lines = [line for line in lines if any(source.turn in ids for source in line.sources)]
    gone = [e.revision for e in lines if places_of(secret, " ".join([e.text, *e.examples]))]
    unquoted = {
        line.revision: fields
        for line in lines
        if (fields := [name for name, text in _quotes(line).items() if places_of(secret, text)])
    }
    if cuts or gone or unquoted:
        name = uuid.uuid4().hex[:12]
        await bury(memory, Tombstone(id=name, turns=cuts, revisions=gone, unquoted=unquoted))
    await ratings.hide(memory, secret, {turn.thread for turn in holding})


def secret_gaps(turn: Turn, side: Side, secret: str) -> list[Gap]:
    return [Gap(*span, HIDDEN) for span in places_of(secret, gaps.as_first(turn, side))]


def _quotes(line: Line) -> dict[str, str]:
    quotes = " ".join(source.quote for source in line.sources)
    return {"quote": quotes, "when": line.when, "example": line.example}
