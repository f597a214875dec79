"""OpenAI's API, which vLLM, llama.cpp and most gateways also speak."""

from typing import Any

import langchain_openai
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai.chat_models.base import BaseChatOpenAI

from hafiz.providers import silence
from hafiz.providers.notes import HidesNotes
from hafiz.providers.surrogates import MendsItsStream


class _Corrected(BaseChatOpenAI):
    def _get_request_payload(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The SDK checks each message and tool against its type hints, slowly, on every call.

        They are JSON already, so they go in `extra_body`, which it sends as it is.
        """
        payload = super()._get_request_payload(*args, **kwargs)
        is_parsed = payload.keys() & {"response_format", "text_format"}  # That reads the tools.
        if not is_parsed and ("messages" in payload or self.use_responses_api):
            bulk = {key: payload[key] for key in ("messages", "input", "tools") if key in payload}
            payload |= {key: [] for key in bulk}
            payload["extra_body"] = bulk | (payload.get("extra_body") or {})
        return payload

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], *args: Any, **kwargs: Any
    ) -> ChatGenerationChunk | None:
        """langchain drops `reasoning_content`, so a thinking model would seem silent."""
        silence.heard([choice.get("delta") for choice in chunk.get("choices") or ()])
        return super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs)


class ChatOpenAI(HidesNotes, MendsItsStream, _Corrected, langchain_openai.ChatOpenAI):
    pass


class AzureChatOpenAI(HidesNotes, MendsItsStream, _Corrected, langchain_openai.AzureChatOpenAI):
    pass
