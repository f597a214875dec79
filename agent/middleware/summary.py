"""Summarising a long thread, once, before a turn begins."""

from typing import Any

import structlog
from langchain.agents.middleware import AgentMiddleware, SummarizationMiddleware
from langchain_core.messages import AnyMessage, BaseMessage, get_buffer_string
from langgraph.runtime import Runtime

from agent import prompts
from agent.context import Context
from agent.conversation import count_tokens
from agent.models import chat_model
from agent.state import State
from store_config.settings import settings

log = structlog.get_logger(__name__)


class Summarise(AgentMiddleware[State, Context]):
    """Runs langchain's middleware with this run's model. If that fails, the history stays whole."""

    async def abefore_agent(self, state: State, runtime: Runtime[Context]) -> dict[str, Any] | None:
        limit = settings().summarise_after_tokens
        if state.get("refusal") or count_tokens(state["messages"]) < limit:
            return None
        try:
            model = await chat_model(state["model"], offline=_excerpt)

            async def summarise(messages: list[AnyMessage]) -> str:
                prompt = prompts.SUMMARY.format(messages=get_buffer_string(messages, format="xml"))
                if not (summary := (await model.ainvoke(prompt)).text.strip()):
                    raise ValueError("The summary is empty.")
                return summary

            summariser = SummarizationMiddleware[Any, Context](
                model,
                summarizer=summarise,
                trigger=("tokens", limit),
                keep=("tokens", max(1, limit // 4)),
                token_counter=count_tokens,
                trim_tokens_to_summarize=None,  # trimming would drop the start unread
            )
            if update := await summariser.abefore_model(state, runtime):
                # The `messages` stream shows each new message object that a node returns, no dict.
                removal, summary, *kept = update["messages"]
                return {"messages": [removal, summary.model_dump(), *kept]}
        except Exception as error:
            log.warning("summary_failed", error=type(error).__name__)
        return None


async def _excerpt(messages: list[BaseMessage], tools: list[str]) -> str:
    """The offline model cannot summarise, so it keeps the end of the conversation."""
    conversation = messages[-1].text.partition("<conversation>")[2].removesuffix("</conversation>")
    return "…" + conversation[-min(1000, settings().summarise_after_tokens // 2) :]
