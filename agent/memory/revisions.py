"""Facts and rules change by revision, because the store has no compare-and-swap.

A revision is a new record that names its parents, so an edit is one write and replaces nothing.
Two concurrent edits both survive, and every reader takes the same one as current: the one said
last. The next edit names both as parents.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import structlog

from agent.access import refuse
from agent.memory.shapes import MAX_FACT_CHARS
from agent.memory.storage import (
    REVISED,
    Kind,
    Source,
    UserMemory,
    is_recallable,
    new_id,
    source_turn,
)
from agent.records import Record, parse_time
from store_config.text import printable, words

log = structlog.get_logger(__name__)


class Conflict(ValueError):
    """The edit named a revision that is no longer current. Read again, then retry."""


@dataclass(frozen=True)
class Lineage:
    """One fact or rule through time."""

    revisions: list[Record]  # oldest first, with those of duplicates that were merged into it
    heads: list[Record]  # those that nothing has replaced, oldest first

    @property
    def current(self) -> Record:
        return self.heads[-1]

    def history(self) -> list[Record]:
        """Each revision with the time when the next took over; None for the current one."""
        ends = [revision["at"] for revision in self.revisions[1:]]
        return [r | {"until": end} for r, end in zip(self.revisions, [*ends, None], strict=True)]


def resolve(records: Mapping[str, Record]) -> list[Lineage]:
    """Group revisions into lineages. The result does not depend on the order of `records`."""
    ordered = sorted(
        filter(is_recallable, records.values()), key=lambda r: (parse_time(r["at"]), r["revision"])
    )
    position = {record["revision"]: n for n, record in enumerate(ordered)}
    replaced = {parent for record in ordered for parent in record["parents"]}
    heads = defaultdict(list)
    for record in ordered:
        if record["revision"] not in replaced:
            heads[record["id"]].append(record)
    lineages = []
    for tips in heads.values():
        family, waiting = set(), [tip["revision"] for tip in tips]
        while waiting:
            if (key := waiting.pop()) in position and key not in family:
                family.add(key)
                waiting += ordered[position[key]]["parents"]
        past = sorted(family - {tips[-1]["revision"]}, key=position.__getitem__)
        lineages.append(Lineage([*(ordered[position[key]] for key in past), tips[-1]], tips))
    return lineages


async def load(memory: UserMemory, kind: Kind) -> list[Lineage]:
    return resolve((await memory.read(kind)).records)


async def load_all(memory: UserMemory) -> list[Lineage]:
    return [lineage for kind in REVISED for lineage in await load(memory, kind)]


def find(lineages: Sequence[Lineage], name: str) -> Lineage | None:
    """The lineage with this id, or with a revision of this name."""
    return next(
        (
            each
            for each in lineages
            if any(name in (r["id"], r["revision"]) for r in each.revisions)
        ),
        None,
    )


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in spelling variants, spaces and punctuation."""
    marks = "".join(character for character in text if character in "+#")  # C, C++ and C#
    return "".join(f"{word}|" if word.isdigit() else word for word in words(text)) + marks


async def save(
    memory: UserMemory,
    kind: Kind,
    text: str,
    source: Source,
    at: str,
    replaces: str | None = None,
    **fields: Any,
) -> Record:
    """Record what the user said at `at`, and return the revision that is current afterwards.

    Saving what is known already, or what they have since corrected, writes nothing.
    """
    text = printable(text).strip()
    if not words(text) or len(text) > MAX_FACT_CHARS:
        refuse("memory_size", f"A fact or rule needs from 1 to {MAX_FACT_CHARS:,} characters.")
    record: Record = {"kind": kind, "text": text, "at": at, "source": source, **fields}
    if await memory.is_forgotten(source_turn(record)):
        refuse("forgotten", "The user asked to forget that message, or sent it privately.")
    lineages, mark = await load(memory, kind), fingerprint(text)
    holding = [each for each in lineages if fingerprint(each.current["text"]) == mark]
    once_held = [e for e in lineages if any(fingerprint(r["text"]) == mark for r in e.revisions)]

    # The model says that this replaces an older memory.
    if replaces and (target := await _target(memory, lineages, replaces, record)):
        current = target.current
        if {"text": text, **fields}.items() <= current.items() or _is_past(record, target):
            return current
        if replaces != current["revision"] and find([target], replaces):
            log.warning("conflict", kind=kind, named=replaces, current=current["revision"])
            raise Conflict(
                f"Conflict: {replaces} has been revised since, as {current['revision']}. "
                "Read it again, then retry."
            )
        return await revise(memory, [target, *(e for e in holding if e is not target)], record)

    if holding:  # Memory says this already.
        known = fields.items() <= holding[0].current.items()
        return holding[0].current if known else await revise(memory, holding, record)
    # Memory once said this, and the user has corrected it since.
    if corrected := [each for each in once_held if _is_past(record, each)]:
        return corrected[0].current
    key = new_id(kind, mark, sorted(each.current["revision"] for each in once_held))
    return await _write(memory, record | {"id": key, "revision": key, "parents": []})


async def _target(
    memory: UserMemory, lineages: Sequence[Lineage], name: str, record: Record
) -> Lineage | None:
    """What `replaces` points at. A model may name the turn in which the old thing was said."""
    if not (target := find(lineages, name)):
        if not await memory.get("episodic", name):
            refuse(
                "unknown_id",
                f"Not saved: no memory of this kind has the id {name!r}. If nothing is out of "
                "date, leave `replaces` out.",
            )
        learned = [each for each in lineages if source_turn(each.current) == name]
        return learned[0] if len(learned) == 1 else None
    # One message can replace a fact with two, and the second then stands beside the first.
    same_turn = source_turn(target.current) == source_turn(record)
    revised_here = same_turn and record["source"]["message"]
    return None if revised_here and name != target.current["revision"] else target


def _is_past(record: Record, lineage: Lineage) -> bool:
    """Whether the record replays a revision, or was said before the current one."""
    replayed = record["source"]["message"] and any(
        (source_turn(r), r["text"]) == (source_turn(record), record["text"])
        for r in lineage.revisions
    )
    return bool(replayed) or parse_time(record["at"]) < parse_time(lineage.current["at"])


async def revise(memory: UserMemory, lineages: Sequence[Lineage], record: Record) -> Record:
    """Write `record` as the next revision of the first lineage, which absorbs any others."""
    parents = sorted(head["revision"] for each in lineages for head in each.heads)
    key = new_id(parents, record["text"], record.get("status"))
    names = {"id": lineages[0].current["id"], "revision": key, "parents": parents}
    return await _write(memory, record | names)


async def _write(memory: UserMemory, record: Record) -> Record:
    await memory.index(record["kind"]).write({record["revision"]: record})
    return record
