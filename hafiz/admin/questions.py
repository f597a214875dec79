"""Which questions still need an answer, and noting that an admin has given one."""

import hashlib
from collections.abc import Iterable
from typing import Any

from store_config.text import fold

Row = dict[str, Any]


def comparable(question: object) -> str:
    """The same for twins: spelling variants, case, spacing and the closing mark do not count."""
    start = str(question or "").strip()[:1000]  # A lesson's `when` holds no more.
    return "".join(fold(start).split()).rstrip("?؟.!")


def key_of(question: str) -> str:
    return hashlib.sha256(comparable(question).encode()).hexdigest()[:20]


def in_force(revisions: list[Row]) -> list[Row]:
    """Of all revisions of the team's memory, those that are current and not retired."""
    replaced = {parent for each in revisions for parent in each.get("parents", ())}
    current = (each for each in revisions if each.get("revision") not in replaced)
    return [each for each in current if each.get("status") in (None, "active")]


def once_each(rows: Iterable[Row]) -> list[Row]:
    """With no name, and the day but not the time, which could tell who had asked."""
    listed: dict[str, Row] = {}
    for row in rows:
        if twin := listed.get(name := comparable(row["question"])):
            twin["times"] = twin.get("times", 1) + 1
        else:
            listed[name] = {"at": row["at"][:10], "question": row["question"]}
    return list(listed.values())
