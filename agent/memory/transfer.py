"""Export and import. An export is the stored records themselves, so importing it loses nothing."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from agent.access import refuse
from agent.memory.episodic import next_order
from agent.memory.shapes import MAX_EPISODE_CHARS, Text, Time, checked_text
from agent.memory.storage import KINDS, MEMORY, UserMemory, new_id, stored_key
from agent.records import Record, now, parse_time

MAX_ITEMS = 100_000


class _Item(BaseModel):
    model_config = ConfigDict(extra="allow")

    text: Annotated[Text, Field(max_length=MAX_EPISODE_CHARS)]
    at: Time | None = None
    ref: str | int | None = None

    @model_validator(mode="after")
    def _dated(self) -> Self:
        if self.model_extra and not self.at:  # one of them may be its time, under another name
            raise ValueError(f"it has {', '.join(self.model_extra)} but no `at`")
        return self


async def export(memory: UserMemory) -> list[Record]:
    """Every record, past revisions included."""
    indexes = [await memory.index(kind).refresh(force=True) for kind in KINDS]
    return [
        {field: value for field, value in record.items() if field != "embedder"}
        for index in indexes
        for record in sorted(index.records.values(), key=chronological)
    ]


def chronological(record: Record) -> tuple[Any, ...]:
    return parse_time(record["at"]), record.get("order", 0), record.get("revision", "")


async def import_items(memory: UserMemory, items: Sequence[Any]) -> list[Record]:
    """Store `{text, at, ref}` items as episodes, and exported records as they were.

    Nothing is written unless every item is valid. What is stored already is left alone, so an
    interrupted import can be repeated. Returns the new records.
    """
    if len(items) > MAX_ITEMS:
        refuse("import_size", f"There are {len(items):,} items, and the limit is {MAX_ITEMS:,}.")
    records = await asyncio.to_thread(_records, items)
    added: list[Record] = []
    for kind in KINDS:
        index = await memory.read(kind)
        keyed = {stored_key(r): r for r in records if r["kind"] == kind}
        new = {key: record for key, record in keyed.items() if key not in index.records}
        await index.write(new)
        added += new.values()
    return added


def _records(items: Sequence[Any]) -> list[Record]:
    records, first, seen = [], next_order(), Counter[str]()
    for number, item in enumerate(items):
        try:
            if isinstance(item, dict) and item.get("kind") in KINDS and "version" in item:
                record = MEMORY.upgrade(item)
                checked_text(record, record["kind"])
            else:
                record = _Item.model_validate(item).model_dump(
                    include={"text", "at", "ref"}, exclude_none=True
                )
                seen[same := new_id(record)] += 1  # a transcript may say "Yes." twice
                names = {"id": new_id(same, seen[same]), "kind": "episodic"}
                record = {"at": now(), "order": first + number} | names | record
        except ValidationError as error:
            problem = error.errors()[0]
            where = ", ".join(map(str, [f"Item {number + 1}", *problem["loc"][:1]]))
            refuse(
                "import_item",
                f"{where}: {problem['msg']}. Nothing was imported.",
            )
        records.append(record)
    return records
