"""A collection as release 0.1.0 opened it: with every passage's text in memory."""

from collections.abc import Mapping
from typing import Any, Self

from agent.access import AnyRuntime
from agent.rag.collection import Records, contents_of
from agent.rag.contents import Contents, listed
from agent.records import Record


class _WithPassages:
    """Stands in for `Contents`, with the passages among its `records`."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.records: dict[str, Record] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._contents, name)

    async def refresh(self, *, force: bool = False) -> Self:
        manifests = (await self._contents.refresh(force=force)).records
        keys = [key for manifest in manifests.values() for key in manifest["passages"]]
        held = {key: self.records[key] for key in keys if key in self.records}
        self.records = manifests | held | await self._contents.read(set(keys) - held.keys())
        return self

    async def write(self, changes: Mapping[str, Record | None]) -> None:
        await self._contents.write(changes)
        await self.refresh()


async def open_collection(runtime: AnyRuntime, name: str) -> _WithPassages:
    return await _WithPassages(await contents_of(runtime, name)).refresh()


def is_live(records: Records, key: str) -> bool:
    """Whether the key is that of a passage in the current version of its document."""
    return key in records and key in listed(records, records[key]["source"])
