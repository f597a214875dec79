"""Let Aegra run from langgraph.json itself, so that there is no second config to drift."""

from collections.abc import Callable
from typing import Any

from aegra_api import config

from deploy.workarounds import wrap
from store_config.embeddings import embeddings


def apply() -> None:
    wrap(config, "load_config", _adapted)


def _adapted(stock: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    platform = stock()
    # It only closes routes of `langgraph dev`, and Aegra takes nothing but a FastAPI app.
    platform.pop("http", None)
    # Aegra takes a path for the name of a provider's model.
    platform["store"]["index"]["embed"] = embeddings
    return platform
