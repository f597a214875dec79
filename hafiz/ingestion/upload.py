"""Sending files to the `ingest` graph, a batch at a time."""

import time
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from hafiz.client import Connection, Failure, run_failure
from hafiz.ingestion.sources import Skipped, date_of, find, origin_of, read, renamed

# A batch is a few seconds of work: each run has a fixed cost, but an interrupted one is redone.
_BATCH_CHARACTERS = 200_000
_BATCH_DOCUMENTS = 100
_BATCH_SECONDS = 30  # of reading, so that an interruption does not cost an hour of OCR
_LOST = "The server stopped before it had finished. It is safe to run this again."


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
    readers: list[str] | None = None
    """The users and roles who may read the collection, or None if everyone may."""

    def include(self, output: dict[str, Any]) -> None:
        for outcome in ("added", "changed", "unchanged", "removed", "skipped"):
            getattr(self, outcome).extend(output[outcome])
        self.reembedded += output["reembedded"]
        self.readers = output.get("readers")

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
    replace: bool = False,
    reembed: bool = False,
    file_dates: bool = False,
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
    report = await update(
        server,
        files,
        collection=collection,
        replace=replace or prune,  # pruning says that these files are the whole collection
        reembed=reembed,
        file_dates=file_dates,
        progress=progress,
    )
    if prune and report.stored:
        report.include(await change(server, collection, keep=list(files)))
    return report


async def update(
    server: Connection,
    files: dict[str, list[Path]],
    *,
    collection: str,
    replace: bool = False,
    reembed: bool = False,
    file_dates: bool = False,
    progress: Callable[[float, int], None] = lambda done, total: None,
) -> Report:
    """Read and send these files. Each is read every time, so a better reader reaches old files."""
    report = Report()

    async def run(**request: Any) -> dict[str, Any]:
        done, sent = len(report.stored) + len(report.skipped), len(request.get("documents", []))
        output = await change(
            server, collection, lambda share: progress(done + share * sent, len(files)), **request
        )
        report.include(output)
        progress(len(report.stored) + len(report.skipped), len(files))
        return output

    # This first run also finds out that the server is down before any file is read.
    catalog = (await run(reembed=reembed))["catalog"]
    stored = {each["source"].casefold(): each["source"] for each in catalog}
    try:
        for batch in _batches(_documents(files, report, file_dates)):
            names = {each["source"]: stored.get(each["source"].casefold()) for each in batch}
            old = [renamed(s, files[s][0], was) for s, was in names.items() if was and was != s]
            await run(documents=batch, replace=replace, remove=old)
    except httpx.TransportError as error:
        raise Failure(_LOST) from error
    return report


async def change(
    server: Connection,
    collection: str,
    embedded: Callable[[float], None] = lambda share: None,
    **request: Any,
) -> dict[str, Any]:
    """One run of the graph, streamed so that a long document shows progress too."""
    run = {
        "assistant_id": "ingest",
        "input": request,
        "context": server.context(collection=collection),
        "stream_mode": ["custom", "updates"],
        "on_disconnect": "cancel",
    }
    output: dict[str, Any] = {}
    try:
        async for part in server.sdk.http.stream(
            "/runs/stream", "POST", json=run, on_response=_once
        ):
            if part.event == "error":
                raise run_failure(part.data)
            if part.event == "custom":
                embedded(part.data["embedded"] / part.data["of"])
            elif part.event == "updates":
                output = part.data["ingest"]
    except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError) as error:
        raise Failure(_LOST) from error
    if not output:
        raise Failure(_LOST)
    return output


def _once(response: httpx.Response) -> None:
    """Keep the SDK from trying for a minute to rejoin a run that ended with its connection."""
    response.headers.pop("location", None)


def _documents(
    files: dict[str, list[Path]], report: Report, file_dates: bool
) -> Iterator[dict[str, str]]:
    for source, paths in files.items():
        document = read(source, paths)
        if isinstance(document, Skipped):
            report.skipped.append(document._asdict())
            continue
        if document.warning:
            report.warnings.append({"source": source, "reason": document.warning})
        date = date_of(paths[0], document.text, file_dates=file_dates)
        about = {"source": source, "origin": origin_of(paths[0])} | ({"date": date} if date else {})
        yield about | {"text": document.text}


def _batches(documents: Iterable[dict[str, str]]) -> Iterator[list[dict[str, str]]]:
    batch, started = list[dict[str, str]](), time.monotonic()
    for document in documents:
        batch.append(document)
        size, seconds = sum(len(each["text"]) for each in batch), time.monotonic() - started
        if size >= _BATCH_CHARACTERS or len(batch) >= _BATCH_DOCUMENTS or seconds > _BATCH_SECONDS:
            yield batch
            batch, started = [], time.monotonic()
    if batch:
        yield batch
