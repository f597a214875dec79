"""Storing a transcript, facts from elsewhere, or an export."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from pydantic import ValidationError

from . import revisions, turns, upgrade
from .blocking import off_loop
from .codec import from_json
from .errors import Refused, refuse
from .formats import Json
from .holdings import Holdings
from .items import Item
from .marks import Branch
from .records import (
    EPISODIC,
    LESSONS,
    MAX_RULES,
    MAX_TURN_CHARS,
    RULES,
    Line,
    Turn,
    clock,
    key_of,
    new_id,
    now,
)
from .secrets import secrets_in, storable
from .text import fingerprint
from .threads import Thread

MAX_ITEMS = 100_000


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
            await _add_turns(space, stored)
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
    """Mark the turns that were edited away before they are stored, so that they never count."""
    left = defaultdict[str, set[str]](set, {b.id: set(b.left) for b in upgrade.branches(old)})
    for turn in (turn for turn in added if turn.edited_away):
        left[turn.sitting].add(turn.id)
    for branch in (each for each in memory.marks.of(Branch) if each.id in left):
        left[branch.id].update(branch.left)
    if added:
        await memory.write(
            Branch(id=t, left=sorted(ids)).put(memory.scope) for t, ids in left.items()
        )


async def _add_turns(memory: Holdings, new: Sequence[Turn]) -> None:
    """A conversation may come in several calls, so its turns here follow those imported before.

    Its thread is noted with the time 0, so that scheduled reflection passes it over.
    """
    tips = {turn.thread: turn.id for turn in new if turn.thread}
    known, project = await Thread.read_many(memory, tips), memory.scope.project
    live = {name for name, thread in known.items() if thread.seconds}
    ids = {turn.id for turn in new}  # The same import may be running twice.
    before = {name: t.tip for name, t in known.items() if name not in live and t.tip not in ids}
    linked = [
        turn if turn.parent or turn.message else turn.but(parent=before.get(turn.thread or ""))
        for turn in new
    ]
    await turns.add(memory, linked)
    noted = (Thread(id=t, tip=tip, project=project, seconds=0) for t, tip in tips.items())
    await memory.write(thread.put(memory.scope) for thread in noted if thread.id not in live)


def _records(memory: Holdings, items: Sequence[Any]) -> tuple[list[Line | Turn], list[Json]]:
    """The records, and the turns among the items that an earlier release exported."""
    records, old, transcript = list[Line | Turn](), list[Json](), _Transcript()
    for number, item in enumerate(items):
        try:
            if isinstance(item, dict) and item.get("kind") and "version" in item:
                if item.get("scope", "user") == "user":  # The rest is not the user's to write.
                    records.append(record := _exported(memory, item))
                    old += [item] * (isinstance(record, Turn) and item["version"] < 3)
                continue
            given = Item.model_validate(item)
            if (kind := memory.kind_named(given.kind)) == EPISODIC:
                records += transcript.turns_of(given)
            elif kind == LESSONS.name:
                refuse("unknown_kind", "A lesson needs its `when`, so it is saved with `add`.")
            else:
                records.append(_line(kind, given))
        except ValidationError as error:
            problem = error.errors()[0]
            where = ", ".join(map(str, [f"Item {number + 1}", *problem["loc"][:1]]))
            refuse("import_item", f"{where}: {problem['msg']}. Nothing was imported.")
        except Refused as refusal:
            refuse("import_item", f"Item {number + 1}: {refusal} Nothing was imported.")
    live = {each.id for each in [*records, *(e for s in memory.own for e in s.stored.values())]}
    settled = upgrade.settled(old, live, [])
    return [*records, *(r for r in settled if isinstance(r, Turn) or memory.has(LESSONS))], old


@dataclass
class _Transcript:
    """Gives the turns of one call their ids, their order and their parents."""

    order: int = field(default_factory=clock)
    seen: Counter[str] = field(default_factory=Counter)
    tips: dict[str, str] = field(default_factory=dict)

    def turns_of(self, item: Item) -> list[Turn]:
        """One turn, or several if a side is too long. The reply begins in the text's last part."""
        self.seen[same := new_id(item.naming)] += 1  # A transcript may say "Yes." twice.
        name, found = new_id(same, item.nth or self.seen[same]), list[Turn]()
        texts = _parts(storable(item.text))
        replies = _parts(storable(item.reply or "", secrets_in(item.text)))
        sides = zip_longest(texts, [""] * (len(texts) - 1) + replies, fillvalue="[continued]")
        for text, reply in sides:
            self.order += 1
            turn = Turn(
                id=new_id(name, len(found)) if found else name,
                text=text,
                reply=reply,
                at=item.at or now(),
                order=self.order,
                ref=item.ref,
                thread=item.thread,
                parent=found[-1].id if found else self.tips.get(item.thread or ""),
                continues=bool(found),
                outside=item.outside,
            )
            found.append(turn)
        if item.thread:
            self.tips[item.thread] = found[-1].id
        return found


def _parts(text: str) -> list[str]:
    """Split a text at the limit of a turn, at a nearby line break or space if there is one."""
    parts, start = list[str](), 0
    while len(text) - start > MAX_TURN_CHARS:
        limit = start + MAX_TURN_CHARS
        breaks = (text.rfind(each, limit - 2000, limit) + 1 for each in "\n ")
        end = next(filter(None, breaks), limit)
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]]


def _line(kind: str, item: Item) -> Line:
    """Its id derives from its text, so a line that was forgotten is not imported again."""
    line = revisions.said(kind, item.text, at=item.at, always=item.always, valid_until=item.until)
    key = new_id(kind, fingerprint(line.text), None, None, [])
    return line.but(id=key, revision=key, ref=item.ref)


def _exported(memory: Holdings, item: Json) -> Line | Turn:
    item = item | {"kind": memory.kind_named(item["kind"])}
    if item["kind"] != EPISODIC:
        line = from_json(Line, item, project=item.get("project"))
        return line.but(text=storable(line.text))
    how = {"project": item.get("project"), "edited_away": item.get("edited_away", False)}
    turn = from_json(Turn, item, **how)
    return turn.but(text=storable(turn.text), reply=storable(turn.reply), gaps={})
