"""Changing a collection, in an order that is safe to interrupt at any point and to repeat.

New passages are written first, and no search finds them yet. Then each manifest is replaced.
Last, the passages that no manifest lists are swept away.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from langgraph.store.base import BaseStore

from agent.rag.collection import (
    NAMES,
    Contents,
    Records,
    listed,
    manifest_key,
    manifests,
    namespace_of,
    outdated,
)
from agent.rag.readers import TEMPORARY
from agent.records import key_of
from hafiz.splitting import split
from hafiz_memory.formats import Json
from hafiz_memory.scope import Scope
from hafiz_memory.store import batches, put, read_all
from store_config.namespaces import unlabel

_PROGRESS_STEP = 64


class Prepared(NamedTuple):
    """A document as it will be stored."""

    source: str
    pages: dict[str, int | None]
    passages: dict[str, Json]
    date: str | None = None
    origin: str | None = None

    @property
    def manifest(self) -> Json:
        """The document's manifest. `order` is a list, as Postgres reorders an object's keys."""
        keys: Json = {"passages": self.pages, "order": list(self.pages)}
        innermost = (each["heading"].split(" › ")[-1] for each in self.passages.values())
        keys["headings"] = list(dict.fromkeys(filter(None, innermost)))[:5]
        return {"source": self.source, "date": self.date, "origin": self.origin} | keys

    def is_current(self, records: Records) -> bool:
        return listed(records, self.source) == self.pages


def prepare(source: str, text: str, date: str | None, origin: str | None) -> Prepared:
    """Split a document. Page numbers go in the manifest, so moved text is not embedded again."""
    document = Prepared(source, {}, {}, date and date[:10], origin)
    for body, heading, page in split(text):
        key = key_of(source, heading, body)
        searched = f"{heading}\n{body}" if heading else body
        document.pages.setdefault(key, page)
        document.passages[key] = {"source": source, "heading": heading, "text": searched}
    return document


async def add(
    collection: Contents, documents: Collection[Prepared], report: Callable[[dict[str, int]], None]
) -> None:
    """Make these the current versions, embedding only the passages that are not stored yet."""
    await _fill(collection, documents, report)
    new = {manifest_key(document.source): document.manifest for document in documents}
    old = (await collection.refresh()).records
    await collection.write(
        {k: m for k, m in new.items() if not m.items() <= old.get(k, {}).items()}
    )
    # A concurrent run may have swept our passages while no manifest listed them.
    records = (await collection.refresh()).records
    await _fill(collection, [each for each in documents if each.is_current(records)], report)


async def remove(collection: Contents, sources: Collection[str]) -> None:
    await collection.write(dict.fromkeys(map(manifest_key, sources)))


async def keep_one_spelling(collection: Contents, documents: Collection[Prepared]) -> set[str]:
    """Leave exactly one version of each of these documents. Returns the sources that it removed.

    Two runs at once may store one name in different capitals, or each remove the other's. The
    store has no locks, so every run checks after its writes, and all prefer the same spelling.
    """
    removed: set[str] = set()
    while True:
        spellings = defaultdict(list)
        for source in sorted(manifests((await collection.refresh()).records)):
            spellings[source.casefold()].append(source)
        lost = [each for each in documents if not spellings[each.source.casefold()]]
        extra = {source for each in documents for source in spellings[each.source.casefold()][1:]}
        if not lost and not extra:
            return removed
        await add(collection, lost, report=lambda progress: None)
        await remove(collection, extra)
        removed |= extra


async def unswept(collection: Contents) -> set[str]:
    """The sources that an interrupted run may have left passages of."""
    return {note.value["source"] for note in await collection.notes()}


async def sweep(collection: Contents, sources: Collection[str]) -> None:
    """Delete these documents' unlisted passages, also those left by an interrupted run."""
    notes = [note for note in await collection.notes() if note.value["source"] in sources]

    async def unlisted() -> set[str]:
        records = (await collection.refresh()).records
        return {
            key
            for note in notes
            for key in note.value["keys"] - listed(records, note.value["source"]).keys()
        }

    dead = await collection.read(await unlisted())
    await collection.write(dict.fromkeys(dead))
    # A concurrent run may have listed some of them meanwhile.
    await collection.write({key: dead[key] for key in dead.keys() - await unlisted()})
    await collection.drop(notes)


async def delete_temporary(store: BaseStore, tenant: Scope, name: str) -> None:
    """Delete every record of this temporary collection, and of those that killed runs left."""
    long_ago, names = datetime.now(UTC) - timedelta(days=1), tenant.shared(*NAMES)
    left = [
        unlabel(item.key)
        for item in await read_all(store, names)
        if item.updated_at.replace(tzinfo=UTC) < long_ago
    ]
    for each in filter(TEMPORARY.fullmatch, [name, *left]):
        prefix = namespace_of(tenant, each)[:-1]
        deletions = [put(item.namespace, item.key, None) for item in await read_all(store, prefix)]
        for batch in batches([*deletions, put(names, prefix[-1], None)]):
            await store.abatch(batch)


async def _fill(
    collection: Contents, documents: Collection[Prepared], report: Callable[[dict[str, int]], None]
) -> None:
    passages = {key: each for document in documents for key, each in document.passages.items()}
    stored = await collection.read(passages)
    usable = stored.keys() - outdated(stored)
    missing = [(key, passage) for key, passage in passages.items() if key not in usable]
    for start in range(0, len(missing), _PROGRESS_STEP):
        batch = dict(missing[start : start + _PROGRESS_STEP])
        await collection.write(batch)
        report({"embedded": start + len(batch), "of": len(missing)})
