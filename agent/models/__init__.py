"""Choosing the chat model."""

import asyncio
from functools import lru_cache

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from agent.models.failures import ModelFailure
from agent.models.offline import OfflineModel, Rules
from agent.models.providers import options_for
from store_config.settings import settings

OFFLINE = "offline"
_DEFAULT_OPENAI_MODEL = "openai:gpt-5.4-mini"
_EXTRAS = {"anthropic": "anthropic", "google_genai": "google", "ollama": "ollama"}


def default_model() -> str:
    """`HAFIZ_MODEL`. Without it the model is offline only if nothing points at OpenAI either."""
    return settings().model or (_DEFAULT_OPENAI_MODEL if settings().openai_key else OFFLINE)


async def chat_model(name: str, *, offline: Rules | None = None) -> BaseChatModel:
    """The model called `provider:model`, or `offline`, whose rules the argument replaces."""
    if name == OFFLINE:
        return OfflineModel(rules=offline) if offline else OfflineModel()
    return await asyncio.to_thread(_connect, name)  # imports a provider and reads certificates


@lru_cache(maxsize=32)
def _connect(name: str) -> BaseChatModel:
    config, options = settings(), options_for(name)
    try:
        model: BaseChatModel = init_chat_model(name, **options)
    except ImportError as error:
        extra = _EXTRAS.get(name.partition(":")[0])
        advice = f"Run `uv sync --extra {extra}`." if extra else str(error)
        raise ModelFailure(f"The model {name} needs its provider's package. {advice}") from error
    except Exception as error:
        raise ModelFailure(
            f"Cannot set up the model {name!r}; names look like openai:gpt-5.4-mini. "
            f"{str(error).splitlines()[0]}"
        ) from error
    if config.structured_output is not None:
        model.profile = (model.profile or {}) | {"structured_output": config.structured_output}
    return model
