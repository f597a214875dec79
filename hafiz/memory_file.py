"""Reading a file of memories to import: an export, a JSON list or JSON Lines."""

import json
import re
from pathlib import Path
from typing import Any

from hafiz.client import Failure
from hafiz.json_faults import json_fault

MAX_BYTES = 100_000_000


def read_items(path: Path) -> list[Any]:
    """The file's items, with their field names in lower case. The server validates them."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Failure(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
        text = path.read_text(encoding="utf-8-sig")
        values = _values(text)
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise Failure(f"{path} is not UTF-8. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        line, cause = json_fault(error, text)
        raise Failure(f"{path}, line {line}, is not JSON: {cause}.") from error

    items: list[Any] = []
    for value in map(_lower_case, values):
        if isinstance(value, dict):
            value = value.get("memories", value.get("items", value))
        items += map(_lower_case, value if isinstance(value, list) else [value])
    return items


def _values(text: str) -> list[Any]:
    """Each JSON value in the text: one for a JSON file, one a line for JSON Lines."""
    decoder, values, position = json.JSONDecoder(), [], 0
    while start := re.compile(r"\S").search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        values.append(value)
    return values


def _lower_case(value: Any) -> Any:
    return {k.strip().lower(): v for k, v in value.items()} if isinstance(value, dict) else value
