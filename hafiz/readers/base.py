"""What every reader returns or raises, and the limits that they share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

MAX_BYTES = 50_000_000
MAX_CHARACTERS = 2_000_000
MAX_PAGES = 2_000
MAX_CELLS = 1_000_000  # of one table, once its merged cells are filled in
MAX_NODES = 2_000_000  # tags and attributes, which take far more memory than they do bytes


class Content(NamedTuple):
    text: str
    """Markdown, with a form feed between pages."""
    warning: str = ""
    """What had to be left out, if anything."""


class Unreadable(Exception):
    """A file that cannot be ingested. The message names the cause and, if possible, the cure."""


def too_large(limit: int, unit: str) -> Unreadable:
    return Unreadable(f"too large: over {limit:,} {unit}; split it")


def warning(missed: Mapping[str, int], *others: str) -> str:
    """One warning: the `others`, and then counts such as "2 pictures, 1 comment not read"."""
    counts = ", ".join(f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in missed.items() if n)
    return "; ".join(filter(None, [*others, counts and f"{counts} not read"]))


def listed(noun: str, names: Sequence[object]) -> str:
    """Names after their noun, as in "page 3" or "pages 3, 5". Empty if there are none."""
    shown = ", ".join(map(str, names[:10]))
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"{noun}{'s' * (len(names) > 1)} {shown}{more}" if names else ""


def within_limit(texts: Iterable[str]) -> list[str]:
    """The texts as a list, or `Unreadable` as soon as they pass the limit.

    A small file can repeat one long text until memory runs out.
    """
    kept, length = [], 0
    for text in texts:
        kept.append(text)
        if (length := length + len(text)) > MAX_CHARACTERS:
            raise too_large(MAX_CHARACTERS, "characters")
    return kept
