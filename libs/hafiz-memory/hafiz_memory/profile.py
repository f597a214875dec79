"""A typed profile. Each field is a fact with a key, so it has a quote, a history and forgetting."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .errors import refuse
from .holdings import Holdings
from .records import FACTS, Line

Profile = TypeVar("Profile", bound=BaseModel)


def key_for(field: str) -> str:
    return f"profile.{field}"


def description(model: type[BaseModel]) -> str:
    """For the tool that fills it."""
    schema = model.model_json_schema()
    fields = {name: schema[name] for name in ("properties", "$defs") if name in schema}
    return (
        "Set one field of the user's profile, when they have stated it. Use this and not remember "
        f"for what these fields cover: {json.dumps(fields, ensure_ascii=False)}"
    )


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def worded(model: type[BaseModel], field: str, value: str) -> str:
    """The text of the fact that sets a field."""
    if field not in model.model_fields:
        refuse("profile", f"Not saved: `field` must be one of {', '.join(model.model_fields)}.")
    try:
        valid = _with(model, field, value).model_dump(mode="json", include={field})[field]
    except ValidationError as error:
        refuse("profile", f"Not saved: {field}: {error.errors()[0]['msg']}.")
    return f"{field}: {as_text(valid)}"


def lines_of(memory: Holdings) -> dict[str | None, Line]:
    """The current facts that have a key, by it. A project's come before the general ones."""
    lines = (line for shelf in memory.shelves[2:] for line in shelf.current(memory.marks).values())
    return {e.key: e for e in lines if e.key and e.kind == FACTS.name and e.status == "active"}


def read(memory: Holdings, model: type[Profile]) -> Profile:
    """A field that was never set, or whose fact is no longer valid for it, has its default."""
    values, lines = {}, lines_of(memory)
    for field in model.model_fields:
        if line := lines.get(key_for(field)):
            try:
                valid = _with(model, field, line.text.removeprefix(f"{field}:").strip())
                values[field] = getattr(valid, field)
            except ValidationError:
                continue
    return model.model_validate(values, by_name=True)


def _with(model: type[Profile], field: str, text: str) -> Profile:
    """A profile in which only this field is set, to the text or to what it spells in JSON."""

    def assigned(value: Any) -> Profile:
        profile = model.model_construct()
        model.__pydantic_validator__.validate_assignment(profile, field, value)
        return profile

    try:
        return assigned(text)
    except ValidationError as error:
        try:
            value = json.loads(text)
        except ValueError:
            raise error from None
        return assigned(value)
