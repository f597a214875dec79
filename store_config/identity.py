"""The names that the authentication handlers, the graphs and the command line share."""

import os

ADMIN = "admin"
"""The permission to change documents and shared assistants."""

GATEWAY = "gateway"
"""The permission of a chat application's key to speak for its users, on /v1."""

OPERATOR = "operator"
"""The permission of whoever runs the deployment to list, export and erase its tenants."""

OPEN = "open"
"""Marks a caller of the development server with no secret set, who may claim to be any user."""

OWNER = "owner"
"""The metadata key that holds the identity of a thread's user."""

DEFAULT_USER = "default"
"""Who is speaking when authentication is off and the run context names nobody."""

ROLE = "role:"
"""The prefix of a role's name, in a user's permissions and in a collection's readers."""

BLOCKED = ("blocked",)
"""Within a tenant, the namespace whose keys are the users who are shut out. For admins."""


def is_local_server() -> bool:
    """Whether this process is `langgraph dev` or `hafiz serve`, and not a deployment."""
    return os.environ.get("LANGSMITH_LANGGRAPH_API_VARIANT") == "local_dev"
