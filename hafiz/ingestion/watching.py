"""Following folders by looking at them every second, which works on network drives too."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import httpx

from hafiz.client import Connection, Failure
from hafiz.ingestion.sources import find, origin_of
from hafiz.ingestion.upload import Report, change, update

_SECONDS = 1.0

Snapshot = dict[str, dict[Path, tuple[int, int, int]]]
"""For each source, what shows that its file has changed."""


def snapshot(paths: list[Path]) -> Snapshot:
    found: Snapshot = {}
    for source, files in find(paths).items():
        found[source] = dict.fromkeys(files, (0, 0, 0))
        for file in files:
            with suppress(OSError):  # a broken link, which reading will report
                status = file.stat()
                found[source][file] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return found


async def follow(
    server: Connection, paths: list[Path], sent: Snapshot, collection: str, file_dates: bool = False
) -> AsyncIterator[Report | Failure]:
    """Send what differs from `sent`, for ever. A failure is yielded once, and then retried.

    Only a file that was seen here and then went is removed. If a whole path goes, as it does when
    a drive is unplugged, that is a failure and nothing is removed.
    """
    sent, last, told = dict(sent), sent, ""
    while True:
        await asyncio.sleep(_SECONDS)
        try:
            before, last = last, await asyncio.to_thread(snapshot, paths)
            # A file that is still being written, or replaced, differs between two looks.
            due = [
                source
                for source in sorted(last.keys() | sent.keys())
                if sent.get(source) != last.get(source) == before.get(source)
            ]
            if due:
                files = {source: list(last[source]) for source in due if source in last}
                report = await update(server, files, collection=collection, file_dates=file_dates)
                if gone := [source for source in due if source not in last]:
                    ours = [{"source": s, "origin": origin_of(f)} for s in gone for f in sent[s]]
                    report.include(await change(server, collection, remove=ours))
                sent = {s: sent[s] for s in sent if s not in gone} | {s: last[s] for s in files}
                yield report
            told = ""
        except (Failure, httpx.HTTPError) as error:
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 0
            if status in (401, 403):
                raise  # waiting will not renew a token
            cause = str(error) if isinstance(error, Failure) else f"{server.url} does not answer."
            if cause != told:
                yield Failure(f"{cause.rstrip('.')}.")
            told = cause
