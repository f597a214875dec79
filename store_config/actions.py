"""Which actions of the `memory` and `tenants` graphs only read, and which only delete.

A quota or a full disk must stop neither kind, and an erasure makes `hafiz serve` rewrite its files.
"""

from typing import Literal

Intent = Literal["read", "delete", "write"]

_READING = ("list", "search", "history", "explain", "export", "overview", "users", "projects")
_DELETING = ("forget", "erase", "delete_project")


def intent_of(given: object) -> Intent:
    """What a run with this input does. The input is as the client sent it, so of any shape."""
    # The assistant and `rag` would ignore an `action`, and store the message beside it.
    if not isinstance(given, dict) or given.keys() & {"messages", "question"}:
        return "write"
    action = given.get("action")
    if action in _DELETING:
        return "delete"
    only_counts = action == "learn" and given.get("preview") is True
    return "read" if only_counts or action in _READING else "write"


def erases(given: object) -> bool:
    """Whether this input erases a user, a project or a tenant."""
    if not isinstance(given, dict):
        return False
    action = given.get("action")
    return action == "erase" or (action == "delete_project" and not given.get("preview"))
