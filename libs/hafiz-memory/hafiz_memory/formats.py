"""Stored data carries a version, and is brought up to date when it is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from .errors import NewerData, log

Json = dict[str, Any]
Migration = Callable[[Json], Json]
"""A pure function from one version's fields to the next one's."""


class Embedder(Protocol):
    """The store's embedder, which must keep the vectors that it has just made."""

    def name(self) -> str: ...

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]: ...


@dataclass(eq=False)
class Format:
    """One kind of stored data, with its history."""

    name: str
    migrations: list[Migration] = field(default_factory=list)
    embedder: Embedder | None = None
    """Each indexed record carries its name, so that a change is noticed."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def check(self, version: int) -> None:
        if not isinstance(version, int) or version < 1:
            raise ValueError(f"This {self.name} is damaged: its format version is {version!r}.")
        if version > self.version:
            log.error("refused", reason="newer_data", format=self.name, version=version)
            raise NewerData(
                f"This {self.name} has format version {version}, and this release reads up to "
                f"{self.version}. Upgrade; nothing was changed."
            )

    def upgrade(self, data: Mapping[str, Any]) -> Json:
        """`data` as the current version would have written it."""
        version = data.get("version", self.version)
        self.check(version)
        current = dict(data)
        for migrate in self.migrations[version - 1 :]:
            current = migrate(current)
        return current | {"version": self.version}

    def changes(self, state: Mapping[str, Any]) -> Json:
        """The state update that upgrades a thread. A field that was dropped becomes None."""
        current = dict.fromkeys(state) | self.upgrade(state)
        first = state.get("version", self.version)
        for number, migrate in enumerate(self.migrations[first - 1 :], start=first + 1):
            log.info("migrated", format=self.name, to=number, step=migrate.__name__)
        return {k: v for k, v in current.items() if k not in state or state[k] != v}


def stamped(record: Mapping[str, Any], data_format: Format) -> Json:
    """The record as it is stored: with its version and, if it has `text`, its embedder."""
    embedder = data_format.embedder
    name = {"embedder": embedder.name()} if embedder and record.get("text") else {}
    return {**record, **name, "version": data_format.version}
