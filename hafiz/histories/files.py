"""The JSON in a file, a zip archive or a folder. Nothing is unpacked to the disk."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hafiz.client import Failure
from hafiz.histories.history import LeftOut
from hafiz.json_faults import json_fault

MAX_BYTES = 500_000_000
"""Of one JSON file. An archive may be larger, as its images are not read."""

_File = Path | zipfile.Path
# A large export has conversations-000.json and so on, or archives of such names within it.
_OF_AN_EXPORT = re.compile(r"(conversations|memories).*\.(json|zip)", re.IGNORECASE)
_MAX_DEPTH = 2


def values_in(file: _File, left_out: LeftOut, depth: int = 0) -> Iterator[Any]:
    """Each JSON value: one for a JSON file, and one a line for JSON Lines."""
    try:
        if file.is_dir():
            for each in _wanted(file, left_out):
                yield from values_in(each, left_out, depth)
            return
        with file.open("rb") as stream:
            if (start := stream.read(2)) != b"PK":
                yield from _values(file, start + stream.read(MAX_BYTES))
            elif depth >= _MAX_DEPTH:
                raise Failure(f"{file} is an archive within two others. Unpack it first.")
            else:
                with zipfile.ZipFile(stream) as archive:
                    archive.filename = str(file)  # for messages
                    yield from values_in(zipfile.Path(archive), left_out, depth + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise Failure(f"{file} is damaged or incomplete. Download it again.") from error
    except RuntimeError as error:  # a password, or a rare kind of compression
        raise Failure(f"Cannot read {file}: {error}. Unpack it first.") from error
    except OSError as error:
        raise Failure(f"Cannot read {file}: {error.strerror or error}.") from error


def _wanted(folder: _File, left_out: LeftOut) -> list[_File]:
    """An export's conversations and memories or, if it is no export, its only JSON file."""
    files = list(_files(folder))
    as_json = [each for each in files if each.suffix.lower() in (".json", ".jsonl", ".ndjson")]
    wanted = [
        each
        for each in files
        if _OF_AN_EXPORT.fullmatch(each.name)
        or (Path(str(each)).parent.name == "memories" and each.suffix == ".json")
    ]
    if not wanted and len(as_json) != 1:
        raise Failure(f"{folder} has no conversations.json or memories.json. Name a file instead.")
    wanted = wanted or as_json
    left_out["other files, such as images, projects and settings"] += len(files) - len(wanted)
    return wanted


def _files(folder: _File) -> Iterator[_File]:
    entries: list[_File] = list(folder.iterdir())
    for each in sorted(entries, key=lambda entry: entry.name):
        if not each.name.startswith((".", "__MACOSX")):
            yield from _files(each) if each.is_dir() else [each]


def _values(file: _File, data: bytes) -> Iterator[Any]:
    if len(data) > MAX_BYTES:
        raise Failure(f"{file} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise Failure(f"{file} is not UTF-8. Save it as UTF-8.") from error
    decoder, position = json.JSONDecoder(), 0
    while start := re.compile(r"\S").search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line, cause = json_fault(error, text)
            raise Failure(f"{file}, line {line}, is not JSON: {cause}.") from error
        yield value
