"""What a caller may choose for one run. Studio shows these fields with their descriptions."""

from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

Mode = Literal["linear", "agentic", "adaptive"]


class Context(BaseModel):
    """Settings for one run."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    user_id: str | None = Field(
        default=None,
        max_length=256,
        description="Whose memory to use. Read only when authentication is off.",
    )
    model: str | None = Field(
        default=None,
        description="The chat model, as provider:model, or offline. Empty means the server's own.",
    )
    learn: bool = Field(
        default=True,
        description="Turn off for a private turn, which recalls memories but adds or changes none.",
    )
    collection: str = Field(
        default="default",
        min_length=1,
        max_length=128,
        description="The collection of documents to answer from, or to ingest into.",
    )
    mode: Mode = Field(
        default="adaptive",
        description="How documents are consulted: linear makes one model call, agentic takes "
        "every step, and adaptive takes further steps only when the evidence is weak.",
    )
    max_retries: int = Field(
        default=1,
        ge=0,
        le=5,
        description="How often a question is rewritten and searched again before giving up.",
    )
    human_review: bool = Field(
        default=False,
        description="Pause for a person, instead of refusing, when an answer fails its check.",
    )
    min_confidence: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Abstain when the evidence scores below this. Empty means the server's own "
        "threshold; hafiz eval can fit one to your documents.",
    )


class _HasContext(Protocol):
    @property
    def context(self) -> Context | None: ...


def context_of(runtime: _HasContext) -> Context:
    """A run that was given no context, such as a resumed one, has the defaults."""
    return runtime.context or Context()
