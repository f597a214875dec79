"""Checking `.env`. python-dotenv skips a line that it cannot parse, such as the secret."""

import re
from pathlib import Path

from dotenv.parser import parse_stream


def fault(path: Path) -> str | None:
    """Why the file would not be read whole. It names a setting but never its value."""
    if not path.is_file():
        return None
    try:
        with path.open(encoding="utf-8") as file:
            bindings = list(parse_stream(file))
    except UnicodeDecodeError:
        return f"{path} is not UTF-8. Save it again with that encoding."
    for binding in bindings:
        if binding.error or (binding.key and not _is_setting(binding.key, binding.value)):
            text = binding.original.string  # It begins with the blank lines before it.
            line = binding.original.line + text.removesuffix(text.lstrip()).count("\n")
            name = re.match(r"\s*(?:export\s+)?([A-Z][A-Z0-9_]*)\s*[=:\s]", text)
            return (
                f"Line {line} of {path}{f' ({name[1]})' if name else ''} cannot be read. Write "
                "NAME=value, with no quotes around the value."
            )
    return None


def _is_setting(name: str, value: str | None) -> bool:
    """dotenv also takes a line without `=`, and names with punctuation or invisible marks."""
    return value is not None and bool(re.fullmatch(r"[\w.-]+", name, re.ASCII))
