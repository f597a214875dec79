"""Running the graphs in process, with what the platform would give them."""

import uuid
from types import SimpleNamespace

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.memory import InMemoryStore

from agent.graph import graph as assistant
from agent.memory_graphs import memory, reflect
from store_config.embeddings import embeddings


def new_store():
    return InMemoryStore(index={"embed": embeddings, "dims": 384, "fields": ["text"]})


def new_saver():
    return InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=None))


def attach(graph, store, saver=None):
    """A copy of the graph with a store and a checkpointer."""
    return graph.copy({"store": store, "checkpointer": saver or new_saver()})


def on(thread, *, token_of=None, scopes=()):
    """The config of a run on a thread. `token_of` authenticates it, as the server would."""
    user = SimpleNamespace(identity=token_of, permissions=list(scopes)) if token_of else None
    return {"configurable": {"thread_id": thread, "langgraph_auth_user": user}}


class Hafiz:
    """The assistant, memory and reflect graphs on one store."""

    def __init__(self, store):
        self.store = store
        self.assistant = attach(assistant, store)

    async def send(self, message, thread=None, *, token_of=None, **context):
        """One turn, on a new thread unless one is named. Returns the output state."""
        config = on(thread or uuid.uuid4().hex, token_of=token_of)
        return await self.assistant.ainvoke(
            {"messages": [message]}, config, context=context or None
        )

    async def say(self, message, thread=None, **context):
        return (await self.send(message, thread, **context))["messages"][-1].text

    async def state(self, thread):
        return (await self.assistant.aget_state(on(thread))).values

    async def memory(self, action, user_id=None, **arguments):
        """One action of the memory graph. An action that needs an admin is run as one."""
        graph, request = attach(memory, self.store), {"action": action, **arguments}
        config = on("memory")
        if arguments.keys() & {"for_team", "for_user", "key", "everyone"}:
            config = on("memory", token_of=user_id or "default", scopes=["admin"])
        output = await graph.ainvoke(request, config, context={"user_id": user_id})
        return output["result"] or output["memories"]

    async def texts(self, kind, user_id=None):
        return [each["text"] for each in await self.memory("list", user_id, kind=kind)]

    async def reflect(self, thread, *, token_of=None, quiet_seconds=0, **context):
        graph, config = attach(reflect, self.store), on("reflect", token_of=token_of)
        request = {"thread_id": thread, "quiet_seconds": quiet_seconds}
        return (await graph.ainvoke(request, config, context=context))["written"]

    async def everything_stored(self):
        """The store as one text. The keyword index is left out: its hashes match by chance."""
        items = await self.store.asearch((), limit=100_000)
        return str([i.value for i in items if i.namespace[-1] not in ("segments", "shards")])
