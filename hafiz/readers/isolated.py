"""Reading a user's file in a process of its own, which can be killed.

A small file can take a parser minutes and gigabytes. In a thread, that would hold up every other
request, and nothing could stop it.
"""

import asyncio
import faulthandler
import json
import mimetypes
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any
from weakref import WeakValueDictionary

import psutil

from hafiz.readers.base import Content, Unreadable, too_large

_watchers = ThreadPoolExecutor(4)
"""Each thread watches one reader, so this is also how many run at once."""
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


async def read_isolated(
    data: bytes, suffix: str, mime_type: str = "", *, user: str, seconds: float, megabytes: int
) -> tuple[Content, str | None]:
    """A file's content and date, or `Unreadable`. Cancelling this kills the reader.

    A user's files are read one at a time, so that nobody can take up all the readers.
    """
    arguments, cancelled = [suffix, mime_type, seconds], threading.Event()
    async with _turns.setdefault(user, asyncio.Lock()):
        try:
            job = _watchers.submit(_run, data, arguments, seconds, megabytes, cancelled)
            result = await asyncio.wrap_future(job)
        finally:
            cancelled.set()
    if "unreadable" in result:
        raise Unreadable(result["unreadable"])
    return Content(*result["content"]), result["date"]


def _run(
    data: bytes, arguments: list[Any], seconds: float, megabytes: int, cancelled: threading.Event
) -> Any:
    # Files and not pipes, so that no write can block while the reader needs watching.
    with TemporaryFile() as given, TemporaryFile() as answer:
        given.write(json.dumps(arguments).encode() + b"\n" + data)
        given.seek(0)
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        reader = psutil.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=given,
            stdout=answer,
            stderr=subprocess.DEVNULL,  # A parser's warnings may quote the file.
            env=env,
        )
        deadline = time.monotonic() + seconds
        try:
            while reader.poll() is None and not cancelled.wait(0.05):
                if time.monotonic() > deadline:
                    raise too_large(round(seconds), "seconds to read")
                if _memory(reader) > megabytes * 2**20:
                    raise too_large(megabytes, "MB of memory to read")
        finally:
            for process in _family(reader):
                with suppress(psutil.Error):
                    process.kill()
            reader.wait()
        if reader.returncode:
            raise Unreadable("damaged: its reader stopped")
        answer.seek(0)
        return json.load(answer)


def _family(reader: psutil.Process) -> list[psutil.Process]:
    """The reader, and what it has started, such as Tesseract."""
    try:
        return [reader, *reader.children(recursive=True)]
    except psutil.Error:
        return []


def _memory(reader: psutil.Process) -> int:
    used = 0
    for process in _family(reader):
        with suppress(psutil.Error):  # It has just ended.
            used += process.memory_info().rss
    return used


def _read() -> dict[str, Any]:
    """The reader's own side: a line of arguments and then the file, from standard input."""
    suffix, mime_type, seconds = json.loads(sys.stdin.buffer.readline())
    faulthandler.dump_traceback_later(seconds + 5, exit=True)  # in case the server is killed
    with suppress(psutil.AccessDenied):  # The server's own priority is lower still.
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    return _answer(sys.stdin.buffer.read(), suffix, mime_type)


def _answer(data: bytes, suffix: str, mime_type: str) -> dict[str, Any]:
    from hafiz.readers.dates import document_date
    from hafiz.readers.formats import READERS, read_bytes

    if suffix.lower() not in READERS:
        suffix = mimetypes.guess_extension(mime_type) or suffix
    try:
        content = read_bytes(data, suffix)
    except Unreadable as cause:
        return {"unreadable": str(cause)}
    return {"content": content, "date": document_date(data, suffix, content.text)}


if __name__ == "__main__":
    output, sys.stdout = sys.stdout, sys.stderr  # A library may print.
    json.dump(_read(), output)
    output.flush()
