"""What a user may be shown: which collections, and which of a thread's earlier passages.

readers.py has the lists that say who may read a collection.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import LRUCache
from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.store.base import BaseStore

from agent.access import AnyRuntime, caller, is_admin, may, refuse, store_of, tenant_of
from agent.context import Context, context_of
from agent.rag import readers
from agent.rag.collection import NAMES, contents_of, listed, namespace_of
from agent.rag.evidence import Citation
from agent.rag.readers import ALL, TEMPORARY
from agent.records import key_of
from hafiz_memory.scope import DEFAULT_TENANT, Namespace
from hafiz_memory.store import read_all
from store_config.identity import ROLE
from store_config.namespaces import DOCUMENTS, label, name_of, unlabel

# Every turn asks whether its collection has documents, and a store answers a search or a listing
# by scanning all passages. So one record of each collection is remembered, and looked up instead.
_known_records: LRUCache[Namespace, tuple[Namespace, str]] = LRUCache(maxsize=100_000)
_older_names: WeakKeyDictionary[BaseStore, set[str]] = WeakKeyDictionary()


async def has_documents(runtime: AnyRuntime, name: str) -> bool:
    store, namespace = store_of(runtime), namespace_of(tenant_of(runtime), name)
    if (known := _known_records.get(namespace)) and await store.aget(*known):
        return True
    if found := await store.asearch(namespace, limit=1):
        _known_records[namespace] = found[0].namespace, found[0].key
    return bool(found)


async def all_collections(runtime: AnyRuntime) -> list[str]:
    store, tenant = store_of(runtime), tenant_of(runtime)
    labels = {item.key for item in await read_all(store, tenant.shared(*NAMES))}
    # Release 0.1.0 kept no list of collections, so its collections are found by their namespaces.
    if tenant.tenant == DEFAULT_TENANT:
        if store not in _older_names:
            root = tenant.shared(DOCUMENTS)
            found = await store.alist_namespaces(prefix=root, max_depth=2, limit=10_000)
            _older_names[store] = {ns[-1] for ns in found if label(unlabel(ns[-1])) == ns[-1]}
        labels |= _older_names[store]
    names = [name for name in sorted(map(unlabel, labels)) if not TEMPORARY.fullmatch(name)]
    return [name for name in names if await has_documents(runtime, name)]


async def may_read(runtime: AnyRuntime, user: str, name: str) -> bool:
    if TEMPORARY.fullmatch(name):
        return is_admin(runtime)
    if caller(runtime) and is_admin(runtime):
        return True

    def is_them(reader: str) -> bool:
        return may(runtime, reader) if reader.startswith(ROLE) else reader == name_of(user)

    return all(any(map(is_them, each)) for each in await readers.lists_of(runtime, name))


async def require_reader(runtime: AnyRuntime, user: str, name: str) -> None:
    if not await may_read(runtime, user, name):
        refuse("collection", f"The collection {name!r} is limited to certain users.")


async def require_usable(runtime: AnyRuntime, name: str, *, to_set_readers: bool) -> None:
    """Refuse a name that is reserved, or that misspells another and so would leave it open."""
    if name == ALL or name.startswith("~") or not name.strip():
        refuse("collection", f"{name!r} cannot be the name of a collection.")
    if to_set_readers:
        if await has_documents(runtime, name):
            return
        # Readers that are set for an empty "hr" would not protect the documents in "HR".
        if (meant := readers.spelled_as_in(await all_collections(runtime), name)) != name:
            refuse(
                "collection", f"The documents are in {meant!r}, not {name!r}. Use that spelling."
            )
    # Documents that are ingested into "HR" would not be protected by the readers of "hr".
    if (meant := readers.spelled_as_in(await readers.names_with_readers(runtime), name)) != name:
        refuse("collection", f"Readers are set for {meant!r}, not {name!r}. Use that spelling.")


async def visible_collections(runtime: AnyRuntime, user: str) -> list[dict[str, Any]]:
    """The collections that the user may read, with their readers. Admins see empty ones too."""
    names = {"default", *await all_collections(runtime)}
    if is_admin(runtime):
        names |= await readers.names_with_readers(runtime)
    return [
        {"name": name} | await readers.described(runtime, name)
        for name in sorted(names)
        if is_admin(runtime) or await may_read(runtime, user, name)
    ]


def named_in(context: Context) -> list[str]:
    """The collections that a run asks for. "*" stands for all that its user may read."""
    return [context.collection] if context.collections is None else context.collections


async def require_known(runtime: AnyRuntime, names: list[str]) -> None:
    """A mistyped name is an error. The default collection exists even while it is empty."""
    for name in names:
        if name not in (ALL, "default") and not await has_documents(runtime, name):
            refuse("unknown_collection", f"There is no collection {name!r}, or it is empty.")


async def readable(runtime: AnyRuntime, user: str, names: list[str]) -> list[str]:
    """Those of the named collections that have documents. Naming a closed one is an error."""
    found = []
    for name in names:
        if name == ALL:
            every = await all_collections(runtime)
            found += [each for each in every if await may_read(runtime, user, each)]
        else:
            await require_reader(runtime, user, name)
            found += [name] if await has_documents(runtime, name) else []
    return list(dict.fromkeys(found))


async def has_readable(runtime: AnyRuntime, user: str, names: list[str]) -> bool:
    for name in names:
        for each in await all_collections(runtime) if name == ALL else [name]:
            if await has_documents(runtime, each) and await may_read(runtime, user, each):
                return True
    return False


def passages_in(message: BaseMessage) -> list[Citation]:
    """The numbered passages that a document tool's result shows, or that a reply cites."""
    if isinstance(message, ToolMessage):
        is_ours = message.name in ("search_documents", "read_document")
        holder = message.artifact if is_ours else None
    else:
        holder = message.additional_kwargs if message.type == "ai" else None
    return list((holder or {}).get("citations") or [])


def passages_drawn_on(messages: Iterable[BaseMessage]) -> list[dict[str, str]]:
    """References, without text, to every passage that these messages showed or cited."""
    references = [reference(passage) for message in messages for passage in passages_in(message)]
    return list({tuple(each.values()): each for each in references}.values())


def reference(passage: Citation) -> dict[str, str]:
    key = key_of(passage["source"], passage.get("heading", ""), passage["text"])
    named = {"collection": passage["collection"]} if "collection" in passage else {}
    return named | {"source": passage["source"], "key": key}


async def passages_stand(
    runtime: AnyRuntime, user: str, refs: Sequence[Mapping[str, Any]]
) -> list[bool]:
    """For each reference, whether its passage is unchanged and the user may still read it."""
    names = {_collection_of(ref, runtime) for ref in refs}
    allowed = {name for name in names if await may_read(runtime, user, name)}
    return [
        is_unchanged and _collection_of(ref, runtime) in allowed
        for ref, is_unchanged in zip(refs, await unchanged(runtime, refs), strict=True)
    ]


async def unchanged(runtime: AnyRuntime, refs: Sequence[Mapping[str, Any]]) -> list[bool]:
    """For each reference, whether its passage is in its document as that is now.

    A reference without a `key` names a whole document, and holds while that document exists.
    """
    names = [_collection_of(ref, runtime) for ref in refs]
    records = {name: (await contents_of(runtime, name)).records for name in set(names)}
    return [
        bool(keys := listed(records[name], ref["source"]))
        and ("key" not in ref or ref["key"] in keys)
        for name, ref in zip(names, refs, strict=True)
    ]


def _collection_of(ref: Mapping[str, Any], runtime: AnyRuntime) -> str:
    """Passages that release 0.1.0 stored in a thread do not name their collection."""
    return str(ref.get("collection") or context_of(runtime).collection)
