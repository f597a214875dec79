"""The `ingest` graph: adds, changes, removes and lists the documents of a collection."""

import asyncio
import re
from collections import Counter
from typing import Annotated, Any, NotRequired, cast

from langgraph.channels import EphemeralValue
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from agent.access import is_admin, refuse, store_of, tenant_of, user_of, validated
from agent.context import Context, context_of
from agent.rag import indexing, readers
from agent.rag.access import require_reader, require_usable, visible_collections
from agent.rag.collection import Records, catalog, contents_of, manifests, require_same_embedder
from agent.rag.readers import ALL, TEMPORARY
from hafiz_memory.formats import Json
from store_config.text import printable

MAX_DOCUMENT_CHARS = 5_000_000
MAX_RUN_CHARS = 20_000_000
MAX_RUN_DOCUMENTS = 1_000
MAX_SOURCE_CHARS = 1_024
_NAMESAKE = (
    "a document of this name came from another folder, and is kept. To have both, rename one or "
    "ingest a folder above both; to replace it, add --replace"
)


class Document(TypedDict):
    source: str
    text: str
    """Markdown. A form feed separates pages."""
    date: NotRequired[str | None]
    """When it was written, as YYYY-MM-DD. The model weighs newer documents against older by it."""
    origin: NotRequired[str | None]
    """Where it comes from, such as a hash of its path.

    A document of the same name from another origin does not replace it, unless `replace` is set.
    """


class Removal(TypedDict):
    """Removes the document only if it came from this origin, or from none."""

    source: str
    origin: str


class IngestInput(TypedDict, total=False):
    """The fields are ephemeral, so the next run on a thread does not repeat this request."""

    documents: Annotated[list[Document], EphemeralValue]
    replace: Annotated[bool, EphemeralValue]
    """Whether a document replaces its namesake from another origin."""
    remove: Annotated[list[str | Removal], EphemeralValue]
    keep: Annotated[list[str] | None, EphemeralValue]
    """If given, every source that is neither here nor in `documents` is removed."""
    reembed: Annotated[bool, EphemeralValue]
    set_readers: Annotated[list[str] | None, EphemeralValue]
    """Who may read the collection from now on: user names and `role:NAME`, or `*` for everyone."""


class IngestOutput(TypedDict, total=False):
    added: list[str]
    changed: list[str]
    removed: list[str]
    unchanged: list[str]
    skipped: list[dict[str, str]]
    reembedded: int
    catalog: list[dict[str, Any]]
    readers: list[str] | None
    """Who may read the collection beside the admins. None is everyone."""
    limited_to: Annotated[list[str], EphemeralValue]
    """The operator's list, if a reader must be on that as well."""
    collections: list[dict[str, Any]]
    """Those that the caller may see, each with its `name` and `readers`."""


class IngestState(IngestInput, IngestOutput):
    pass


async def ingest(state: IngestInput, runtime: Runtime[Context]) -> IngestOutput:
    request = validated(IngestInput, state)
    name, user = context_of(runtime).collection, user_of({}, runtime)
    documents, keep = request.get("documents", []), request.get("keep")
    await _require_allowed(request, runtime, user, name)
    # Readers are set first, so that new documents are never open to anyone else.
    if (new_readers := request.get("set_readers")) is not None:
        await readers.set_readers(runtime, name, new_readers)

    collection = await contents_of(runtime, name)
    reembedded = await collection.reembed() if request.get("reembed") else 0
    records = collection.records
    known = manifests(records)
    unwanted = {
        each if isinstance(each, str) else each["source"]
        for each in request.get("remove", [])
        if isinstance(each, str) or not _is_namesake(each, known.get(each["source"]))
    }
    protected = {} if request.get("replace") else {s: known[s] for s in known.keys() - unwanted}
    ready, skipped = await asyncio.to_thread(_prepare, documents, protected)
    if ready:
        require_same_embedder(collection)

    # A new document replaces one whose name differs only in its capitals.
    names = {document.source.casefold() for document in ready}
    unwanted |= {source for source in known if source.casefold() in names}
    if keep is not None:
        unwanted |= (known.keys() | await indexing.unswept(collection)) - set(keep)
    # What this run was sent is never removed, and a skipped document keeps its old version.
    unwanted -= {document["source"] for document in documents}
    failed = {each["source"].casefold() for each in skipped}
    unwanted = {source for source in unwanted if source.casefold() not in failed}

    await indexing.add(collection, ready, runtime.stream_writer)
    await indexing.remove(collection, removed := unwanted & known.keys())
    removed |= await indexing.keep_one_spelling(collection, ready)
    await indexing.sweep(collection, unwanted | removed | {each.source for each in ready})
    await collection.save()
    if TEMPORARY.fullmatch(name) and keep == [] and not documents:
        await indexing.delete_temporary(store_of(runtime), tenant_of(runtime), name)
    output: IngestOutput = {
        "added": [each.source for each in ready if each.source not in known],
        "changed": [d.source for d in ready if d.source in known and not d.is_current(records)],
        "unchanged": [each.source for each in ready if each.is_current(records)],
        "removed": sorted(removed),
        "skipped": skipped,
        "reembedded": reembedded,
        "catalog": await catalog(runtime, name),
        "collections": await visible_collections(runtime, user),
    }
    return output | cast(IngestOutput, await readers.described(runtime, name))


async def _require_allowed(
    request: IngestInput, runtime: Runtime[Context], user: str, name: str
) -> None:
    """Only admins change a collection, and only its readers list it."""
    sets_readers = request.get("set_readers") is not None
    if not is_admin(runtime):
        if sets_readers:
            refuse("not_admin", "Setting a collection's readers needs the admin scope.")
        changes = request.get("documents") or request.get("remove") or request.get("reembed")
        if changes or request.get("keep") is not None:
            refuse("not_admin", "Changing documents needs a token with the admin scope.")
        if name != ALL:
            await require_reader(runtime, user, name)
    if request.get("documents") or sets_readers:
        await require_usable(runtime, name, to_set_readers=sets_readers)


def _is_namesake(document: Document | Removal, manifest: Json | None) -> bool:
    """Whether the stored document of this name is known to have come from somewhere else."""
    origin, stored = document.get("origin"), (manifest or {}).get("origin")
    return bool(origin and stored and origin != stored)


def _prepare(
    documents: list[Document], known: Records
) -> tuple[list[indexing.Prepared], list[dict[str, str]]]:
    """The documents that can be stored, and the reason for each that cannot.

    `known` has the stored manifests that a document from another origin must not replace.
    """
    size = sum(len(each["text"]) for each in documents if len(each["text"]) <= MAX_DOCUMENT_CHARS)
    if len(documents) > MAX_RUN_DOCUMENTS or size > MAX_RUN_CHARS:
        refuse(
            "too_large",
            f"One run takes up to {MAX_RUN_DOCUMENTS:,} documents and {MAX_RUN_CHARS:,} "
            "characters. Send them in several.",
        )
    ready, skipped = [], []
    times_given = Counter(document["source"].casefold() for document in documents)
    spellings = {source.casefold(): source for source in known}
    for document in documents:
        source, text = document["source"], document["text"]
        stored = source if source in known else spellings.get(source.casefold(), source)
        if not source.strip() or len(source) > MAX_SOURCE_CHARS or printable(source) != source:
            reason = f"its name must be 1 to {MAX_SOURCE_CHARS:,} printable characters"
        elif times_given[source.casefold()] > 1:
            reason = "another document in this run has the same name"
        elif len(text) > MAX_DOCUMENT_CHARS:
            reason = f"it is longer than {MAX_DOCUMENT_CHARS:,} characters"
        elif (date := document.get("date")) and not re.fullmatch(
            r"\d{4}-\d\d-\d\d(T[\d:.+Z-]+)?", date
        ):
            reason = "its date must be written as YYYY-MM-DD"
        elif len(origin := document.get("origin") or "") > MAX_SOURCE_CHARS:
            reason = f"its origin is longer than {MAX_SOURCE_CHARS:,} characters"
        elif not (prepared := indexing.prepare(source, text, date, origin or None)).passages:
            reason = "it has no text"
        elif (
            _is_namesake(document, known.get(stored))
            and prepared.pages != known[stored]["passages"]
        ):
            reason = _NAMESAKE
        else:
            ready.append(prepared)
            continue
        skipped.append({"source": printable(source)[:MAX_SOURCE_CHARS], "reason": reason})
    return ready, skipped


graph = (
    StateGraph(IngestState, Context, input_schema=IngestInput, output_schema=IngestOutput)
    .add_node(ingest)
    .add_edge(START, "ingest")
    .compile(name="ingest")
)
