"""The operator's settings, read once from the environment. `.env.example` explains each."""

from functools import cache
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as Asia/Tehran") from None


TimeZone = Annotated[str, AfterValidator(_known_zone)]
_Claim = str | bool | int
_Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HAFIZ_", env_ignore_empty=True)

    model: str | None = None
    allowed_models: str = ""
    model_timeout: PositiveFloat = 60
    model_retries: NonNegativeInt = 2
    cache_marks: bool = True
    structured_output: bool | None = None
    ollama_context: PositiveInt = 32_768
    openai_api_key: SecretStr | None = Field(default=None, validation_alias="OPENAI_API_KEY")
    openai_base_url: str | None = Field(default=None, validation_alias="OPENAI_BASE_URL")

    embeddings: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    embedding_dims: PositiveInt = 384
    reranker: str = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"

    timezone: TimeZone = "UTC"
    max_message_chars: PositiveInt = 20_000
    max_input_chars: PositiveInt = 100_000
    summarise_after_tokens: PositiveInt = 12_000
    fact_tokens: PositiveInt = 4_000
    recall_tokens: PositiveInt = 2_400
    max_memory_chars: PositiveInt = 100_000_000
    memory_cache_mb: NonNegativeInt = 64
    reminders: bool = False
    reflect_after_seconds: NonNegativeInt = 120
    max_steps: PositiveInt = 8

    min_confidence: _Share | None = None
    min_faithfulness: _Share = 0.7
    require_review: Literal["off", "failed", "all"] = "off"
    collection_readers: dict[str, list[str]] = {}

    auth_secret: SecretStr | None = None
    auth_jwks_url: str | None = None
    auth_audience: str | None = None
    auth_issuer: str | None = None
    auth_roles_claim: str | None = None
    auth_user_claim: str = "sub"
    auth_tenant_claim: str | None = None
    auth_require: dict[str, _Claim | Annotated[list[_Claim], Field(min_length=1)]] = {}
    studio_roles: str = ""

    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scope: str = "openid profile email"

    max_queued_runs: PositiveInt = 50
    max_runs_per_minute: PositiveInt = 300
    max_running_runs: PositiveInt = 4
    max_server_runs: PositiveInt = 200
    max_threads: PositiveInt = 10_000
    max_store_mb: PositiveInt = 200
    max_mb_per_day: PositiveInt = 200

    bucket_url: str | None = None

    @property
    def auth_enabled(self) -> bool:
        return bool(self.auth_secret or self.auth_jwks_url)

    @property
    def openai_key(self) -> SecretStr | None:
        """The key to send. Local servers want none, but the OpenAI client insists on one."""
        return self.openai_api_key or (SecretStr("unused") if self.openai_base_url else None)


@cache
def settings() -> Settings:
    return Settings()
