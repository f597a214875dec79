"""Who may read a collection, beside the admins: a list of user names and `role:NAME`.

The operator sets lists in HAFIZ_COLLECTION_READERS, which hold in every tenant. A tenant's admins
set their own in the store. Where there are both, a reader must be on both.
"""

import re
from collections.abc import Iterable
from typing import Any

from agent.access import AnyRuntime, refuse, store_of, tenant_of
from agent.records import RECORD
from hafiz_memory.formats import stamped
from hafiz_memory.scope import Namespace
from hafiz_memory.store import put, read_all, read_item
from store_config.namespaces import DOCUMENTS, label, unlabel
from store_config.settings import settings
from store_config.text import printable, words

ALL = "*"
TEMPORARY = re.compile(r"eval-[0-9a-f]{12}")
"""The name of a collection that `hafiz eval` made. It is never listed, and only admins read it."""

MAX_READERS, MAX_READER_CHARS = 1_000, 256


async def lists_of(runtime: AnyRuntime, name: str) -> list[list[str]]:
    """The lists that a reader must be on, the admins' first. With none, everyone may read."""
    item = await read_item(store_of(runtime), _namespace(runtime), label(name))
    stored = RECORD.upgrade(item.value)["readers"] if item else None
    return [each for each in (stored, _configured(name)) if each is not None]


async def described(runtime: AnyRuntime, name: str) -> dict[str, Any]:
    """`readers` is None for everyone. `limited_to` is the operator's list, if there are two."""
    lists = await lists_of(runtime, name)
    return {"readers": None} | dict(zip(("readers", "limited_to"), lists, strict=False))


async def set_readers(runtime: AnyRuntime, name: str, readers: list[str]) -> None:
    """Store a list. `["*"]` removes it, and an empty list leaves only the admins."""
    readers = list(dict.fromkeys(each.strip() for each in readers))
    is_bad = any(not 0 < len(e) <= MAX_READER_CHARS or printable(e) != e for e in readers)
    if is_bad or len(readers) > MAX_READERS:
        refuse(
            "readers",
            f"Give up to {MAX_READERS:,} readers, each of 1 to {MAX_READER_CHARS} characters.",
        )
    record = None if ALL in readers else stamped({"readers": readers}, RECORD)
    await store_of(runtime).abatch([put(_namespace(runtime), label(name), record)])


async def names_with_readers(runtime: AnyRuntime) -> set[str]:
    stored = await read_all(store_of(runtime), _namespace(runtime))
    return {unlabel(item.key) for item in stored} | settings().collection_readers.keys() - {ALL}


def spelled_as_in(names: Iterable[str], name: str) -> str:
    """The name as one of `names` spells it, whatever its case and punctuation."""
    names = sorted(names)
    alike = (other for other in names if "".join(words(other)) == "".join(words(name)))
    return name if name in names else next(alike, name)


def _configured(name: str) -> list[str] | None:
    """The operator's list of readers, or None for everyone.

    Once the operator names any collection, all the unnamed ones except `default` are closed.
    """
    configured = settings().collection_readers
    if TEMPORARY.fullmatch(name):
        return []
    unnamed: list[str] | None = [] if configured and name != "default" else None
    spelling = spelled_as_in(configured.keys() - {ALL}, name)
    readers = configured.get(spelling, configured.get(ALL, unnamed))
    return None if readers is None or ALL in readers else readers


def _namespace(runtime: AnyRuntime) -> Namespace:
    return tenant_of(runtime).shared(DOCUMENTS, "~readers")
