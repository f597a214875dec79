"""Let Aegra take what the platform takes: langgraph.json itself, and a search's `select`."""

from collections.abc import Callable
from typing import Any

from aegra_api import config
from aegra_api.models.threads import ThreadSearchRequest

from deploy.workarounds import wrap
from store_config.embeddings import embeddings


def apply() -> None:
    wrap(config, "load_config", _adapted)
    # `select` only saves bytes, so whole threads are a right answer.
    del ThreadSearchRequest.__pydantic_decorators__.field_validators["reject_unsupported_select"]
    ThreadSearchRequest.model_rebuild(force=True)


def _adapted(stock: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    platform = stock()
    # Aegra takes only a FastAPI app here, so deploy/server.py mounts our routes itself.
    platform.pop("http", None)
    # Aegra would mistake the embedder's path for the name of a provider's model.
    platform["store"]["index"]["embed"] = embeddings
    return platform
