"""Which questions still need an answer, and noting that an admin has given one."""

import hashlib
from collections.abc import Iterable
from typing import Any

from store_config.text import fold

Row = dict[str, Any]


def comparable(question: object) -> str:
    """The question without what does not count: letter variants, case, spaces, the closing mark."""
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
    """One row for each question, with no name and only the day: a time could show who asked."""
    listed: dict[str, Row] = {}
    for row in rows:
        if twin := listed.get(name := comparable(row["question"])):
            twin["times"] = twin.get("times", 1) + 1
        else:
            listed[name] = {"at": row["at"][:10], "question": row["question"]}
    return list(listed.values())
