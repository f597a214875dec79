"""The one place where the `rag` graph calls a model, so that every call is counted."""

import json
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.runtime import Runtime

from agent.access import allowed_model
from agent.context import Context
from agent.models import chat_model
from agent.models.structured import Form, ask
from agent.rag import offline
from agent.rag.citations import disarmed
from agent.rag.prompts import PROMPTS
from agent.rag.state import Passage, RagState, Update

F = TypeVar("F", bound=Form)


@dataclass
class Calls:
    """One node's calls to the model."""

    state: RagState
    runtime: Runtime[Context]
    _count: int = 0
    _usage: UsageMetadataCallbackHandler = field(default_factory=UsageMetadataCallbackHandler)

    async def fill(self, form: type[F], **data: Any) -> F:
        """The model's answer or, if it ignored the format, the form's safe defaults."""
        name = allowed_model(self.runtime, self.state["options"]["model"])
        model = await chat_model(name, offline=offline.rules)
        messages = [
            SystemMessage(PROMPTS[form]),
            HumanMessage(json.dumps(data, ensure_ascii=False)),
        ]
        self._count += 1
        counted = model.model_copy(update={"callbacks": [self._usage]})
        return await ask(counted, form, messages) or form()

    @property
    def totals(self) -> Update:
        tokens = sum(usage["total_tokens"] for usage in self._usage.usage_metadata.values())
        return {
            "llm_calls": self.state["llm_calls"] + self._count,
            "tokens": self.state["tokens"] + tokens,
        }


def shown(passage: Passage, n: int) -> dict[str, Any]:
    """A passage as the model sees it."""
    heading = passage.get("heading", "")
    return {
        "n": n,
        "source": passage["source"],
        "heading": heading,
        "text": disarmed(passage["text"]),
    }
