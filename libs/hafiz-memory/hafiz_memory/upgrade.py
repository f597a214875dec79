"""Bringing a user's memory up from an earlier release, in steps that can be cut short.

The marks come first, as they decide what counts: the store finds the few turns that had any. The
keyword index is then built in the background, page by page. Meanwhile old turns are found by
meaning. No turn is embedded again, unless it is of version 1.
"""

import asyncio
import contextvars
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from langgraph.store.base import Item, SearchOp

from . import leases
from . import store as io
from .blocking import is_blocking, off_loop, run
from .codec import from_json
from .errors import log
from .formats import Json
from .holdings import Holdings
from .marks import Branch, Cut, Tombstone, Upgrade
from .migrations import GONE, derive_from_turns, first_turn_id
from .records import LESSONS, Line, Source, Turn
from .segments import Segment, checksum
from .threads import Thread

_FEW = 64  # So many turns are indexed at once, as that takes no time.
_running: dict[tuple[int, object], object] = {}


async def ensure(memory: Holdings, *, wait: bool) -> None:
    """`wait` is for an operation that needs every turn, as a list or a forget does."""
    if memory.is_upgraded:
        return
    general = await memory.in_project(None)
    if not memory.marks.of(Upgrade):
        old = [general.turns_at, general.scope.own("forgotten")]
        if not any(await io.send(memory.store, [SearchOp(each, None, 1, 0) for each in old])):
            return  # A new user.
        await _gather_marks(general)
    if wait or not await io.has_more_than(memory.store, general.turns_at, _FEW):
        await _finish(general)
        await memory.load()
    else:
        memory.marks = general.marks
        _in_background(replace(general))


async def _finish(memory: Holdings) -> None:
    await index_missing(memory)
    if (await memory.load_marks()).of(Upgrade):  # Or else the user was erased meanwhile.
        await memory.write_marks(Upgrade())


def _in_background(memory: Holdings) -> None:
    key = id(memory.store), memory.scope

    async def work() -> None:
        try:
            await memory.load()
            await _finish(memory)
        except Exception as error:  # The next turn starts it again.
            log.warning("upgrade_failed", error=type(error).__name__)
        finally:
            _running.pop(key, None)

    if key in _running:
        return
    if is_blocking():
        _running[key] = thread = threading.Thread(target=lambda: run(work()), daemon=True)
        thread.start()
    else:
        _running[key] = asyncio.create_task(work(), context=contextvars.Context())


async def _gather_marks(memory: Holdings) -> None:
    """Earlier releases kept on each turn whether it forked its thread, or had lost something."""

    async def having(**where: object) -> list[Json]:
        items = await io.read_all(memory.store, memory.turns_at, **where)
        return [item.value | {"id": item.key} for item in items]

    withheld = await having(withheld=True)
    forks = [*await having(fork={"$ne": None}), *await having(abandoned=True), *withheld]
    redacted = [*await having(redacted=True), *await having(shortened=True), *withheld]
    barred = await io.read_all(memory.store, memory.scope.own("forgotten"))
    names = [*(turn["id"] for turn in redacted), *(item.key for item in barred)]
    stone = Tombstone(id="earlier", turns=dict.fromkeys(names, Cut()))
    await memory.write_marks(*branches(forks), *([stone] if names else []), Upgrade(is_done=False))


def branches(turns: Iterable[Json]) -> list[Branch]:
    """The marks for the turns of an earlier release, whose forks left and restored others."""
    left = defaultdict[str, set[str]](set)
    upgraded = (derive_from_turns(t) if t.get("version") == 1 else t for t in turns)
    for turn in sorted(upgraded, key=lambda turn: str(turn.get("order")).zfill(20)):
        if isinstance(fork := turn.get("fork"), dict):
            own = left[str(turn.get("thread"))]
            own.difference_update(fork.get("back", ()))
            own.update(map(str, fork.get("left", ())))
    return [Branch(id=thread, left=sorted(ids)) for thread, ids in left.items() if ids]


async def index_missing(memory: Holdings) -> None:
    """Index every stored turn that is not: those of earlier releases, and any put from Studio."""
    await memory.keywords.heads(fresh=True)
    indexed = {row.id: row.checksum for row in await memory.keywords.rows()}
    seen: dict[str, Json] = {}  # What upgrading needs of each turn.
    for first_page in range(64, 59, -1):  # A write between two pages can make one skip a turn.
        async for page in io.pages(memory.store, memory.turns_at, first_page):
            new = [item for item in page if item.key not in seen]
            seen |= {item.key: _links(item) for item in new}
            turns = (turn for turn in memory.parse_turns(new).values() if not turn.is_empty)
            await _index(memory, [t for t in turns if indexed.get(t.id) != checksum(t)])
        if not await io.has_more_than(memory.store, memory.turns_at, len(seen)):
            break
    if not memory.is_upgraded:
        async with leases.held(memory):
            await _move_links(memory, list(seen.values()))


async def _index(memory: Holdings, turns: Sequence[Turn]) -> None:
    if not turns:
        return
    await memory.write(await memory.keywords.adding(await off_loop(Segment.of, turns)))
    # One of them may have been forgotten or erased since it was read.
    now = await memory.stored_turns(turn.id for turn in turns)
    if changed := [turn.id for turn in turns if now.get(turn.id) != turn]:
        await memory.keywords.purge({k: checksum(now[k]) if k in now else None for k in changed})
    await memory.keywords.tidy(fresh=True)


def _links(item: Item) -> Json:
    if item.value.get("version") == 1:
        return item.value
    wanted = ("thread", "message", "order", "saved", "model")
    return {name: item.value[name] for name in wanted if name in item.value} | {"id": item.key}


async def _move_links(memory: Holdings, turns: Sequence[Json]) -> None:
    await memory.load()
    if not memory.marks.of(Upgrade):  # The user was erased meanwhile.
        return
    ratings = [item.value for item in await io.read_all(memory.store, memory.ratings_at)]
    live = {line.id for shelf in memory.shelves for line in shelf.stored.values()}
    live |= {str(turn["id"]) for turn in turns} - memory.marks.left
    for record in settled(turns, live, ratings):
        if isinstance(record, Turn):
            await memory.write([memory.put_turn(turn := memory.marks.as_stored(record))])
            await _index(memory, [] if turn.is_empty else [turn])
        elif memory.has(LESSONS):
            await memory.write_lines(memory.shelf(record.kind), {record.revision: record})
    for shelf in memory.own:
        await memory.write_lines(shelf, said_again(shelf.lines(memory.marks), turns))

    tips = {t["thread"]: t for t in sorted(turns, key=_order) if isinstance(t.get("thread"), str)}
    known = await Thread.read_many(memory, tips)
    threads = (
        Thread(
            id=name, tip=tip["id"], seconds=_order(tip) // 10**6, model=str(tip.get("model", ""))
        )
        for name, tip in tips.items()
        if name not in known
    )
    await memory.write(thread.put(memory.scope) for thread in threads)


def _order(turn: Json) -> int:
    return order if isinstance(order := turn.get("order"), int) else 0


def said_again(lines: Mapping[str, Line], turns: Iterable[Json]) -> dict[str, Line]:
    """The lines that turns of an earlier release list as `saved`, with those turns as sources."""
    changed: dict[str, Line] = {}
    for turn in turns:
        source = Source(turn=turn["id"], thread=turn.get("thread"), message=turn.get("message"))
        for name in lines.keys() & set(map(str, turn.get("saved") or ())):
            line = changed.get(name, lines[name])
            if all(each.turn != source.turn for each in line.sources):
                changed[name] = line.but(also=[*line.also, source])
    return changed


def settled(
    turns: Sequence[Json], live: Collection[str], ratings: Iterable[Json]
) -> Iterator[Line | Turn]:
    """The records to write for the turns of version 1. `live` names every memory that counts.

    Version 1 kept a lesson on its turn, and hid a reply once a memory that was `recalled` for it
    had gone. Its earliest turns, which list nothing as `saved`, may repeat any document.
    """
    first = [turn for turn in turns if turn.get("version") == 1]
    read_documents = {
        turn.get("thread")
        for turn in first
        if any(step.get("tool") == "search_documents" for step in turn.get("steps", ()))
    }
    rated = {(r.get("thread"), str(r.get("question")).strip()): r.get("rating") for r in ratings}
    for old in (turn for turn in first if turn.get("lesson") or turn.get("reply")):
        try:
            turn = from_json(Turn, old)
        except ValueError:
            continue
        is_stale = any(name not in live for name in old.get("recalled", ()))
        if lesson := old.get("lesson"):
            yield Line(
                id=(key := first_turn_id("lesson", turn.id)),
                revision=key,
                kind=LESSONS.name,
                text=str(lesson),
                when=turn.text[:300],
                at=turn.at,
                source=Source(turn=turn.id, thread=turn.thread, message=turn.message),
                status="retired" if is_stale else "active",
            )
        is_stale |= "saved" not in old and turn.thread in read_documents
        if (rating := rated.get((turn.thread, turn.text))) in ("up", "down"):
            turn = turn.but(rating=rating)
        yield turn.but(passages=[GONE] if is_stale else [], outside=True)
