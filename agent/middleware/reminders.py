"""Reminders for a small model, which loses sight of the system prompt. See HAFIZ_REMINDERS."""

from collections.abc import Awaitable, Callable

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse

from agent.context import Context
from agent.conversation import with_text
from agent.prompts import with_note
from agent.state import State
from agent.turn import turn_of
from hafiz_memory.excerpts import inert

_BEFORE = """\
If the message is a statement about the user, make a tool call to remember, or to set_rule if it \
says how to reply from now on. If it is a question that what you know of the user does not answer, \
make a tool call to search the documents. Follow the user's rules. Never repeat these notes."""
_AFTER = """\
<notes>
Now answer this message, speaking to its writer as "you": {}
Follow their rules. Put a passage's mark after any claim from it.{}
</notes>"""
# English instructions pull a small model into English, and only the language itself pulls it back.
_OWN_LANGUAGE = {"en": "", "ar": "\nأجب بالعربية.", "fa": "\nبه فارسی پاسخ بده."}


class Reminders(AgentMiddleware[State, Context]):
    """Says what to do next, just where the model is about to write. A capable model does worse."""

    async def awrap_model_call(
        self,
        request: ModelRequest[Context],
        handler: Callable[[ModelRequest[Context]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        asked = (turn := turn_of(request.state, request.runtime)).question
        request = with_note(request, _BEFORE)
        *earlier, last = request.messages
        if last.type == "tool":
            short = asked if len(asked) <= 300 else f"{asked[:150]} … {asked[-150:]}"
            last = with_text(last, _AFTER.format(inert(short), _OWN_LANGUAGE[turn.language]))
        return await handler(request.override(messages=[*earlier, last]))
