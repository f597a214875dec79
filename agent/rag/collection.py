"""How a collection of documents lies in the store.

One namespace holds a record for each passage, keyed by its content, and a manifest for each
document, which lists its passages. A passage counts only while a manifest lists it, so one write
switches readers from a document's old version to its new one.
"""

from collections.abc import Mapping
from typing import Any

from agent.access import AnyRuntime, refuse, store_of
from agent.migrations import Format
from agent.rag.state import Passage
from agent.records import Namespace, Record, key_of
from agent.search.index import Index, open_index
from store_config.namespaces import label, unlabel

DOCUMENT = Format("document", migrations=[])

_ROOT = "documents"

Records = Mapping[str, Record]


async def open_collection(runtime: AnyRuntime, name: str) -> Index:
    """The collection as it is now, whichever process changed it last."""
    return await open_index(store_of(runtime), _namespace(name), DOCUMENT).refresh()


async def has_documents(runtime: AnyRuntime, name: str) -> bool:
    return bool(await store_of(runtime).asearch(_namespace(name), limit=1))


async def all_collections(runtime: AnyRuntime) -> list[str]:
    found = await store_of(runtime).alist_namespaces(prefix=(_ROOT,), max_depth=2, limit=10_000)
    names = sorted(unlabel(namespace[1]) for namespace in found)
    return [name for name in names if await has_documents(runtime, name)]


def _namespace(name: str) -> Namespace:
    return (_ROOT, label(name), "all")


def require_same_embedder(collection: Index) -> None:
    if collection.outdated:
        refuse(
            "embedder_changed",
            "These documents were indexed with another embedder than HAFIZ_EMBEDDINGS names. "
            "Set it back, or run: hafiz ingest --reembed",
        )


def manifest_key(source: str) -> str:
    return f"manifest-{key_of(source)}"


def manifests(records: Records) -> dict[str, Record]:
    """Each document's manifest, by source. Its `passages` maps their keys to their pages."""
    return {record["source"]: record for record in records.values() if "passages" in record}


def is_live(records: Records, key: str) -> bool:
    """Whether the key is that of a passage in the current version of its document."""
    manifest = records.get(manifest_key(records[key]["source"])) if key in records else None
    return manifest is not None and key in manifest["passages"]


def passage_at(records: Records, key: str) -> Passage:
    source, heading, text = (records[key][field] for field in ("source", "heading", "text"))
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
            manifests((await open_collection(runtime, name)).records).items()
        )
    ]


async def read_passages(runtime: AnyRuntime, name: str, source: str, span: slice) -> list[Passage]:
    """Some of a document's passages, in reading order."""
    records = (await open_collection(runtime, name)).records
    manifest = records[manifest_key(source)]
    pages = manifest["passages"]
    keys = manifest.get("order") or sorted(pages, key=lambda key: pages[key] or 0)  # as in 0.1.0
    return [{**passage_at(records, k), "collection": name} for k in keys[span] if k in records]


async def is_current(runtime: AnyRuntime, name: str, passage: Passage) -> bool:
    """Whether the passage is in its document as that is now."""
    records = (await open_collection(runtime, name)).records
    return still_holds(records, passage["source"], passage["text"])


def still_holds(records: Records, source: str, text: str) -> bool:
    keys = records.get(manifest_key(source), {}).get("passages", ())
    return any(records[key]["text"].endswith(text) for key in keys if key in records)
