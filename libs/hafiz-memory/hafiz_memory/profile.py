"""A typed profile. Each field is a fact with a key, so it has a quote, a history and forgetting."""

import json
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from .errors import refuse
from .formats import Json
from .holdings import Holdings
from .prompts import has_ended
from .records import Line, now

Profile = TypeVar("Profile", bound=BaseModel)


_PREFIX = "profile."


def key_for(field: str) -> str:
    return f"{_PREFIX}{field}"


def field_of(line: Line | None) -> str | None:
    """The field that a line of the user's holds, if it holds one."""
    if line and line.scope == "user" and line.key and line.key.startswith(_PREFIX):
        return line.key.removeprefix(_PREFIX)
    return None


def require_defaults(model: type[BaseModel]) -> None:
    if required := [name for name, field in model.model_fields.items() if field.is_required()]:
        raise ValueError(
            f"A new user has told nothing, so {model.__name__}.{required[0]} needs a default."
        )


def description(model: type[BaseModel]) -> str:
    """For the tool that fills it."""
    schema = model.model_json_schema(by_alias=False)
    fields = {name: schema[name] for name in ("properties", "$defs") if name in schema}
    return (
        "Set one field of the user's profile, when they have stated it. The value takes the place "
        "of the old one, so give a list whole. Use this and not remember "
        f"for what these fields cover: {json.dumps(fields, ensure_ascii=False)}"
    )


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def worded(memory: Holdings, model: type[BaseModel], field: str, value: str) -> str:
    """The text of the fact that sets a field. The value must go with the other fields' too."""
    if field not in model.model_fields:
        refuse("profile", f"Not saved: `field` must be one of {', '.join(model.model_fields)}.")
    try:
        given = _with(model, _values(memory, model), field, value)
    except ValidationError as error:
        refuse("profile", f"Not saved: {field}: {error.errors()[0]['msg']}.")
    return f"{field}: {as_text(given[field])}"


def edited(memory: Holdings, model: type[BaseModel] | None, field: str, text: str) -> str:
    """The text of a field's fact after its owner's edit, who may leave the field's name out."""
    value = text.strip().removeprefix(f"{field}:").strip()
    if model and field in model.model_fields:
        return worded(memory, model, field, value)
    return f"{field}: {value}"


def read(memory: Holdings, model: type[Profile]) -> Profile:
    """A field that was never set, or whose fact is no longer valid for it, has its default."""
    require_defaults(model)
    return _validated(model, _values(memory, model))


def _values(memory: Holdings, model: type[BaseModel]) -> Json:
    """The fields as they were given, so that a validator which changes a value runs only once."""
    lines = (line for shelf in memory.shelves[2:] for line in shelf.current(memory.marks).values())
    today = now()[:10]
    # A project's shelf comes after the general one, so its value holds.
    texts = {
        field: line.text
        for line in lines
        if (field := field_of(line)) and line.status == "active" and not has_ended(line, today)
    }
    # Reflection may replace a field's fact with a plain sentence. The field then has no value.
    waiting = {
        field: text.removeprefix(f"{field}:").strip()
        for field, text in texts.items()
        if field in model.model_fields and text.startswith(f"{field}:")
    }
    values = Json()
    for field in [*waiting, *waiting]:  # Twice, as one may be valid only beside a later one.
        with suppress(ValidationError):
            values = _with(model, values, field, waiting[field])
    return values


def _with(model: type[BaseModel], values: Json, field: str, text: str) -> Json:
    """These values and the field's, which is the text itself or else what it spells in JSON."""
    readings: list[object] = [None, text] if text == "null" else [text]
    with suppress(ValueError):
        readings.append(json.loads(text))
    errors = []
    for value in readings:
        try:
            _validated(model, values | {field: value})
            return values | {field: value}
        except ValidationError as error:
            errors.append(error)
    raise errors[-1]


def _validated(model: type[Profile], values: Json) -> Profile:
    """As JSON, in which a strict model too takes a date as text."""
    return model.model_validate_json(json.dumps(values), by_name=True)
