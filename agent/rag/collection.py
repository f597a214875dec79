"""How a collection lies in the store, and this process's index of it.

One namespace holds a record for each passage, keyed by its content, and a manifest for each
document, which lists its passages. A passage counts only while a manifest lists it, so one write
switches readers from a document's old version to its new one.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, cast
from uuid import uuid4

from langgraph.store.base import Item, PutOp

from agent.access import AnyRuntime, refuse, store_of, tenant_of
from agent.migrations import Format
from agent.rag import snapshots
from agent.rag.evidence import Passage, with_name
from agent.rag.index import Index, open_index, uncancelled
from agent.rag.keywords import KeywordIndex
from agent.records import RECORD, key_of
from hafiz_memory.formats import Json, stamped
from hafiz_memory.scope import Namespace, Scope
from hafiz_memory.store import batches, put, read_all, read_items
from store_config.embeddings import embeddings
from store_config.namespaces import DOCUMENTS, label

DOCUMENT = Format("document", migrations=[], embedder=embeddings)

Records = Mapping[str, Json]

NAMES = (DOCUMENTS, "~names")
"""The namespace that lists a tenant's collections, with one record for each."""

_STEP = 2_000
"""How many passages are read from the store at a time."""
_SAVE_AFTER = 1_000
"""How many passages are added between snapshots."""


def namespace_of(tenant: Scope, name: str) -> Namespace:
    return tenant.shared(DOCUMENTS, label(name), "all")


def manifest_key(source: str) -> str:
    return f"manifest-{key_of(source)}"


def listed(records: Records, source: str) -> Mapping[str, int | None]:
    """The keys of the passages in a document's current version, in order, with their pages."""
    pages: Mapping[str, int | None] = records.get(manifest_key(source), {}).get("passages", {})
    return pages


class Contents(Index):
    """One collection in this process: its manifests in `records`, and its keyword index.

    The passages' text stays in the store, and `read` fetches it. The store also holds a snapshot of
    this index, so that a new process need not read every passage.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.keywords = KeywordIndex()
        self.outdated: set[str] = set()
        """Passages whose vectors another embedder made, and which so cannot be searched."""
        self._notes_at = (*self.namespace[:-1], "unswept")
        self._snapshot_at = (*self.namespace[:-1], "snapshot")
        self._unread: dict[str, None] = {}  # Passages that `keywords` still lacks, in order.
        self._unsaved = 0  # How much has changed since the last snapshot, in passages.

    async def read(self, keys: Iterable[str]) -> dict[str, Json]:
        """The stored passages with these keys. A key that is not stored is left out."""
        found = await read_items(self._store, self.namespace, keys)
        return {key: self._format.upgrade(each.value) for key, each in found.items() if each}

    async def notes(self) -> list[Item]:
        """The notes that tell `indexing.sweep` which passages may need deleting.

        Every write leaves one, with a document's `source` and the `keys` of the passages that no
        manifest would list if the run stopped there.
        """
        return await read_all(self._store, self._notes_at)

    async def drop(self, notes: Iterable[Item]) -> None:
        for batch in batches(put(note.namespace, note.key, None) for note in notes):
            await self._store.abatch(batch)

    async def save(self) -> None:
        """Catch up, and renew the snapshot if enough has changed."""
        async with self._lock:
            await self._catch_up(force=False)
            await self._save()

    async def reembed(self) -> int:
        await self.refresh()
        await snapshots.save(self._store, self._snapshot_at, self._format, None)
        keys, count = self._listed(), 0
        for start in range(0, len(keys), _STEP):
            passages = await self.read(keys[start : start + _STEP])
            await self.write(old := {key: passages[key] for key in outdated(passages)})
            count += len(old)
        await self.refresh(force=True)
        return count

    def _listed(self) -> list[str]:
        return [key for manifest in self.records.values() for key in manifest["passages"]]

    async def _catch_up(self, force: bool) -> None:
        fresh = self._changes.known is None and not self.records
        if fresh and (state := await snapshots.load(self._store, self._snapshot_at, self._format)):
            self.records, self._changes.known, self.keywords = state
            self._unread = {key: None for key in self._listed() if key not in self.keywords}
        await super()._catch_up(force)
        waiting = iter(list(self._unread))
        self.outdated = set()
        while not self.outdated and (passages := list(islice(waiting, _STEP))):
            await uncancelled(self._index_passages, await self.read(passages))
        if fresh:
            await self._save()

    async def _save(self) -> None:
        if self._unsaved >= _SAVE_AFTER and not self.outdated:
            self._unsaved = 0
            large = len(self.keywords) >= _SAVE_AFTER  # A small one is read as fast without.
            state = snapshots.Snapshot(self.records, self._changes.known, self.keywords)
            await snapshots.save(
                self._store, self._snapshot_at, self._format, state if large else None
            )

    async def _read_all(self) -> dict[str, Json]:
        self._unsaved += _SAVE_AFTER
        # Stores cannot filter on whether a field exists, and some let every record pass this.
        items = await read_all(self._store, self.namespace, passages={"$ne": ""})
        return {item.key: item.value for item in items if "passages" in item.value}

    async def _write(self, batch: list[PutOp], along: Sequence[PutOp] = ()) -> None:
        manifests = [op for op in batch if op.key.startswith("manifest-")]
        passages = [op for op in batch if not op.key.startswith("manifest-")]
        at_risk: defaultdict[str, list[str]] = defaultdict(list)
        for op in batch:
            if old := self.records.get(op.key):
                at_risk[old["source"]] += old["passages"]
            elif op.value and "text" in op.value:
                at_risk[op.value["source"]].append(op.key)
        # Each note has a new key, so that a run which drops an older note does not drop this one.
        notes = [
            put(self._notes_at, uuid4().hex, stamped({"source": source, "keys": keys}, RECORD))
            for source, keys in at_risk.items()
        ]
        name = put((*self.namespace[:-2], NAMES[-1]), self.namespace[-2], stamped({}, RECORD))
        await super()._write(manifests, [name, *notes, *passages])

    def _on_change(self, old: Json | None, new: Json | None) -> None:
        before, after = ((manifest or {}).get("passages", {}) for manifest in (old, new))
        removed = before.keys() - after.keys()
        added = [key for key in after if key not in before]
        for key in removed:
            self.keywords.remove(key)
            self._unread.pop(key, None)
        self._unread |= dict.fromkeys(added)
        # A stamp names only the last 256 changed documents, and an older snapshot could not be
        # caught up. Counting each document as four passages renews the snapshot before that.
        self._unsaved += 4 + len(added)
        if removed:  # The snapshot still holds their words, so it is renewed at once.
            self._unsaved += _SAVE_AFTER

    def _index_passages(self, passages: Mapping[str, Json]) -> None:
        self.outdated = outdated(passages)
        for key, passage in passages.items():
            if key not in self.outdated:
                self.keywords.add(key, with_name(passage["source"], passage["text"]))
                del self._unread[key]


def outdated(passages: Mapping[str, Json]) -> set[str]:
    """The keys of the passages whose vectors another embedder made."""
    name = embeddings.name()
    return {key for key, each in passages.items() if each.get("embedder", name) != name}


async def contents_of(runtime: AnyRuntime, name: str) -> Contents:
    """The collection as it is now, whichever process changed it last."""
    namespace = namespace_of(tenant_of(runtime), name)
    index = open_index(store_of(runtime), namespace, DOCUMENT, kind=Contents)
    return cast(Contents, await index.refresh())


def require_same_embedder(collection: Contents, passages: Records | None = None) -> None:
    """Refuse to mix two embedders' vectors.

    `passages` are checked too, as a process with another embedder may have just rewritten them.
    """
    if collection.outdated or outdated(passages or {}):
        refuse(
            "embedder_changed",
            "These documents were indexed with another embedder than HAFIZ_EMBEDDINGS names. "
            "Set it back, or run: hafiz ingest --reembed",
        )


def manifests(records: Records) -> dict[str, Json]:
    """Each document's manifest, by source. Its `passages` maps their keys to their pages."""
    return {record["source"]: record for record in records.values() if "passages" in record}


def passage_at(records: Records, key: str, stored: Json) -> Passage:
    source, heading, text = (stored[field] for field in ("source", "heading", "text"))
    manifest = records[manifest_key(source)]
    passage: Passage = {"source": source, "text": text.removeprefix(f"{heading}\n"), "score": 0}
    if heading:
        passage["heading"] = heading
    if page := manifest["passages"][key]:
        passage["page"] = page
    if date := manifest.get("date"):
        passage["date"] = date
    return passage


async def catalog(runtime: AnyRuntime, name: str) -> list[dict[str, Any]]:
    """Each document's source, its number of passages and, if it has them, its date and headings."""
    return [
        {"source": source, "passages": len(manifest["passages"])}
        | {key: manifest[key] for key in ("date", "headings") if manifest.get(key)}
        for source, manifest in sorted(
            manifests((await contents_of(runtime, name)).records).items()
        )
    ]


async def read_passages(runtime: AnyRuntime, name: str, source: str, span: slice) -> list[Passage]:
    """Some of a document's passages, in reading order."""
    collection = await contents_of(runtime, name)
    records = collection.records
    pages, order = listed(records, source), records[manifest_key(source)].get("order")
    keys = order or sorted(pages, key=lambda key: pages[key] or 0)  # 0.1.0 stored no order.
    stored = await collection.read(keys[span])
    return [{**passage_at(records, k, each), "collection": name} for k, each in stored.items()]
