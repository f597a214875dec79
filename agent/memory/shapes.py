"""What a stored memory holds. Records are plain JSON; these check those that come from outside."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from agent.records import Record

MAX_FACT_CHARS, MAX_EPISODE_CHARS = 1000, 100_000


def _iso(at: str) -> str:
    datetime.fromisoformat(at)
    return at


def _storable(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("it is blank or holds a NUL character")
    return text


Time = Annotated[str, AfterValidator(_iso)]
Text = Annotated[str, AfterValidator(_storable)]
_Id = Annotated[str, Field(pattern=r"^\w{1,64}$")]


class _Memory(BaseModel):
    model_config = ConfigDict(strict=True)

    id: _Id
    text: Text
    at: Time  # when the user said it
    abandoned: bool = False  # its message was edited away
    parted_at: Time | None = None  # when its branch of the conversation left the others


class _Step(BaseModel):
    tool: str
    outcome: str


class _Episode(_Memory):
    order: int
    ref: str | int | None = None  # an importer's own name for it
    thread: str | None = None
    message: str | None = None
    steps: list[_Step] = []
    reply: str = ""
    outcome: Literal["answered", "failed"] | None = None
    lesson: str = ""
    shortened: bool = False  # a forgotten sentence was taken out of its text
    unanswered: bool = False  # the documents were searched, and the reply cited none
    recalled: list[str] = []  # the ids of the memories that the reply may repeat
    saved: list[str] = []  # the revisions that this turn saved, or said again
    withheld: bool = False  # set by release 0.1.0 on look-alikes of what was forgotten


class _Source(BaseModel):
    thread: str | None
    message: str | None
    quote: str


class _Fact(_Memory):
    text: Annotated[Text, Field(max_length=MAX_FACT_CHARS)]
    revision: _Id
    parents: list[str]
    source: _Source


class _Rule(_Fact):
    status: Literal["active", "proposed", "rejected"]


_SHAPES: dict[str, type[_Memory]] = {"semantic": _Fact, "episodic": _Episode, "procedural": _Rule}


def checked_text(record: Record, kind: str) -> str:
    """The record's text. Raises ValueError unless it is a whole memory of this kind."""
    if record.get("kind") != kind:
        raise ValueError(f"its kind is not {kind}")
    return _SHAPES[kind].model_validate(record).text
