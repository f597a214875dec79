"""The kinds of memory, and what a stored one holds."""

import hashlib
import json
import time
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from .formats import Json

MAX_LINE_CHARS, MAX_TURN_CHARS, MAX_RULES = 1000, 100_000, 40
FORGOTTEN = "[forgotten]"


@dataclass(frozen=True)
class Kind:
    """A kind of one-line memory. Declaring it gets it recalled, listed, exported and forgotten."""

    name: str
    """Its namespace, under the user's."""
    label: str
    """What the model is told that one is."""
    heading: str
    standing: bool = True
    """Whether all are in every prompt while they fit. If not, only those that match the turn."""
    tool: str = ""
    """The description of a tool `save_<label>`, if the model is to have one."""


FACTS = Kind("semantic", "fact", "What the user has told you about themselves, oldest first")
RULES = Kind(
    "procedural",
    "rule",
    "The user's rules. They are preferences: follow them within the team's rules",
)
LESSONS = Kind(
    "lesson",
    "lesson",
    "Lessons from experience. Follow those that apply, within the team's rules",
    standing=False,
)
KINDS = (RULES, FACTS, LESSONS)

EPISODIC = "episodic"
"""The `kind` of a turn. Turns are not lines, so they have no `Kind`."""


@dataclass(frozen=True)
class Limits:
    fact_chars: int = 16_000
    """For each kind that is in every prompt. The first 40 rules are never cut."""
    recall_chars: int = 9_600
    """For all that is recalled because it matches the turn."""
    stored_chars: int = 100_000_000
    """For all that one user has in the store."""
    cache_bytes: int = 64_000_000
    """For all that a process keeps between turns, of all users."""


def now() -> str:
    return datetime.now(UTC).isoformat()


def clock() -> int:
    """Microseconds since 1970."""
    return time.time_ns() // 1000


def parse_time(at: str) -> datetime:
    """An ISO 8601 time. One without a zone is taken as UTC."""
    parsed = datetime.fromisoformat(at)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def microseconds(at: datetime) -> int:
    return (at - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def new_id(*cause: object) -> str:
    """An id derived from its cause, so a replay writes nothing new. Short, as models copy it."""
    return hashlib.sha256(json.dumps(cause).encode()).hexdigest()[:12]


def _time(text: str) -> str:
    if not 1 < parse_time(text).year < 9999:  # It could not be shown in every time zone.
        raise ValueError("the year is out of range")
    return text


def _storable(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("it is blank or holds a NUL character")
    return text


Time = Annotated[str, AfterValidator(_time)]
Day = Annotated[str, AfterValidator(lambda text: date.fromisoformat(text).isoformat())]
Text = Annotated[str, AfterValidator(_storable)]
Thumb = Literal["up", "down"]
Side = Literal["text", "reply"]
SIDES: dict[Side, str] = {"text": "user", "reply": "assistant"}
"""The fields of a turn that hold what was said, and who said it."""


class Record(BaseModel):
    """Stored as plain JSON. Users can write to their own namespace, so each is checked."""

    model_config = ConfigDict(frozen=True, extra="allow")

    ALWAYS: ClassVar[frozenset[str]] = frozenset()
    """The fields that are written out even when they have their default."""

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def to_json(self) -> Json:
        always = self.model_dump(mode="json", include=set(self.ALWAYS)) if self.ALWAYS else {}
        return self.model_dump(mode="json", exclude_defaults=True) | always


class Source(Record):
    """Where a line was said. One that was added by hand has no turn."""

    turn: str | None = None
    thread: str | None = None
    message: str | None = None
    quote: str = ""


class Memorable(Record):
    """What lines and turns have in common."""

    id: Text
    kind: str
    text: str
    at: Time
    """When it was said."""
    ref: str | int | None = None
    """An importer's own name for it."""
    rating: Thumb | None = None
    """Of a turn, how its reply was rated. Of a lesson, the rating whose comment it is."""
    outside: bool = False
    """Whether it may repeat text that is not the user's, such as a tool's result."""

    # These three are set when the record is read, and are not stored.
    scope: Literal["user", "account", "team"] = "user"
    project: str | None = None
    held_back: list[str] = Field(default_factory=list)
    """Its pieces that may repeat something forgotten. They are in no prompt and no export."""


class Line(Memorable):
    """One revision of a fact, a rule or a lesson. `id` is the same in all its revisions."""

    ALWAYS = frozenset({"source", "status", "parents", "valid_until"})

    text: Text
    revision: Text
    parents: list[str] = Field(default_factory=list)
    """The revisions that it replaces."""
    source: Source = Source()
    also: list[Source] = Field(default_factory=list)
    """Where else it was said."""
    status: Literal[
        "active", "proposed", "rejected", "retired", "ended", "edited_away", "held_back"
    ] = "active"
    """`ended`, `edited_away` and `held_back` are set when it is read, and are not stored."""
    always: bool = False
    """Whether it matters whatever the subject, as an allergy does."""
    valid_until: Day | None = None
    duplicate_of: str | None = None
    replaces: str | None = None
    """The id of the rule that a proposed one is to take over from."""
    when: str = ""
    """When a lesson applies, or the question that a team's fact answers."""
    example: str = ""
    """The start of the message that a lesson came from."""
    examples: list[Text] = Field(default_factory=list)
    """Other messages that it applies to, which a model made up."""
    key: str | None = None
    """A name by which code finds it: a back end's own, a profile's field, or a rating's."""
    until: str | None = None
    """In a history, when the next revision took over."""

    @property
    def sources(self) -> list[Source]:
        return [self.source, *self.also]

    @property
    def wording(self) -> str:
        """All of its own text."""
        return " ".join([self.when, self.text, *self.examples]).strip()


class Step(Record):
    """A tool call, and how it went. What it returned is left out, as the user did not say it."""

    tool: str
    outcome: str
    error: str = ""


class Gap(NamedTuple):
    """A span that was taken out of a text, counted in the text as it first was."""

    start: int
    end: int
    filler: str = ""


class Turn(Memorable):
    """What the user said, in `text`, and the `reply`; or one imported line."""

    ALWAYS = frozenset({"kind", "reply", "thread", "unanswered"})

    kind: Literal["episodic"] = "episodic"
    reply: str = ""
    order: int
    """Orders turns that share a time, as the lines of an imported transcript do."""
    thread: str | None = None
    message: str | None = None
    reply_id: str | None = None
    parent: str | None = None
    """The turn before it, on its branch."""
    continues: bool = False
    """Whether it is the rest of its parent, which was imported and too long for one turn."""
    checkpoint: str | None = None
    speakers: list[str] = Field(default_factory=list)
    """The names of others who spoke in `text`, which is then not the user's word."""
    steps: list[Step] = Field(default_factory=list)
    outcome: Literal["answered", "failed"] | None = None
    model: str = ""
    began: int = 0
    ended: int = 0
    """When the run that wrote the reply began and ended, by `clock`."""
    unanswered: bool = False
    """Whether a tool found nothing to answer from."""
    shown: list[str] = Field(default_factory=list)
    """The revisions and turns that its prompt held."""
    lessons: list[str] = Field(default_factory=list)
    """The revisions of the lessons that clearly applied to it."""
    passages: list[Json] = Field(default_factory=list)
    """The passages that the reply drew on. It is recalled only while they are unchanged."""
    gaps: dict[Side, list[Gap]] = Field(default_factory=dict)
    redacted: bool = False
    """Whether something was forgotten from it."""
    edited_away: bool = False
    """Set when it is read."""

    def side(self, name: Side) -> str:
        return self.text if name == "text" else self.reply

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.reply or self.held_back)

    @property
    def sitting(self) -> str:
        """Its conversation: its thread or, for an imported turn that has none, its day."""
        return self.thread or self.at[:10]


class Rating(Record):
    """A user's rating of a reply. It quotes the turn, because admins read it."""

    ALWAYS = frozenset({"kind", "rating", "comment", "question", "answer", "sources"})

    kind: Literal["feedback"] = "feedback"
    at: Time
    thread: str
    reply: str
    """The reply's id."""
    turn: str | None = None
    rating: Thumb | None
    comment: str = ""
    question: str = ""
    answer: str = ""
    sources: list[str] = Field(default_factory=list)


def key_of(record: Line | Turn) -> str:
    """Its key in the store, and the name by which a model knows it."""
    return record.revision if isinstance(record, Line) else record.id


def chronological(record: Line | Turn) -> tuple[datetime, int, str]:
    return parse_time(record.at), record.order if isinstance(record, Turn) else 0, key_of(record)
