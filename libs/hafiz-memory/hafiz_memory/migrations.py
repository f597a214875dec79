"""The versions of a stored memory. Each step is a pure function, and runs when one is read.

What needs a user's other records is in upgrade.py.
"""

from .formats import Format, Json
from .records import EPISODIC, new_id

LEFT = "left"
"""Stands for the turn of a fact that version 1 marked as edited away. It is on no branch."""
GONE = {"gone": True}
"""Stands for a passage that no longer holds."""


def first_turn_id(thread: str | None, message: str | None) -> str:
    """The id that version 1 gave the turn of this message."""
    return new_id("turn", thread, message)


def derive_from_turns(record: Json) -> Json:
    """Version 1 flagged each record that does not count. In version 2 its turn decides.

    A reply of version 1 may repeat what is gone, so it is hidden until upgrade.py has checked.
    """
    flags = ("abandoned", "parted_at", "withheld", "shortened")
    new = {name: value for name, value in record.items() if name not in flags}
    if record.get("kind") == EPISODIC:
        if record.get("abandoned") or record.get("withheld"):
            new |= {"fork": {"left": [record.get("id")], "back": []}, "unanswered": False}
        if record.get("reply"):
            new |= {"passages": [GONE], "outside": True}
        return new | ({"redacted": True} if record.get("shortened") else {})
    if isinstance(source := record.get("source"), dict):
        turn = source.get("message") and first_turn_id(source.get("thread"), source["message"])
        new["source"] = source | {"turn": LEFT if record.get("abandoned") else turn}
    return new


def keep_links_apart(record: Json) -> Json:
    """Version 2 kept on each turn what it took back and said again, so every turn had to be read.

    In version 3 a thread's mark has the first, and the line has the second.
    """
    moved = ("fork", "saved", "lesson", "recalled")
    return {name: value for name, value in record.items() if name not in moved}


MEMORY = Format("memory", migrations=[derive_from_turns, keep_links_apart])
