"""Where a user's data lives: store namespaces and thread ids."""

import json
import uuid

from hafiz_memory.scope import USERS as USERS
from hafiz_memory.scope import Scope
from hafiz_memory.scope import label as label
from hafiz_memory.scope import unlabel as unlabel

REVIEWS = ("reviews",)
"""The tickets of required reviews. Each names its `user`."""
_THREADS = uuid.UUID("7b0c5a3e-52d4-4f0b-9c55-0d6f4e8a1b27")


def user_namespace(user: str, *rest: str) -> tuple[str, ...]:
    """The user comes before the kind, so one prefix guards, exports or erases all they own."""
    return Scope(user).own(*rest)


def private_namespace(user: str, *rest: str) -> tuple[str, ...]:
    """For what is about a user but not theirs to read yet. Erasing the user covers it too."""
    return Scope(user).private(*rest)


ALL_DECISIONS = private_namespace("anyone")[:1]
"""The prefix under which every user's `decisions_namespace` lies."""


def decisions_namespace(user: str) -> tuple[str, ...]:
    """What staff decided about this user's requests."""
    return private_namespace(user, "decisions")


def outcomes_namespace(user: str) -> tuple[str, ...]:
    """What became of this user's approved calls."""
    return private_namespace(user, "approvals")


def receipts_namespace(user: str) -> tuple[str, ...]:
    """The user's own copy of those outcomes. They can change it, so only they are shown it."""
    return user_namespace(user, "receipts")


def answered_namespace(user: str) -> tuple[str, ...]:
    """Which of this user's unanswered questions an admin has since answered for everyone."""
    return private_namespace(user, "answered")


def is_ledger(namespace: tuple[str, ...]) -> bool:
    """Whether it holds decisions or outcomes, of which a crash must lose none."""
    return namespace[0] == ALL_DECISIONS[0] and namespace[-1] in ("decisions", "approvals")


def thread_id(user: str, name: str) -> str:
    """The stable thread id, a UUID, of a user's named conversation, such as a chat id."""
    return str(uuid.uuid5(_THREADS, json.dumps([user, name])))
