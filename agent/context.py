"""What a caller may choose for one run. Studio shows these fields with their descriptions."""

from typing import Literal, Protocol
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field

from store_config.settings import TimeZone, settings
from store_config.text import Language

Mode = Literal["linear", "agentic", "adaptive"]


class Context(BaseModel):
    """Settings for one run."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    user_id: str | None = Field(
        default=None,
        max_length=1024,
        description="Whose memory to use. Read only when authentication is off.",
    )
    project: str | None = Field(
        default=None,
        max_length=100,
        pattern=r"^[^\x00-\x1f]*$",
        description="Keeps what is said here out of the user's other projects and conversations. "
        "It also sees their general facts and rules. A thread stays in its first project.",
    )
    model: str | None = Field(
        default=None,
        description="The chat model, as provider:model, or offline. Empty means the server's own.",
    )
    system_prompt: str | None = Field(
        default=None,
        max_length=20_000,
        description="The assistant's persona. Empty means the usual. Team rules outrank it.",
    )
    learn: bool = Field(
        default=True,
        description="Turn off for a private turn, which recalls memories but adds or changes none.",
    )
    timezone: TimeZone | None = Field(
        default=None,
        description="The user's time zone, such as Asia/Tehran. Empty means the server's own.",
    )
    language: Language | None = Field(
        default=None,
        description="The interface's language, for notices until the conversation shows its own.",
    )
    collection: str = Field(
        default="default",
        min_length=1,
        max_length=128,
        description="The collection of documents to answer from, or to ingest into.",
    )
    collections: list[str] | None = Field(
        default=None,
        max_length=100,
        description='Several collections to answer from at once, in place of `collection`. ["*"] '
        "is all that the user may read.",
    )
    human_review: bool = Field(
        default=False,
        description="Pause for a person, instead of refusing, when an answer fails its check.",
    )
    min_confidence: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Abstain when the evidence scores below this. Empty leaves it to the server, "
        "or else the model; hafiz eval can fit a threshold to your documents.",
    )

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or settings().timezone)


class AnswerContext(Context):
    """Settings for one run of the rag graph."""

    mode: Mode = Field(
        default="adaptive",
        description="linear makes one model call, agentic takes every step, and adaptive takes "
        "further steps only when they are needed.",
    )
    max_retries: int = Field(
        default=1,
        ge=0,
        le=5,
        description="How often to rewrite the question and try again.",
    )


class _HasContext(Protocol):
    @property
    def context(self) -> Context | None: ...


def context_of(runtime: _HasContext) -> Context:
    """The run's context, which is None in a run that was given none."""
    return runtime.context or Context()
