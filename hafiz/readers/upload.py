"""Sending files to the `ingest` graph, a batch at a time."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hafiz.client import Connection, Failure, run_failure
from hafiz.readers.sources import Document, Skipped, find, read

# Each run has a fixed cost, and an interrupted one is done again: a batch is some seconds of work.
_BATCH_CHARACTERS = 200_000
_BATCH_DOCUMENTS = 100


@dataclass
class Report:
    """What became of each source."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: list[dict[str, str]] = field(default_factory=list)
    warnings: list[dict[str, str]] = field(default_factory=list)
    reembedded: int = 0
    """How many passages were embedded again for a new embedder."""

    def include(self, output: dict[str, Any]) -> None:
        for outcome in ("added", "changed", "unchanged", "removed", "skipped"):
            getattr(self, outcome).extend(output[outcome])
        self.reembedded += output["reembedded"]

    @property
    def stored(self) -> list[str]:
        """The sources that were read and are now in the collection."""
        return self.added + self.changed + self.unchanged


async def ingest(
    server: Connection,
    paths: Iterable[Path],
    *,
    collection: str = "default",
    prune: bool = False,
    reembed: bool = False,
    exclude: Container[str] = (),
    progress: Callable[[float, int], None] = lambda done, total: None,
) -> Report:
    """Read files and folders, but for the sources in `exclude`, and update a collection with them.

    Pruning comes last and spares skipped files: one that cannot be read today is not one that was
    deleted. If nothing at all could be read, the path is probably wrong, and nothing is pruned.
    """
    files = {source: found for source, found in find(paths).items() if source not in exclude}
    if not files and (prune or not reembed):
        raise Failure("No files found there, so nothing was changed.")
    report = Report()

    async def run(**request: Any) -> None:
        done, sent = len(report.stored) + len(report.skipped), len(request.get("documents", []))
        output = await _run(
            server, request, collection, lambda share: progress(done + share * sent, len(files))
        )
        report.include(output)
        progress(len(report.stored) + len(report.skipped), len(files))

    # Even with nothing to embed again, this finds a missing server before any file is read.
    await run(reembed=reembed)
    for batch in _batches(_documents(files, report)):
        await run(documents=[{"source": each.source, "text": each.text} for each in batch])
    if prune and report.stored:
        await run(keep=list(files))
    return report


async def _run(
    server: Connection, request: dict[str, Any], collection: str, embedded: Callable[[float], None]
) -> dict[str, Any]:
    """One run of the graph, streamed so that a long document shows progress too."""
    output: dict[str, Any] = {}
    async for part in server.sdk.runs.stream(
        None,
        "ingest",
        input=request,
        context=server.context(collection=collection),
        stream_mode=["custom", "updates"],
        on_disconnect="cancel",
    ):
        if part.event == "error":
            raise run_failure(part.data)
        if part.event == "custom":
            embedded(part.data["embedded"] / part.data["of"])
        elif part.event == "updates":
            output = part.data["ingest"]
    if not output:
        raise Failure("The server stopped before it had finished. It is safe to run this again.")
    return output


def _documents(files: dict[str, list[Path]], report: Report) -> Iterator[Document]:
    for source, paths in files.items():
        document = read(source, paths)
        if isinstance(document, Skipped):
            report.skipped.append(document._asdict())
            continue
        if document.warning:
            report.warnings.append({"source": source, "reason": document.warning})
        yield document


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    for document in documents:
        batch.append(document)
        size = sum(len(each.text) for each in batch)
        if size >= _BATCH_CHARACTERS or len(batch) >= _BATCH_DOCUMENTS:
            yield batch
            batch = []
    if batch:
        yield batch
