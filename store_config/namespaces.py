"""Where a user's data lives: store namespaces and thread ids.

`user` is always an identity, as the server and `agent.access.user_of` give it. That names the
user's tenant too, so whatever is built on these functions stays within it.
"""

import json
import uuid

from hafiz_memory.scope import PRIVATE, TENANTS, Scope
from hafiz_memory.scope import USERS as USERS
from hafiz_memory.scope import label as label
from hafiz_memory.scope import unlabel as unlabel

REVIEWS = ("reviews",)
"""Within a tenant, the tickets of required reviews. Each names its `user`."""
DOCUMENTS = "documents"
_THREADS = uuid.UUID("7b0c5a3e-52d4-4f0b-9c55-0d6f4e8a1b27")


def user_namespace(user: str, *rest: str) -> tuple[str, ...]:
    """The user comes before the kind, so one prefix guards, exports or erases all they own."""
    return Scope.of(user).own(*rest)


def private_namespace(user: str, *rest: str) -> tuple[str, ...]:
    """For what is about a user but not theirs to read yet. Erasing the user covers it too."""
    return Scope.of(user).private(*rest)


def shared_namespace(user: str, *rest: str) -> tuple[str, ...]:
    """For what belongs to this user's whole tenant."""
    return Scope.of(user).shared(*rest)


def name_of(user: str) -> str:
    """What the people of their own tenant call this user."""
    return Scope.of(user).user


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
    in_tenant = namespace[2:] if namespace[0] == TENANTS else namespace
    return in_tenant[:1] == (PRIVATE,) and namespace[-1] in ("decisions", "approvals")


def thread_id(user: str, name: str) -> str:
    """The stable thread id, a UUID, of a user's named conversation, such as a chat id."""
    return str(uuid.uuid5(_THREADS, json.dumps([user, name])))
