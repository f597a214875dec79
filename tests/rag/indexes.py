"""A store with the hosted one's limit."""

import orjson
from langgraph.store.base import Item
from langgraph.store.memory import InMemoryStore


class Hosted(InMemoryStore):
    """Refuses to send a reply of over 4 MB. `read` has every item that it did send."""

    def __init__(self, **options):
        super().__init__(**options)
        self.read = []

    async def abatch(self, ops):
        results = await super().abatch(ops)
        replies = [result if isinstance(result, list) else [result] for result in results]
        items = [item for reply in replies for item in reply if isinstance(item, Item)]
        if sum(len(orjson.dumps(item.value)) for item in items) > 4_000_000:
            raise RuntimeError("RESOURCE_EXHAUSTED")
        self.read += items
        return results
