"""Storing a transcript, facts from elsewhere, or an export."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from . import revisions, turns, upgrade
from .blocking import off_loop
from .codec import from_json
from .errors import Refused, refuse
from .formats import Json
from .holdings import Holdings
from .marks import Branch
from .records import (
    EPISODIC,
    LESSONS,
    MAX_RULES,
    MAX_TURN_CHARS,
    RULES,
    Line,
    Text,
    Time,
    Turn,
    clock,
    key_of,
    new_id,
    now,
)
from .secrets import storable
from .text import fingerprint
from .threads import Thread

MAX_ITEMS = 100_000


class _Item(BaseModel):
    model_config = ConfigDict(extra="allow")

    text: Annotated[Text, Field(max_length=MAX_TURN_CHARS)]
    at: Time | None = None
    ref: str | int | None = None
    kind: str = EPISODIC
    reply: Annotated[str, Field(max_length=MAX_TURN_CHARS)] | None = None
    thread: Annotated[Text, Field(max_length=200)] | None = None
    always: bool = False

    @model_validator(mode="after")
    def _dated(self) -> Self:
        if self.model_extra and not self.at:  # One of them may be its time, under another name.
            raise ValueError(f"it has {', '.join(self.model_extra)} but no `at`")
        return self


async def import_items(memory: Holdings, items: Sequence[Any]) -> list[Line | Turn]:
    """Store `{text, at, ref}` as a turn or as its `kind`, and an exported record as it was.

    Nothing is written unless every item is valid. What is stored already is left alone, so an
    interrupted import can be repeated, and what was forgotten stays so. Returns the new records.
    """
    if len(items) > MAX_ITEMS:
        refuse("import_size", f"There are {len(items):,} items, and the limit is {MAX_ITEMS:,}.")
    records, old = await off_loop(_records, memory, items)
    by_project = defaultdict[str | None, list[Line | Turn]](list)
    for record in records:
        by_project[record.project or memory.scope.project].append(record)
    spaces = [await memory.in_project(project) for project in by_project]
    news = [await _new(s, each, old) for s, each in zip(spaces, by_project.values(), strict=True)]
    added = [record for each in news for record in each]
    await memory.require_room(sum(len(r.text) + len(getattr(r, "reply", "")) for r in added))
    await _keep_branches(memory, [each for each in added if isinstance(each, Turn)], old)
    for space, new in zip(spaces, news, strict=True):
        lines = [each for each in new if isinstance(each, Line)]
        for kind in {line.kind for line in lines}:
            await space.write_lines(
                space.shelf(kind), {e.revision: e for e in lines if e.kind == kind}
            )
        if stored := [each for each in new if isinstance(each, Turn)]:
            await turns.add(space, stored)
            await _note_threads(space, stored)
    return added


async def _new(
    memory: Holdings, records: Sequence[Line | Turn], old: Sequence[Json]
) -> list[Line | Turn]:
    marks, keyed = memory.marks, {(each.kind, key_of(each)): each for each in records}
    lines = {e.revision: e for e in keyed.values() if isinstance(e, Line)}
    lines = {k: e for k, e in lines.items() if k not in memory.shelf(e.kind).stored}
    lines |= upgrade.said_again(lines, old)
    given = [each for each in keyed.values() if isinstance(each, Turn)]
    known = await memory.stored_turns(turn.id for turn in given)
    # An export's text has its gaps closed, so the spans of a tombstone no longer fit it.
    cut = {name for stone in marks.tombstones for name in stone.turns}
    new: list[Line | Turn] = list(filter(None, map(marks.line_as_stored, lines.values())))
    if memory.has(RULES):
        rules = [*memory.shelf(RULES.name).current(marks).values(), *lines.values()]
        latest = {rule.id: rule for rule in rules if rule.kind == RULES.name}
        if sum(rule.status == "active" for rule in latest.values()) > MAX_RULES:
            refuse(
                "too_many_rules", f"That would make over {MAX_RULES} rules. Nothing was imported."
            )
    return new + [t for t in given if not (t.id in known or t.id in cut or t.is_empty)]


async def _keep_branches(memory: Holdings, added: Sequence[Turn], old: Sequence[Json]) -> None:
    """What was edited away stays so. This comes first, or it would count for a moment."""
    left = defaultdict[str, set[str]](set, {b.id: set(b.left) for b in upgrade.branches(old)})
    for turn in (turn for turn in added if turn.edited_away):
        left[turn.sitting].add(turn.id)
    for branch in (each for each in memory.marks.of(Branch) if each.id in left):
        left[branch.id].update(branch.left)
    if added:
        await memory.write(
            Branch(id=t, left=sorted(ids)).put(memory.scope) for t, ids in left.items()
        )


async def _note_threads(memory: Holdings, added: Sequence[Turn]) -> None:
    """With no time, so that no scheduled reflection reads an imported history unasked."""
    tips = {turn.thread: turn.id for turn in added if turn.thread}
    known, project = await Thread.read_many(memory, tips), memory.scope.project
    new = (Thread(id=t, tip=tip, project=project, seconds=0) for t, tip in tips.items())
    await memory.write(thread.put(memory.scope) for thread in new if thread.id not in known)


def _records(memory: Holdings, items: Sequence[Any]) -> tuple[list[Line | Turn], list[Json]]:
    """The records, and the turns among the items that an earlier release exported."""
    records, old, first, seen = list[Line | Turn](), list[Json](), clock(), Counter[str]()
    for number, item in enumerate(items):
        try:
            if isinstance(item, dict) and item.get("kind") and "version" in item:
                if item.get("scope", "user") == "user":  # The rest is not the user's to write.
                    records.append(record := _exported(memory, item))
                    old += [item] * (isinstance(record, Turn) and item["version"] < 3)
                continue
            given = _Item.model_validate(item)
            if (kind := memory.kind_named(given.kind)) == EPISODIC:
                named = given.model_dump(include={"text", "at", "ref", "thread"}, exclude_none=True)
                seen[same := new_id(named)] += 1  # A transcript may say "Yes." twice.
                texts = {"text": storable(given.text), "reply": storable(given.reply or "")}
                place = {"id": new_id(same, seen[same]), "order": first + number, "at": now()}
                records.append(Turn.model_validate(place | named | texts))
            elif kind == LESSONS.name:
                refuse("unknown_kind", "A lesson needs its `when`, so it is saved with `add`.")
            else:
                line = revisions.said(kind, given.text, at=given.at, always=given.always)
                key = new_id(kind, fingerprint(line.text), None, None, [])
                key = revisions.unforgotten(memory, key)
                records.append(line.but(id=key, revision=key, ref=given.ref))
        except ValidationError as error:
            problem = error.errors()[0]
            where = ", ".join(map(str, [f"Item {number + 1}", *problem["loc"][:1]]))
            refuse("import_item", f"{where}: {problem['msg']}. Nothing was imported.")
        except Refused as refusal:
            refuse("import_item", f"Item {number + 1}: {refusal} Nothing was imported.")
    live = {each.id for each in [*records, *(e for s in memory.own for e in s.stored.values())]}
    settled = upgrade.settled(old, live, [])
    return [*records, *(r for r in settled if isinstance(r, Turn) or memory.has(LESSONS))], old


def _exported(memory: Holdings, item: Json) -> Line | Turn:
    item = item | {"kind": memory.kind_named(item["kind"])}
    if item["kind"] != EPISODIC:
        line = from_json(Line, item, project=item.get("project"))
        return line.but(text=storable(line.text))
    how = {"project": item.get("project"), "edited_away": item.get("edited_away", False)}
    turn = from_json(Turn, item, **how)
    return turn.but(text=storable(turn.text), reply=storable(turn.reply), gaps={})
