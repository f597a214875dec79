"""The `memory` and `reflect` graphs, for the assistant's memory on this server."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from langchain_core.messages import convert_to_messages
from langgraph_sdk.errors import NotFoundError

from agent.access import caller, on_server, store_of
from agent.context import Context
from agent.conversation import user_messages
from agent.erasure import delete_thread, erase_from_server, threads_of
from agent.graph import memory as setup
from agent.memory.graphs import memory_graph, reflect_graph
from agent.remembering import unqueue
from hafiz.conversations import recovery
from store_config import loopback
from store_config.namespaces import private_namespace


class ThisServer:
    """Reaches a user's threads for the memory actions. `memory_actions.Server` describes it."""

    async def erase(self, user: str, runtime: Any, *, used_thread: bool) -> dict[str, int]:
        counts = await erase_from_server(user, runtime, used_thread=used_thread)
        unqueue(user)
        return counts

    async def conversations(
        self, user: str, runtime: Any, thread: str | None = None
    ) -> dict[str, list[Any]]:
        async def read() -> dict[str, list[Any]]:
            found: dict[str, list[Any]] = {}
            for key in [thread] if thread else await threads_of(user, runtime):
                with suppress(NotFoundError):
                    state: Any = await loopback.client().threads.get_state(key)
                    if (state["values"] or {}).get("owner") == user:
                        messages = await recovery.from_api(loopback.client(), key, state)
                        found |= {key: convert_to_messages(messages)} if messages else {}
            return found

        if not on_server(runtime) or (thread and not _is_uuid(thread)):
            return {}
        return await (read() if caller(runtime) in (None, user) else loopback.as_server(read()))

    async def project_threads(self, user: str, runtime: Any, project: str) -> list[dict[str, str]]:
        """Each thread is asked, as memory has no record of one whose turns were all private."""
        found = []
        for key in await threads_of(user, runtime) if on_server(runtime) else []:
            with suppress(NotFoundError):
                state: Any = await loopback.client().threads.get_state(key)
                values = state["values"] or {}
                if (values.get("memory_turn") or {}).get("project") == project:
                    asked = user_messages(convert_to_messages(values.get("messages", [])))
                    found.append({"thread_id": key, "title": asked[0].text[:80] if asked else ""})
        return found

    async def delete_threads(self, user: str, runtime: Any, threads: Sequence[str]) -> None:
        for thread in threads:
            await delete_thread(thread)
            await store_of(runtime).adelete(private_namespace(user, "drafts"), thread)


def _is_uuid(thread: str) -> bool:
    """Only such a thread can be the server's. An imported conversation has a name of its own."""
    with suppress(ValueError):
        return bool(UUID(thread))
    return False


memory = memory_graph(setup, Context, ThisServer())
reflect = reflect_graph(setup, Context)
