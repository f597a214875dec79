"""Export and import. An export is the stored records themselves, so importing it loses nothing."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from agent.access import refuse
from agent.memory.episodic import next_order
from agent.memory.revisions import MAX_CHARS
from agent.memory.shelf import KINDS, MEMORY, Kind, Shelf, moment, new_id, now, stored_key
from agent.records import Record

MAX_ITEMS, MAX_ITEM_CHARS = 100_000, 100_000


def _iso(at: str) -> str:
    moment(at)
    return at


def _storable(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("it is blank or holds a NUL character")
    return text


_Time = Annotated[str, AfterValidator(_iso)]
_Text = Annotated[str, Field(max_length=MAX_ITEM_CHARS), AfterValidator(_storable)]
_Id = Annotated[str, Field(pattern=r"^\w{1,64}$")]


class _Item(BaseModel):
    text: _Text
    at: _Time | None = None
    ref: str | int | None = None


class _Exported(BaseModel):
    model_config = ConfigDict(strict=True)

    id: _Id
    text: _Text
    at: _Time


class _Step(BaseModel):
    tool: str
    outcome: str


class _Episode(_Exported):
    order: int
    thread: str | None = None
    message: str | None = None
    steps: list[_Step] | None = None
    reply: str = ""
    lesson: str = ""


class _Source(BaseModel):
    thread: str | None
    message: str | None
    quote: str


class _Fact(_Exported):
    text: Annotated[_Text, Field(max_length=MAX_CHARS)]
    revision: _Id
    parents: list[str]
    source: _Source


class _Rule(_Fact):
    status: Literal["active", "proposed", "rejected"]


_SHAPES: dict[Kind, type[BaseModel]] = {
    "semantic": _Fact,
    "episodic": _Episode,
    "procedural": _Rule,
}


async def export(shelf: Shelf) -> list[Record]:
    """Every record, past revisions included."""
    mirrors = [await shelf.mirror(kind).refresh(force=True) for kind in KINDS]
    return [
        {field: value for field, value in record.items() if field != "embedder"}
        for mirror in mirrors
        for record in sorted(mirror.records.values(), key=chronological)
    ]


def chronological(record: Record) -> tuple[Any, ...]:
    return moment(record["at"]), record.get("order", 0), record.get("revision", "")


async def import_items(shelf: Shelf, items: Sequence[Any]) -> list[Record]:
    """Store `{text, at, ref}` items as episodes, and exported records as they were.

    Nothing is written unless every item is valid. What is stored already is left alone, so an
    interrupted import can be repeated. Returns the new records.
    """
    if len(items) > MAX_ITEMS:
        refuse("import_size", f"There are {len(items):,} items, and the limit is {MAX_ITEMS:,}.")
    records = await asyncio.to_thread(_records, items)
    added: list[Record] = []
    for kind in KINDS:
        mirror = await shelf.read(kind)
        keyed = {stored_key(r): r for r in records if r["kind"] == kind}
        new = {key: record for key, record in keyed.items() if key not in mirror.records}
        await mirror.write(new)
        added += new.values()
    return added


def _records(items: Sequence[Any]) -> list[Record]:
    records, first, seen = [], next_order(), Counter[str]()
    for number, item in enumerate(items):
        try:
            if isinstance(item, dict) and item.get("kind") in KINDS and "version" in item:
                record = MEMORY.upgrade(item)
                _SHAPES[record["kind"]].model_validate(record)
            else:
                record = _Item.model_validate(item).model_dump(exclude_none=True)
                seen[same := new_id(record)] += 1  # a transcript may say "Yes." twice
                names = {"id": new_id(same, seen[same]), "kind": "episodic"}
                record = {"at": now(), "order": first + number} | names | record
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"])) or "shape"
            refuse(
                "import_item",
                f"Item {number + 1}, {field}: {problem['msg']}. Nothing was imported.",
            )
        records.append(record)
    return records
