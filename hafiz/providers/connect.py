"""What each provider's integration needs to be told. docs/providers.md gives the reasons."""

import asyncio
import os
import re
import threading
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import httpx
from cachetools import LRUCache, cached
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from hafiz.providers.failures import ModelNotSetUp
from store_config.settings import settings

Options = dict[str, Any]

_EXTRAS = {"anthropic": "anthropic", "google_genai": "google", "ollama": "ollama"}
_CORRECTED_CLIENTS = {
    "openai": "hafiz.providers.clients.openai:ChatOpenAI",
    "azure_openai": "hafiz.providers.clients.openai:AzureChatOpenAI",
    "anthropic": "hafiz.providers.clients.anthropic:ChatAnthropic",
    "google_genai": "hafiz.providers.clients.google:ChatGoogleGenerativeAI",
    "ollama": "hafiz.providers.clients.ollama:ChatOllama",
}
_OLLAMA_PORT = 11434
_FROM_GPT_5_6 = re.compile(r"gpt-(5\.[6-9]|[6-9])")

_models: LRUCache[str, BaseChatModel] = LRUCache(maxsize=32)
_changing = threading.Condition()


async def aconnect(name: str) -> BaseChatModel:
    """`connect`, without a wait for a free thread once the model is set up."""
    with _changing:
        model = _models.get(name)
    return model or await asyncio.to_thread(connect, name)


@cached(_models, key=lambda name: name, condition=_changing)
def connect(name: str) -> BaseChatModel:
    """The model called `provider:model`. It blocks: it imports a provider and reads files."""
    options = _options(f"openai:{name}" if name.startswith("gpt-") else name)
    provider, _, own_name = options["model"].partition(":")
    try:
        if client := _CORRECTED_CLIENTS.get(provider):
            model: Any = resolve_name(client)(**options | {"model": own_name})
        else:
            model = init_chat_model(**options)
    except ImportError as error:
        extra = _EXTRAS.get(provider)
        advice = f"Run `uv sync --extra {extra}`." if extra else str(error)
        raise ModelNotSetUp(f"The model {name} needs its provider's package. {advice}") from error
    except Exception as error:
        raise ModelNotSetUp(
            f"Cannot set up the model {name!r}; names look like openai:gpt-5.4-mini. "
            f"{str(error).splitlines()[0]}"
        ) from error
    if getattr(model, "use_responses_api", False):  # langchain also chooses it, for pro and codex
        # That API keeps each request unless told not to. The reasoning then travels with ours.
        model.store, model.include = False, ["reasoning.encrypted_content"]
    if (structured := settings().structured_output) is not None:
        model.profile = (model.profile or {}) | {"structured_output": structured}
    connected: BaseChatModel = model
    return connected


def by_schema(model: BaseChatModel) -> Options:
    """The arguments of `with_structured_output` that hold this model to a JSON Schema."""
    if "anthropic" in model._llm_type:
        return {"method": "json_schema"}  # The default forces a tool, which newer models refuse.
    return {"strict": True} if "openai" in model._llm_type else {}


def _options(name: str) -> Options:
    """The arguments of `init_chat_model`."""
    provider, _, model = name.partition(":")
    common = {"model": name, "timeout": settings().model_timeout}
    if provider not in _PROVIDERS:
        return common
    common["max_retries"] = 0  # endings.py retries, as no client does once a stream has begun.
    common["require_finish_signal"] = True  # Otherwise a cut stream would pass for a whole reply.
    return common | _PROVIDERS[provider](model)


def _gpt(*, from_5_6: bool) -> Options:
    """What OpenAI's models need, whoever hosts them."""
    options: Options = {"stream_usage": True, "stream_chunk_timeout": settings().model_timeout}
    if from_5_6:
        options["use_responses_api"] = True  # These models call tools only through that API.
        if settings().cache_marks:  # Cache up to our marks only: see transcript.py.
            options["prompt_cache_options"] = {"mode": "explicit"}
    return options


def _openai(model: str) -> Options:
    key, url = settings().openai_key, settings().openai_base_url
    if not key:
        raise ModelNotSetUp(
            f"openai:{model} needs OPENAI_API_KEY, or OPENAI_BASE_URL if it runs locally."
        )
    if url and f":{_OLLAMA_PORT}/" in url:  # Its /v1 cannot be given a context.
        own_api = url.rstrip("/").removesuffix("/v1")
        return {"model": f"ollama:{model}", "base_url": own_api} | _ollama(model)
    return {"api_key": key, "base_url": url} | _gpt(from_5_6=bool(_FROM_GPT_5_6.match(model)))


def _azure(name: str) -> Options:
    """`name` is a deployment's, or `model@deployment` if the deployment's does not tell."""
    from_5_6 = bool(_FROM_GPT_5_6.search(name))
    options = {"model": f"azure_openai:{name.rpartition('@')[2]}"} | _gpt(from_5_6=from_5_6)
    if from_5_6 and (endpoint := os.environ.get("AZURE_OPENAI_ENDPOINT")):
        # The v1 API, since the dated versions that OPENAI_API_VERSION names are older than these.
        url = f"{endpoint.rstrip('/')}/openai/v1"
        options |= {"base_url": url, "azure_endpoint": None, "api_version": "v1"}
    return options


def _google(model: str) -> Options:
    return {
        "max_retries": 1,  # It counts the first try too.
        "client_args": {"limits": httpx.Limits(max_connections=1000)},  # as the other clients
    }


def _ollama(model: str) -> Options:
    context = settings().ollama_context
    return {
        "num_ctx": context,  # Its default is about 4,000 tokens, and it cuts the rest in silence.
        "profile": {"max_input_tokens": context, "structured_output": True},
        "client_kwargs": {"timeout": settings().model_timeout},
        "require_finish_signal": False,  # langchain does not know its signal. endings.py does.
    }


_PROVIDERS: dict[str, Callable[[str], Options]] = {
    "openai": _openai,
    "azure_openai": _azure,
    "anthropic": lambda model: {},
    "google_genai": _google,
    "ollama": _ollama,
}
