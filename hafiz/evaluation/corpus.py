"""Ingestion, loaded by name, so that the rest works in a project that has deleted it."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from hafiz.client import Connection, Failure


def find(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """The files under these paths, by their name as a source."""
    return _module("hafiz.ingestion").find(paths) if paths else {}


async def ingest(server: Connection, paths: Sequence[Path], **options: Any) -> Any:
    return await _module("hafiz.ingestion.upload").ingest(server, paths, **options)


def _module(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("hafiz.ingestion"):
            raise
        raise Failure(
            "This project cannot ingest files, so it evaluates only conversations with no corpus,"
            " and memory."
        ) from None
