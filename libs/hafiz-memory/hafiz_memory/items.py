"""What an import takes, beside an export's own records."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from .formats import Json
from .records import EPISODIC, Day, Text, Time


class Item(BaseModel):
    """A turn or, by its `kind`, a line."""

    model_config = ConfigDict(extra="allow")

    text: Text
    at: Time | None = None
    ref: str | int | None = None
    kind: str = EPISODIC
    reply: str | None = None
    thread: Annotated[Text, Field(max_length=200)] | None = None
    outside: bool = False
    """Whether the reply may repeat a web page, a file or a tool's result."""
    nth: PositiveInt | None = None
    """Which of several identical turns it is, if they come in different calls."""
    always: bool = False
    until: Day | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        """A table that is saved as JSON has null in its empty cells."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}

    @model_validator(mode="after")
    def _dated(self) -> Self:
        if self.model_extra and not self.at:  # One of them may be its time, under another name.
            raise ValueError(f"it has {', '.join(self.model_extra)} but no `at`")
        return self

    @property
    def naming(self) -> Json:
        """The fields from which a turn's id derives, so that a repeated import adds nothing."""
        return self.model_dump(include={"text", "at", "ref", "thread"}, exclude_none=True)
