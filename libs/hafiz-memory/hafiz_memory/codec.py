"""From a store's items to typed records, and back."""

from typing import Any, TypeVar

from langgraph.store.base import Item
from pydantic import ValidationError

from .errors import NewerData, log
from .formats import Format, Json, stamped
from .migrations import MEMORY
from .records import FORGOTTEN, Line, Turn, key_of, microseconds, parse_time

R = TypeVar("R", Line, Turn)

_NOT_STORED = ("scope", "project", "held_back", "until", "edited_away")
_SET_ON_READING = ("ended", "edited_away", "held_back")
# A store keeps the vector of a field that an update drops. So a field that was forgotten is
# stored as one of these, whose vector takes the old one's place.
_BLANKS = {
    "text": FORGOTTEN,
    "reply": "[forgotten reply]",
    "when": "[forgotten occasion]",
    "example": "[forgotten example]",
}


def parsed(shape: type[R], item: Item, **how_it_stands: Any) -> R | None:
    """None for junk. A plain `{"text": …}` that was put there from Studio or the SDK counts."""
    value = item.value
    if "version" not in value and "id" not in value:
        at = parse_time(item.created_at.isoformat())
        named = {"revision": item.key} if shape is Line else {"order": microseconds(at)}
        value = {"at": at.isoformat(), **value, **named, "id": item.key, "kind": item.namespace[-1]}
    try:
        record = from_json(shape, value, **how_it_stands)
    except NewerData:
        raise
    except (ValidationError, ValueError):
        log.warning("malformed_record_skipped", format=MEMORY.name)
        return None
    return record if key_of(record) == item.key else None


def from_json(shape: type[R], value: Json, **how_it_stands: Any) -> R:
    fields = MEMORY.upgrade(value)
    for name in (*_NOT_STORED, "version", "embedder"):
        fields.pop(name, None)
    if fields.get("status") in _SET_ON_READING:
        del fields["status"]
    for name, blank in _BLANKS.items():
        if fields.get(name) == blank and (name != "text" or fields.get("redacted")):
            fields[name] = ""
    return shape.model_validate(fields | how_it_stands)


def stored(record: Line | Turn, data_format: Format, before: Line | Turn | None = None) -> Json:
    """`before` is the record that it overwrites."""
    value = {name: v for name, v in record.to_json().items() if name not in _NOT_STORED}
    if not (isinstance(record, Turn) and record.is_empty):
        emptied = [n for n in _BLANKS if getattr(before, n, "") and not value.get(n)]
        for name in [*emptied, *(["text"] if not record.text else [])]:
            value[name] = _BLANKS[name]
    return stamped(value, data_format)
