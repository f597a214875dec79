"""The turn in progress: who asked, with which settings, when, and what has been said since."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import AnyMessage

from agent.access import AnyRuntime, allowed_model, user_of
from agent.context import Context, context_of
from agent.conversation import since_last_question, user_messages
from agent.state import TurnRecord
from store_config.text import Language, conversation_language


@dataclass(frozen=True)
class Turn:
    user: str
    context: Context
    model: str
    started_at: datetime
    """In the user's time zone."""
    messages: list[AnyMessage]
    """The user's message, and all that has followed it."""
    conversation: list[AnyMessage]

    @property
    def language(self) -> Language:
        """The language in which Hafiz writes its own notices."""
        said = [message.text for message in user_messages(self.conversation)]
        return conversation_language(said, self.context.language)

    @property
    def question(self) -> str:
        """What the user typed, without the text of any attachment."""
        return self.messages[0].text.strip() if self.messages else ""


def turn_of(state: Mapping[str, Any], runtime: AnyRuntime) -> Turn:
    """A run that resumes after a pause arrives without its context, so the turn's record has it."""
    record: TurnRecord = state.get("turn") or TurnRecord()
    given = context_of(runtime).model_dump(exclude_defaults=True)
    context = Context(**record.get("context", {}) | given)
    at = record.get("started_at")
    return Turn(
        user=user_of(state, runtime),
        context=context,
        model=allowed_model(runtime, record.get("model")),
        started_at=(datetime.fromisoformat(at) if at else datetime.now(UTC)).astimezone(
            context.zone
        ),
        messages=since_last_question(state.get("messages", [])),
        conversation=state.get("messages", []),
    )
