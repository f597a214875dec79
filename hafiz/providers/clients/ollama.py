"""Ollama's own API."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

import langchain_ollama

from hafiz.providers import silence
from hafiz.providers.notes import HidesNotes


class ChatOllama(HidesNotes, langchain_ollama.ChatOllama):
    async def _acreate_chat_stream(
        self, *args: Any, **kwargs: Any
    ) -> AsyncIterator[Mapping[str, Any] | str]:
        """langchain drops thinking that it did not ask for, which would look like silence."""
        async for part in super()._acreate_chat_stream(*args, **kwargs):
            if not isinstance(part, str):
                silence.heard(part.get("message", {}).get("thinking"))
            yield part
