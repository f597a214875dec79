"""The operator's settings for documents. `.env.example` explains each."""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

_Share = Annotated[float, Field(ge=0, le=1)]


class RagSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HAFIZ_", env_ignore_empty=True)

    min_confidence: _Share | None = None
    min_faithfulness: _Share = 0.7
    require_review: Literal["off", "failed", "all"] = "off"
    collection_readers: dict[str, list[str]] = {}


@cache
def rag_settings() -> RagSettings:
    return RagSettings()
