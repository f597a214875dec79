"""The `memory` and `reflect` graphs, for the assistant's memory on this server."""

from contextlib import suppress
from typing import Any

from langchain_core.messages import convert_to_messages
from langgraph_sdk.errors import NotFoundError

from agent.access import caller, on_server
from agent.context import Context
from agent.erasure import erase_from_server, threads_of
from agent.graph import memory as setup
from agent.memory.graphs import memory_graph, reflect_graph
from agent.remembering import unqueue
from hafiz.conversations import recovery
from store_config import loopback


class ThisServer:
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

        if not on_server(runtime):
            return {}
        return await (read() if caller(runtime) in (None, user) else loopback.as_server(read()))


memory = memory_graph(setup, Context, ThisServer())
reflect = reflect_graph(setup, Context)
