"""A failed model call: whether to try again, and one line that names the cause and no secret."""

import os
import random
import re

from hafiz.providers.signs import Sign, asked_wait, signs_of
from hafiz.providers.surrogates import mended


class ModelFailure(RuntimeError):
    """A RuntimeError, as the server hides most other errors' text from the caller.

    The server also sends the name of the class, by which a client can word the failure itself.
    """

    rejected = False
    """Whether the provider turned down the prompt itself, as opposed to failing."""


class ModelNotSetUp(ModelFailure):
    """The operator must correct a key, a name or a bill."""


class ModelBusy(ModelFailure):
    """A rate limit or an overload, which passes."""


class ModelTimedOut(ModelFailure):
    """It fell silent for HAFIZ_MODEL_TIMEOUT seconds in every attempt."""


class ModelUnreachable(ModelFailure):
    """The connection was refused or lost."""


class PromptTooLong(ModelFailure):
    """The prompt does not fit the model's context."""


# The first row that has one of the error's signs names its cause. See signs.py.
_CAUSES: dict[tuple[Sign, ...], tuple[type[ModelFailure], str]] = {
    ("ModelAuthenticationError", 401, "authentication_error", "API_KEY_INVALID"): (
        ModelNotSetUp,
        "rejected the API key. Check OPENAI_API_KEY, or your provider's",
    ),
    ("ModelPermissionDeniedError", 403, "permission_error"): (
        ModelNotSetUp,
        "is not open to this API key",
    ),
    ("ModelNotFoundError", 404, "not_found_error", "model_not_found"): (
        ModelNotSetUp,
        "was not found. Check HAFIZ_MODEL and OPENAI_BASE_URL",
    ),
    ("ContextOverflowError", "context_length_exceeded", "exceed_context_size_error"): (
        PromptTooLong,
        "has too small a context window. Send /clear, lower HAFIZ_SUMMARISE_AFTER_TOKENS, "
        "or for Ollama raise HAFIZ_OLLAMA_CONTEXT",
    ),
    ("ModelRateLimitError", 429, "rate_limit_error", "rate_limit_exceeded", "too_many_requests"): (
        ModelBusy,
        "is over its rate limit (429). Try again later",
    ),
    (529, "overloaded_error", "server_is_overloaded", "service_unavailable_error", "slow_down"): (
        ModelBusy,
        "is overloaded. Try again later",
    ),
    ("ModelTimeoutError", "TimeoutError", "TimeoutException", "timeout_error"): (
        ModelTimedOut,
        "timed out. Try again, or raise HAFIZ_MODEL_TIMEOUT",
    ),
    ("ModelConnectionError", "ConnectionError", "TransportError"): (
        ModelUnreachable,
        "could not be reached. Check the network, and OPENAI_BASE_URL or OLLAMA_HOST",
    ),
}
# Wrong settings that only a word in the provider's message gives away.
_ADVICE = {
    "thought_signature": (
        "needs its thought signatures, which this route drops. Name it google_genai:MODEL"
    ),
    "/v1/responses": (
        "calls tools only through the Responses API. Name it openai:MODEL, or "
        "azure_openai:MODEL@DEPLOYMENT, so that Hafiz can tell which model it is"
    ),
    "prompt_cache_": "takes no cache marks. Set HAFIZ_CACHE_MARKS=false",
}
_REJECTIONS = {"ModelInvalidRequestError", "invalid_request_error", 400, 413, 422}
# Ollama's client gives the status -1 to a failure in the middle of a stream.
_SERVER_FAULTS = {"ModelAPIError", "api_error", "server_error", "-1", 408, 409, *range(500, 600)}
_FILTERED = {
    "content_filter",
    "invalid_prompt",
    "content_policy_violation",
    "image_content_policy_violation",
    "misalignment_policy_violation",
    "bio_policy",
    "cyber_policy",
}
# Where a filter's error has no code: Claude's, and the one that langchain raises for Azure.
_FILTERED_IN_WORDS = (
    "Output blocked by content filtering policy",
    "Azure has not provided the response due to a content filter",
)
# Only its words tell spent quota from a passing limit. Gemini calls both a quota.
_SPENT = re.compile(
    r"insufficient_quota|credit balance|usage limits|^(?!.*PerMinute).*your current quota", re.S
)
_LONGEST_PAUSE = 60


def is_filtered(error: Exception) -> bool:
    """Whether the provider's content policy stopped the prompt or the reply."""
    is_said = any(words in str(error) for words in _FILTERED_IN_WORDS)
    return is_said or bool(signs_of(error) & _FILTERED)


def pause_before_retry(error: Exception, attempt: int) -> float | None:
    """The seconds to wait after this attempt, counted from 0. None if waiting cannot help."""
    kind, _ = _cause(error)
    is_server_fault = kind is ModelFailure and signs_of(error) & _SERVER_FAULTS
    if not (is_server_fault or kind in (ModelBusy, ModelTimedOut, ModelUnreachable)):
        return None
    if (asked := asked_wait(error)) is not None:
        return asked if asked <= _LONGEST_PAUSE else None
    return float(min(2**attempt / 2, 8) * random.uniform(0.75, 1))


def explained(model: str, error: Exception) -> ModelFailure:
    """What to raise in place of the error of a call to this model."""
    kind, cause = _cause(error)
    failure = kind(f"The model {model} {cause}.")
    is_invalid = kind is ModelFailure and bool(signs_of(error) & _REJECTIONS)
    failure.rejected = is_invalid or kind is PromptTooLong
    return failure


def _cause(error: Exception) -> tuple[type[ModelFailure], str]:
    signs, detail = signs_of(error), " ".join(mended(str(error)).split())
    if signs & {402, "billing_error", "insufficient_quota"} or _SPENT.search(detail):
        return ModelNotSetUp, "has no quota or credit left. See its billing"
    for known, cause in _CAUSES.items():
        if signs.intersection(known):
            return cause
    for word, advice in _ADVICE.items():
        if word in detail:
            return ModelNotSetUp, advice
    for name, key in os.environ.items():
        if name.endswith("_API_KEY") and len(key) >= 8:  # A local server's may be just "x".
            detail = detail.replace(key, "<key>")
    return ModelFailure, f"failed with {type(error).__name__}: {detail[:300]}"
