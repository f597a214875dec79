"""The connection to a server, with failures told in one line."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import httpx
from langgraph_sdk import get_client
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from store_config.identity import DEFAULT_USER, OWNER
from store_config.namespaces import thread_id

DEFAULT_URL = "http://127.0.0.1:2024"


class Failure(Exception):
    """Something that the person can put right. The command prints it and exits with 1."""


@dataclass(frozen=True)
class Connection:
    """One user's access to one server."""

    sdk: LangGraphClient
    url: str
    user: str
    """Their identity, which names their tenant too."""
    metadata: Mapping[str, Any] | None = None
    """Labels the runs, for example in traces."""
    anonymous: bool = True
    """The server has no authentication, so `user` is only what the caller claims."""

    def context(self, **fields: Any) -> dict[str, Any]:
        """A run context for this user, without the fields that are None."""
        return {"user_id": self.user} | {k: v for k, v in fields.items() if v is not None}

    async def thread(self, name: str | None = None) -> str:
        """The id of the conversation with this name, or of a new one."""
        thread = await self.sdk.threads.create(
            thread_id=None if name is None else thread_id(self.user, name),
            metadata={OWNER: self.user},
            if_exists="do_nothing",
        )
        return thread["thread_id"]

    async def run(
        self, graph: str, input: Mapping[str, Any], *, thread: str | None = None, **context: Any
    ) -> dict[str, Any]:
        """Run a graph and return its output. Without a thread, the server keeps no state of it."""
        output = await self.sdk.runs.wait(
            thread,
            graph,
            input=input,
            context=self.context(**context),
            metadata=self.metadata,
            on_disconnect="continue" if thread else "cancel",
            raise_error=False,
        )
        result = cast(dict[str, Any], output or {})
        if error := result.get("__error__"):
            raise run_failure(error)
        if not result and not thread:  # With a thread, the server falls back on its state.
            raise RunFailure(f"The run of {graph} ended without a result. Try again.")
        return result

    async def graphs(self) -> set[str]:
        """The graphs that the server has. A project may have deleted some."""
        defaults = await self.sdk.assistants.search(metadata={"created_by": "system"}, limit=100)
        return {assistant["graph_id"] for assistant in defaults}


class RunFailure(Failure):
    """A run ended in an error."""

    def __init__(self, message: object, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        """The name of the exception's class, which stays the same when its wording changes."""
        self.refused = kind in ("Refused", "ValidationError")
        """Whether the request was at fault, so that sending it again would not help."""


def run_failure(error: Any) -> Failure:
    """The failure that a run's error payload describes."""
    if not isinstance(error, dict):
        return RunFailure(error)
    return RunFailure(error.get("message") or error.get("error"), str(error.get("error")))


def reason_of(error: httpx.HTTPStatusError) -> str:
    """Why the server refused, in its own words. Aegra calls them `message`."""
    with suppress(ValueError, AttributeError, httpx.ResponseNotRead):
        body = error.response.json()
        return str(body.get("detail") or body.get("message") or error)
    return str(error)


@asynccontextmanager
async def connect(
    url: str = DEFAULT_URL, token: str | None = None, user: str | None = None
) -> AsyncIterator[Connection]:
    """Open a connection. Inside the block, network and HTTP errors become `Failure`."""
    headers = {"Authorization": f"Bearer {token}"} if token else None
    user = _user(token, user)
    try:
        # api_key=None, or the SDK would send LANGSMITH_API_KEY to whatever server this is.
        async with get_client(
            url=url, headers=headers, api_key=None, timeout=(5, None, 300, None)
        ) as sdk:
            server = Connection(sdk, url, user)
            yield await _as_verified(server) if token else server
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        hint = " Give a valid --token or HAFIZ_TOKEN." if status == 401 else ""
        raise Failure(
            f"The server refused ({status}): {reason_of(error).rstrip('.')}.{hint}"
        ) from error
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise Failure(f"No server answers at {url}. Start one with: hafiz serve") from error
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise Failure(f"The connection to {url} failed: {error or type(error).__name__}") from error


async def _as_verified(server: Connection) -> Connection:
    """The connection, with what the server makes of its token.

    The ids of named threads derive from `user`. So outside the default tenant it becomes the whole
    identity, and namesakes in two tenants get different threads.
    """
    try:
        caller = await server.sdk.http.get("/whoami")
    except NotFoundError:  # A project may have deleted the route.
        return server
    user = server.user if caller["identity"] == caller["user"] else caller["identity"]
    return replace(server, user=user, anonymous=not caller["authenticated"])


def _user(token: str | None, user: str | None) -> str:
    """A token names its own user. The server verifies it; here it is only read."""
    if user is not None and not user.strip():
        raise Failure("--user is empty.")
    if not token:
        return user or DEFAULT_USER
    import jwt

    try:
        subject = str(jwt.decode(token, options={"verify_signature": False})["sub"])
    except (jwt.PyJWTError, KeyError) as error:
        raise Failure("The token is not a JWT with a `sub` claim.") from error
    if user not in (None, subject):
        raise Failure(f"The token belongs to {subject!r}, so it cannot act as --user {user!r}.")
    return subject
