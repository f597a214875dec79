"""OpenAI's API, which vLLM, llama.cpp and most gateways also speak."""

from typing import Any

import langchain_openai
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai.chat_models.base import BaseChatOpenAI

from hafiz.providers import silence


class _Corrected(BaseChatOpenAI):
    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], *args: Any, **kwargs: Any
    ) -> ChatGenerationChunk | None:
        """langchain drops `reasoning_content`, so a thinking model would seem silent."""
        silence.heard([choice.get("delta") for choice in chunk.get("choices") or ()])
        return super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs)


class ChatOpenAI(_Corrected, langchain_openai.ChatOpenAI):
    pass


class AzureChatOpenAI(_Corrected, langchain_openai.AzureChatOpenAI):
    pass
