"""Sending items in small requests, so that an import shows progress and can be stopped."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from hafiz.client import Connection, Failure, RunFailure
from hafiz_memory.items import Item
from hafiz_memory.migrations import MEMORY
from hafiz_memory.records import EPISODIC, FACTS, MAX_LINE_CHARS, Turn, new_id
from hafiz_memory.secrets import HIDDEN, storable
from hafiz_memory.text import words

_BATCH_ITEMS, _BATCH_CHARS = 100, 500_000

Batch = dict[int, Any]
"""Items by their number in the file."""


async def send(
    server: Connection, items: Sequence[Any], for_user: str | None, project: str | None
) -> AsyncIterator[dict[str, Any]]:
    """Yields the output of each request."""
    for batch in batches(items):
        request = {"action": "import", "items": list(batch.values()), "for_user": for_user}
        try:
            yield await server.run("memory", request, project=project)
        except RunFailure as failure:
            if named := re.match(r"Item (\d+)(.*)", str(failure), re.DOTALL):
                raise Failure(f"Item {list(batch)[int(named[1]) - 1]}{named[2]}") from None
            raise


def batches(items: Sequence[Any]) -> Iterator[Batch]:
    """The items that the server might refuse are sent first, in one request.

    So a file with a bad item stores nothing, though it takes many requests.
    """
    first, later, seen = Batch(), Batch(), Counter[str]()
    for number, item in enumerate(items, start=1):
        plain = _plain(item)
        if plain and plain.kind.strip().lower() == EPISODIC:
            seen[name := new_id(plain.naming)] += 1
            later[number] = item | {"nth": seen[name]} if seen[name] > 1 else item
        elif (plain and plain.kind == FACTS.label and _is_line(plain)) or _is_exported_turn(item):
            later[number] = item
        else:
            first[number] = item
    if first:
        yield first
    batch, size = Batch(), 0
    for number, item in later.items():
        batch[number], size = item, size + len(item["text"]) + len(item.get("reply") or "")
        if len(batch) == _BATCH_ITEMS or size >= _BATCH_CHARS:
            yield batch
            batch, size = Batch(), 0
    if batch:
        yield batch


def _plain(item: Any) -> Item | None:
    with suppress(ValidationError):
        return None if isinstance(item, dict) and "version" in item else Item.model_validate(item)
    return None


def _is_line(item: Item) -> bool:
    is_sized = bool(words(item.text)) and len(item.text) <= MAX_LINE_CHARS
    return is_sized and HIDDEN not in storable(item.text)


def _is_exported_turn(item: Any) -> bool:
    """Only of the current format. Turns of earlier ones must come in one request to be migrated."""
    if isinstance(item, dict) and item.get("version") == MEMORY.version:
        with suppress(ValidationError):
            return bool(item.get("kind") and Turn.model_validate(item))
    return False
