"""A failed model call, told in one line that names the cause and holds no secret."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core import exceptions as errors
from langgraph.errors import GraphBubbleUp

from store_config.settings import settings

_CAUSES: list[tuple[type[Exception], str]] = [
    (
        errors.ModelAuthenticationError,
        "rejected the API key. Check OPENAI_API_KEY, or your provider's",
    ),
    (errors.ModelPermissionDeniedError, "is not open to this API key"),
    (errors.ModelNotFoundError, "was not found. Check HAFIZ_MODEL and OPENAI_BASE_URL"),
    (errors.ModelRateLimitError, "is over its rate limit or quota (429). Try again later"),
    (errors.ModelTimeoutError, "timed out. Try again, or raise HAFIZ_MODEL_TIMEOUT"),
    (TimeoutError, "timed out. Try again, or raise HAFIZ_MODEL_TIMEOUT"),
    (errors.ModelConnectionError, "could not be reached. Check the network and OPENAI_BASE_URL"),
    (
        errors.ContextOverflowError,
        "has too small a context window. Send /clear, or lower HAFIZ_SUMMARISE_AFTER_TOKENS",
    ),
]


class ModelFailure(RuntimeError):
    """A RuntimeError, as the server hides most other errors' text from the caller."""

    rejected = False
    """Whether the provider turned down the prompt itself, as opposed to failing."""


@contextmanager
def explained(model: str) -> Iterator[None]:
    """Turn whatever a call to this model raises into a `ModelFailure`."""
    try:
        yield
    except (GraphBubbleUp, ModelFailure):
        raise
    except Exception as error:
        cause = next((text for kind, text in _CAUSES if isinstance(error, kind)), None)
        if cause is None:
            detail = " ".join(str(error).split())
            if key := settings().openai_api_key:
                detail = detail.replace(key.get_secret_value(), "<key>")
            cause = f"failed with {type(error).__name__}: {detail[:300]}"
        # Unchained, because a provider's error can quote the key and the server logs the chain.
        raise ModelFailure(f"The model {model} {cause}.") from None
