"""All of a user's words that an admin is shown. The page tells users the same."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from hafiz.turns import MAX_COMMENT_CHARS

_Time = Annotated[datetime, AfterValidator(lambda at: at.astimezone(UTC))]


class Unanswered(BaseModel):
    """From an episode in which documents were searched and none was cited."""

    at: _Time
    question: str = Field(validation_alias="text")
    unanswered: Literal[True] = Field(exclude=True)


class Feedback(BaseModel):
    """A user's rating of a reply. It is theirs to change or take back, and goes with an erasure."""

    at: _Time
    rating: Literal["up", "down"]
    comment: str = Field(max_length=MAX_COMMENT_CHARS)
    question: str
    answer: str
    sources: list[str]
    """Only their names and places: a passage may later be removed, or closed to this user."""
