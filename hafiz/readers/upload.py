"""Sending files to the `ingest` graph, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hafiz.client import Connection, Failure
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
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """Read files and folders and bring a collection up to date with them.

    Pruning comes last and spares skipped files: one that cannot be read today is not one that was
    deleted. If nothing at all could be read, the path is probably wrong, and nothing is pruned.
    """
    files = find(paths)
    report = Report()

    async def run(**request: Any) -> None:
        output = await server.run("ingest", request, collection=collection)
        for outcome, sources in vars(report).items():
            sources.extend(output.get(outcome, []))

    if not files and (prune or not reembed):
        raise Failure("No files found there, so nothing was changed.")
    # Even with nothing to re-embed, this finds a missing server before any file is read.
    await run(reembed=reembed)
    progress(0, len(files))
    for batch in _batches(_documents(files, report)):
        await run(documents=[{"source": each.source, "text": each.text} for each in batch])
        progress(len(report.stored) + len(report.skipped), len(files))
    if prune and report.stored:
        await run(keep=list(files))
    return report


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
