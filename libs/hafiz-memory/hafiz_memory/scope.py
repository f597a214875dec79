"""Whose data it is. Every store namespace is built here."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

Namespace = tuple[str, ...]

DEFAULT_TENANT = "default"
TENANTS, USERS, PRIVATE, PROJECTS = "tenants", "users", "private", "projects"
_IN_TENANT = re.compile(rf"{TENANTS}/([^/]+)/(.+)", re.DOTALL)


def label(text: str) -> str:
    """Spell any text as a namespace label. Different texts get different labels.

    Stores reject dots and read `*`, `%` and `_` as wildcards, so everything but letters, digits
    and hyphens becomes `~hex~`.
    """
    return re.sub(r"[^\w-]|_", lambda match: f"~{ord(match[0]):x}~", text)


def unlabel(text: str) -> str:
    """The text that `label` was given."""
    return re.sub(r"~([0-9a-f]+)~", lambda match: chr(int(match[1], 16)), text)


@dataclass(frozen=True, init=False)
class Scope:
    """A user, the organisation that they belong to, and the project that they are working in.

    The same name in two tenants is two people. A scope with no user stands for its whole tenant.
    """

    user: str
    tenant: str
    project: str | None

    def __init__(
        self, user: str | int = "", tenant: str | None = None, project: str | None = None
    ) -> None:
        object.__setattr__(self, "user", "" if user is None else str(user))
        object.__setattr__(self, "tenant", DEFAULT_TENANT if tenant in (None, "") else str(tenant))
        object.__setattr__(self, "project", None if project in (None, "") else str(project))

    @classmethod
    def of(cls, identity: str, project: str | None = None) -> Self:
        """The scope whose `identity` this is. Any other text is a user of the default tenant."""
        if named := _IN_TENANT.fullmatch(identity):
            with suppress(ValueError, OverflowError):  # from a label that spells no character
                scope = cls(named[2], unlabel(named[1]), project)
                if scope.identity == identity:
                    return scope
        return cls(identity, None, project)

    @property
    def identity(self) -> str:
        """One name for the user and their tenant, such as `tenants/acme/sara`.

        A server that knows its users by it keeps namesakes apart in all that it does by user.
        In the default tenant it is the user's own name, unless that looks like another's identity.
        """
        if self.tenant == DEFAULT_TENANT and not _IN_TENANT.fullmatch(self.user):
            return self.user
        return f"{TENANTS}/{label(self.tenant)}/{self.user}"

    def for_user(self, user: str) -> Self:
        """Someone else in the same tenant."""
        return replace(self, user=user)

    def in_project(self, project: str | None) -> Self:
        return self if project == self.project else replace(self, project=project)

    def shared(self, *labels: str) -> Namespace:
        """For what belongs to the tenant as a whole. The default tenant's has no prefix."""
        is_default = self.tenant == DEFAULT_TENANT
        return labels if is_default else (TENANTS, label(self.tenant), *labels)

    def own(self, *labels: str) -> Namespace:
        """For what is the user's to read and write. Erasing them covers it."""
        return self.shared(USERS, self._user_label(), *labels)

    def private(self, *labels: str) -> Namespace:
        """For what is about the user, but not theirs to write. Erasing them covers it."""
        return self.shared(PRIVATE, self._user_label(), *labels)

    def memory(self, *labels: str) -> Namespace:
        """`own`, within the project: where memories of a kind are."""
        return self.own(*self._project_labels(), *labels)

    def index(self, *labels: str) -> Namespace:
        """`private`, within the project: where those memories are indexed."""
        return self.private(*self._project_labels(), *labels)

    def team(self, *labels: str) -> Namespace:
        return self.shared("team", *labels)

    def _user_label(self) -> str:
        if not self.user:
            raise ValueError("This scope names no user.")
        return label(self.user)

    def _project_labels(self) -> Namespace:
        return (PROJECTS, label(self.project)) if self.project else ()
