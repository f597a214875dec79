"""A rating teaches. Its comment is a lesson at once, and lessons that keep failing are retired."""

import uuid
from collections.abc import Collection, Sequence

from langgraph.store.base import Item, PutOp
from pydantic import ValidationError

from . import gaps, revisions, team, threads, turns
from . import store as io
from .errors import refuse
from .holdings import Holdings
from .records import (
    LESSONS,
    MAX_LINE_CHARS,
    Line,
    Rating,
    Thumb,
    Turn,
    microseconds,
    new_id,
    now,
    parse_time,
)
from .secrets import HIDDEN, storable
from .shelves import Shelf

_RETIRE_AFTER, _TEAM_VOTERS = 3, 2


async def turn_with(
    memory: Holdings, thread: str, reply: str | None, question: str | None = None
) -> Turn | None:
    """The turn that has this reply or this question, or else the thread's last."""
    found = await memory.turns_of(thread)
    if named := {reply, question} - {None, ""}:
        found = [turn for turn in found if named & {turn.reply_id, turn.message, turn.id}]
    return next((t for t in reversed(found) if not (t.is_empty or t.edited_away)), None)


async def rate(
    memory: Holdings,
    thread: str,
    reply: str | None,
    question: str | None,
    thumb: Thumb | None,
    comment: str,
    sources: Sequence[str] | None,
) -> Rating:
    """Rate a turn, named by the id of its `reply` or its `question`. None takes a rating back."""
    memory = await threads.holding(memory, thread)
    turn = await turn_with(memory, thread, reply, question)
    if thumb and not (turn and turn.text):
        refuse("unknown_reply", "That reply cannot be rated: it is private, forgotten or unknown.")
    reply = reply or (turn and (turn.reply_id or turn.id)) or ""
    key, comment = _key(thread, reply), storable(comment).strip()
    rating = Rating(at=now(), thread=thread, reply=reply, rating=thumb, comment=comment)
    if turn:
        cited = dict.fromkeys(each["source"] for each in turn.passages if "source" in each)
        sources = list(cited if sources is None else sources)
        rating = rating.but(turn=turn.id, question=turn.text, answer=turn.reply, sources=sources)
    known = memory.marks.digest
    await memory.write([_put(memory, key, rating if thumb else None)])
    if memory.has(LESSONS):
        await _learn(memory, key, turn, thumb, comment)
    if turn and thumb != turn.rating:
        await turns.amend(memory, turn.id, rating=thumb)
        await _count(memory, turn, thumb)
    if turn and (thumb == "down" or comment):
        await threads.reflect_again(memory, thread, turn)
    if (await memory.load_marks()).digest != known:  # Something was forgotten meanwhile.
        await scrub(memory, even_new=True)
    return rating


def _put(memory: Holdings, key: str, rating: Rating | None) -> PutOp:
    return PutOp(memory.ratings_at, key, rating.to_json() if rating else None, index=False)


def _key(thread: str, reply: str) -> str:
    try:
        return str(uuid.uuid5(uuid.UUID(thread), reply))
    except ValueError:  # Only a server's threads are sure to have UUIDs.
        return new_id(thread, reply)


async def _learn(
    memory: Holdings, key: str, turn: Turn | None, thumb: Thumb | None, comment: str
) -> None:
    """Keep the comment as a lesson, in place of an earlier one. One that was reworded stays."""
    shelf, text = memory.shelf(LESSONS.name), comment.replace(HIDDEN, "…")[:MAX_LINE_CHARS]
    firsts = [e for e in shelf.lines(memory.marks).values() if e.key == key and not e.parents]
    chains = [revisions.chain(memory, shelf, first.revision) for first in firsts]
    reworded = [chain for chain in chains if len({line.text for line in chain}) > 1]
    untouched = [line for chain in chains if chain not in reworded for line in chain]
    await memory.write_lines(shelf, {line.revision: None for line in untouched})
    is_known = any(line.text == text for chain in reworded for line in chain)
    if turn and thumb and any(map(str.isalnum, text)) and not is_known:
        asked = turn.text[:300]
        fields = {"when": asked, "example": asked, "rating": thumb, "key": key, "at": now()}
        await revisions.save(memory, revisions.said(LESSONS.name, text, "", turn, **fields))


async def _count(memory: Holdings, turn: Turn, thumb: Thumb | None) -> None:
    """Count the rating for or against each lesson that applied to the turn."""
    for shelf in memory.shelves:
        for name in shelf.lines(memory.marks).keys() & set(turn.lessons):
            owner = shelf.place.owner
            vote = {"kind": "vote", "lesson": name, "scope": owner, "rating": thumb}
            at, key = memory.scope.private("votes"), new_id(turn.id, name)
            own = PutOp(at, key, vote if thumb else None, index=False)
            pointers = [team.pointer_to(memory.scope, own, name)] if owner == "team" else []
            await memory.write([own, *pointers])
            if thumb == "down":
                await _retire_if_failing(memory, shelf, shelf.stored[name])


async def _retire_if_failing(memory: Holdings, shelf: Shelf, lesson: Line) -> None:
    """One user alone cannot retire a team's lesson. A rollback restores it, with a clean slate."""
    if is_shared := shelf.place.owner == "team":
        votes = await team.votes_on(memory, lesson.revision)
    else:
        votes = await io.read_all(
            memory.store, memory.scope.private("votes"), lesson=lesson.revision
        )
    down = [item.value.get("user") for item in votes if item.value["rating"] == "down"]
    is_failing = len(down) >= _RETIRE_AFTER and len(down) > len(votes) / 2
    is_current = shelf.current(memory.marks).get(lesson.id) == lesson and lesson.status == "active"
    has_voters = not is_shared or len(set(down)) >= _TEAM_VOTERS
    if is_failing and is_current and has_voters and lesson.kind == LESSONS.name:
        await revisions.revise(memory, shelf, lesson, lesson.but(status="retired", at=now()))


async def of_user(memory: Holdings) -> dict[str, Rating]:
    """By key. Users can write to this namespace, so junk is passed over."""
    items = await io.read_all(memory.store, memory.ratings_at)
    return {item.key: rating for item in items if (rating := _parsed(item))}


def _parsed(item: Item) -> Rating | None:
    try:
        return Rating.model_validate(item.value)
    except ValidationError:
        return None


async def as_held(
    memory: Holdings, *, even_new: bool = False
) -> dict[str, tuple[Rating, Rating | None]]:
    """By key, each rating as it is stored, and without what was forgotten. None if its turn was.

    `even_new` also applies the forgets that came before a rating's time.
    """
    stored, marks = await of_user(memory), memory.marks
    if not marks.tombstones:
        return {key: (rating, rating) for key, rating in stored.items()}
    named = marks.changed_turns
    spaces = await memory.everywhere() if stored else []
    changed = [turn for space in spaces for turn in (await space.turns(named)).values()]

    def kept(key: str, rating: Rating) -> Rating | None:
        at = microseconds(parse_time(rating.at))
        stones = [stone for stone in marks.tombstones if even_new or stone.at >= at]
        texts = {"comment": rating.comment, "question": rating.question, "answer": rating.answer}
        for name, text in texts.items():
            texts[name] = gaps.without(text, [gap for s in stones for gap in s.repeats_in(text)])
        if any(key in stone.comments for stone in stones):
            texts["comment"] = ""
        for turn in (turn for turn in changed if _is_of(rating, turn)):
            if turn.is_empty:
                return None
            is_same_reply = rating.reply in (turn.reply_id, turn.id)
            texts |= {"question": turn.text} | ({"answer": turn.reply} if is_same_reply else {})
        return rating.but(**texts)

    return {key: (rating, kept(key, rating)) for key, rating in stored.items()}


def _is_of(rating: Rating, turn: Turn) -> bool:
    """An earlier release did not record a rating's turn."""
    if rating.turn or rating.thread != turn.thread:
        return rating.turn == turn.id
    return rating.reply in (turn.reply_id, turn.id)


async def scrub(memory: Holdings, *, even_new: bool = False) -> None:
    held = await as_held(memory, even_new=even_new)
    await memory.write(_put(memory, key, new) for key, (old, new) in held.items() if new != old)


async def hide(memory: Holdings, secret: str, in_threads: Collection[str | None]) -> None:
    for key, rating in (await of_user(memory)).items():
        texts = {"comment": rating.comment, "question": rating.question, "answer": rating.answer}
        clean = rating.but(**{name: storable(text, [secret]) for name, text in texts.items()})
        if clean != rating and rating.thread in in_threads:
            await memory.write([_put(memory, key, clean)])
