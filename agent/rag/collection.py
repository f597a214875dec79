"""Reading a collection of documents. `contents` says how one lies in the store."""

from collections.abc import Mapping
from typing import Any, cast
from weakref import WeakKeyDictionary

from langgraph.store.base import BaseStore

from agent.access import AnyRuntime, refuse, store_of
from agent.migrations import Format
from agent.rag.contents import NAMES, Contents, listed, manifest_key, outdated
from agent.rag.state import Passage
from agent.records import Namespace, Record, key_of, read_all
from agent.search.index import open_index
from store_config.namespaces import label, unlabel

DOCUMENT = Format("document", migrations=[])

Records = Mapping[str, Record]

# Every turn asks which collections have documents, and a store answers a search or a listing by
# scanning all passages. So one key of each collection is remembered, and looked up instead.
_known_keys: dict[str, str] = {}
_older_names: WeakKeyDictionary[BaseStore, set[str]] = WeakKeyDictionary()


async def contents_of(runtime: AnyRuntime, name: str) -> Contents:
    """The collection as it is now, whichever process changed it last."""
    index = open_index(store_of(runtime), _namespace(name), DOCUMENT, kind=Contents)
    return cast(Contents, await index.refresh())


async def has_documents(runtime: AnyRuntime, name: str) -> bool:
    store, namespace = store_of(runtime), _namespace(name)
    if name in _known_keys and await store.aget(namespace, _known_keys[name]):
        return True
    if found := await store.asearch(namespace, limit=1):
        _known_keys[name] = found[0].key
    return bool(found)


async def all_collections(runtime: AnyRuntime) -> list[str]:
    store = store_of(runtime)
    if store not in _older_names:  # Release 0.1.0 kept no list.
        found = await store.alist_namespaces(prefix=NAMES[:1], max_depth=2, limit=10_000)
        _older_names[store] = {namespace[1] for namespace in found if namespace != NAMES}
    labels = _older_names[store] | {item.key for item in await read_all(store, NAMES)}
    return [name for name in sorted(map(unlabel, labels)) if await has_documents(runtime, name)]


def _namespace(name: str) -> Namespace:
    return (NAMES[0], label(name), "all")


def require_same_embedder(collection: Contents, passages: Records | None = None) -> None:
    """`passages` were just read: another process may have embedded them again."""
    if collection.outdated or outdated(passages or {}):
        refuse(
            "embedder_changed",
            "These documents were indexed with another embedder than HAFIZ_EMBEDDINGS names. "
            "Set it back, or run: hafiz ingest --reembed",
        )


def manifests(records: Records) -> dict[str, Record]:
    """Each document's manifest, by source. Its `passages` maps their keys to their pages."""
    return {record["source"]: record for record in records.values() if "passages" in record}


def passage_at(records: Records, key: str, stored: Record) -> Passage:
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
    """Each document's source, its number of passages and, if it has one, its date."""
    return [
        {"source": source, "passages": len(manifest["passages"])}
        | ({"date": manifest["date"]} if manifest.get("date") else {})
        for source, manifest in sorted(
            manifests((await contents_of(runtime, name)).records).items()
        )
    ]


async def read_passages(runtime: AnyRuntime, name: str, source: str, span: slice) -> list[Passage]:
    """Some of a document's passages, in reading order."""
    collection = await contents_of(runtime, name)
    records = collection.records
    pages, order = listed(records, source), records[manifest_key(source)].get("order")
    keys = order or sorted(pages, key=lambda key: pages[key] or 0)  # as in 0.1.0
    stored = await collection.read(keys[span])
    return [{**passage_at(records, k, each), "collection": name} for k, each in stored.items()]


async def is_current(runtime: AnyRuntime, name: str, passage: Passage) -> bool:
    """Whether the passage is in its document as that is now."""
    collection, source, text = await contents_of(runtime, name), passage["source"], passage["text"]
    keys = listed(collection.records, source)
    if key_of(source, passage.get("heading", ""), text) in keys:
        return True
    return still_holds(collection.records | await collection.read(keys), source, text)


def still_holds(records: Records, source: str, text: str) -> bool:
    """Whether a passage of the document ends in this text, under whatever heading."""
    keys = listed(records, source)
    return any(records[key]["text"].endswith(text) for key in keys if key in records)
