"""Which turns are private. The page marks its own; other clients only send `learn: false`."""

import asyncio
import hashlib
import json
from contextlib import suppress

from langgraph_sdk.errors import NotFoundError

from hafiz.requests import Caller
from hafiz.turns import Message, extras, is_question
from store_config.namespaces import user_namespace


async def marked(caller: Caller, thread: str, messages: list[Message]) -> list[Message]:
    """The messages, with the page's mark on each question that memory may not learn from."""
    return await asyncio.gather(*(_marked(caller, thread, each) for each in messages))


async def _marked(caller: Caller, thread: str, message: Message) -> Message:
    if not is_question(message) or "private" in extras(message):
        return message
    # Memory bars a private turn, like a forgotten one, under `turn_id` of agent/memory/storage.py.
    key = hashlib.sha256(json.dumps(["turn", thread, message["id"]]).encode()).hexdigest()[:12]
    with suppress(NotFoundError):
        if await caller.sdk.store.get_item(user_namespace(caller.user, "forgotten"), key):
            return message | {"additional_kwargs": extras(message) | {"private": True}}
    return message
