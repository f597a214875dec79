"""Choosing the chat model: a provider's, or the offline one, which is a function."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from importlib import import_module
from typing import Any, cast

from langchain_core.language_models import BaseChatModel, LanguageModelInput, ModelProfile
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from pydantic import Field

from hafiz.providers.connect import aconnect
from hafiz.providers.failures import ModelNotSetUp
from store_config.settings import settings

OFFLINE = "offline"
_DEFAULT_OPENAI_MODEL = "openai:gpt-5.4-mini"

Rules = Callable[[list[AnyMessage], list[str]], Awaitable[AIMessage | str]]
"""From the prompt and the names of the tools on offer to the reply."""


def default_model() -> str:
    """`HAFIZ_MODEL`. Without it the model is offline only if nothing points at OpenAI either."""
    return settings().model or (_DEFAULT_OPENAI_MODEL if settings().openai_key else OFFLINE)


async def chat_model(name: str, *, offline: Rules | None = None) -> BaseChatModel:
    """The model called `provider:model`, or `offline`, whose rules the argument replaces."""
    if name == OFFLINE:
        return OfflineModel(rules=offline) if offline else OfflineModel()
    return await aconnect(name)


async def _default_rules(messages: list[AnyMessage], tools: list[str]) -> AIMessage | str:
    try:  # by name, so that a project can delete the folder
        rules: Rules = (await asyncio.to_thread(import_module, "agent.offline")).reply
    except (ModuleNotFoundError, AttributeError):
        raise ModelNotSetUp("No model is configured. Set OPENAI_API_KEY or HAFIZ_MODEL.") from None
    return await rules(messages, tools)


class OfflineModel(BaseChatModel):
    """Answers by rules, so that every graph runs with no key and no network."""

    rules: Rules = Field(default_factory=lambda: _default_rules, exclude=True)
    profile: ModelProfile | None = {"image_inputs": False}  # noqa: RUF012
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
        reply = await self.rules(cast(list[AnyMessage], messages), kwargs.get("tool_names", []))
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError("The graphs are async: use ainvoke or astream.")
