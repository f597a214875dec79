"""A chat model that is a function. It gets the prompts and tools that a real model would."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from pydantic import Field

Rules = Callable[[list[BaseMessage], list[str]], Awaitable[AIMessage | str]]
"""From the prompt and the names of the tools on offer to the reply."""


class OfflineModel(BaseChatModel):
    """Answers by rules, so that every graph runs with no key and no network."""

    rules: Rules = Field(exclude=True)
    model_name: str = "offline"

    @property
    def _llm_type(self) -> str:
        return "offline"

    def bind_tools(
        self, tools: Sequence[Any], **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tool_names=[tool.name for tool in tools])

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply = await self.rules(messages, kwargs.get("tool_names", []))
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError("The graphs are async: use ainvoke or astream.")
