"""How a collection lies in the store, and who may read it.

One namespace holds a record for each passage, keyed by its content, and a manifest for each
document, which lists its passages. A passage counts only while a manifest lists it, so one write
switches readers from a document's old version to its new one.
"""

from collections.abc import Mapping

from agent.access import AnyRuntime, caller, is_admin, refuse, store_of
from agent.migrations import Format
from agent.rag.settings import rag_settings
from agent.records import Record, key_of
from agent.search.mirror import Mirror, mirror
from store_config.namespaces import label

DOCUMENT = Format("document", migrations=[])

Records = Mapping[str, Record]


async def open_collection(runtime: AnyRuntime, name: str) -> Mirror:
    """The collection as it is now, whichever process changed it last."""
    return await mirror(store_of(runtime), ("documents", label(name), "all"), DOCUMENT).refresh()


def may_read(runtime: AnyRuntime, user: str, name: str) -> bool:
    readers = rag_settings().collection_readers.get(name)
    return readers is None or user in readers or bool(caller(runtime) and is_admin(runtime))


def require_reader(runtime: AnyRuntime, user: str, name: str) -> None:
    if not may_read(runtime, user, name):
        refuse("collection", f"The collection {name!r} is limited to certain users.")


def require_same_embedder(collection: Mirror) -> None:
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


def still_holds(records: Records, source: str, text: str) -> bool:
    """Whether the document's current version has this passage."""
    keys = records.get(manifest_key(source), {}).get("passages", ())
    return any(records[key]["text"].endswith(text) for key in keys if key in records)
