"""Running the graphs in process, with what the platform would give them."""

from types import SimpleNamespace

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.memory import InMemoryStore

from store_config.embeddings import embeddings


def new_store():
    return InMemoryStore(index={"embed": embeddings, "dims": 384, "fields": ["text"]})


def new_saver():
    return InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=None))


def attach(graph, store, saver=None):
    return graph.copy({"store": store, "checkpointer": saver or new_saver()})


def on(thread, *, token_of=None, scopes=()):
    """The config of a run on a thread. `token_of` authenticates it, as the server would."""
    user = SimpleNamespace(identity=token_of, permissions=list(scopes)) if token_of else None
    return {"configurable": {"thread_id": thread, "langgraph_auth_user": user}}
