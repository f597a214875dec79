"""An agent's model call, from the request that middleware built to a reply that is fit to save."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage
from pydantic import ValidationError

from hafiz.providers import transcript
from hafiz.providers.endings import attempted, finished, why_incomplete, with_written_calls
from hafiz.providers.failures import ModelFailure, PromptTooLong, explained
from hafiz.providers.notes import without_notes
from hafiz.providers.schemas import declaration, name_of
from hafiz.providers.surrogates import mended
from store_config.text import Language

NOT_AN_OBJECT = "The arguments were not valid JSON, or not one object. Call the tool again."


@dataclass(frozen=True)
class ModelCall:
    handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]]
    model_name: str
    user: str
    language: Language
    """For the notice on a reply that is not whole."""
    count_tokens: Callable[[Sequence[AnyMessage]], int]

    async def send(self, request: ModelRequest[Any]) -> ModelResponse | None:
        """The reply, or None if it cannot be read at all. A failed call raises `ModelFailure`."""
        try:
            return await self._send(request)
        except ModelFailure as failure:
            # A turn that the provider rejected stays in the thread, and may be what it rejects now.
            answered = transcript.without_unanswered(request.messages)
            is_rejected = failure.rejected and not isinstance(failure, PromptTooLong)
            if not is_rejected or len(answered) == len(request.messages):
                raise
        if response := await self._send(request.override(messages=answered)):
            response.result[0].response_metadata[transcript.SKIPPED_UNANSWERED] = True
        return response

    async def _send(self, request: ModelRequest[Any]) -> ModelResponse | None:
        tools = [name_of(tool) for tool in request.tools]
        sent, digest = self._as_sent(request, tools)

        async def call() -> ModelResponse | None:
            with suppress(ValidationError):  # Arguments such as [1] cannot be made into a message.
                return await self.handler(sent)
            return None

        result = await attempted(self.model_name, call)
        if not (response := ModelResponse([result]) if isinstance(result, AIMessage) else result):
            return None
        said = without_notes(mended(cast(AIMessage, response.result[0])))
        is_silent = response is result and not said.text and why_incomplete(said) == "cut_off"
        if is_silent and request.messages[-1].type == "tool":  # Some stop once a tool has run.
            nudged = [*request.messages, HumanMessage("Now reply to me.")]
            return await self._send(request.override(messages=nudged))
        if (reply := with_written_calls(said, tools)) is not said:
            # The call has streamed as text, which clients must now take back.
            request.runtime.stream_writer({"progress": {"step": "revising"}})
        # A model that writes out a call may go on repeating it. The first is whole all the same.
        if reply is said or why_incomplete(said) != "length":
            reply = finished(reply, request.model, self.language)
        reply.response_metadata |= transcript.record_of(said, digest)
        response.result[:1] = _with_broken_calls_answered(reply)
        return response

    def _as_sent(
        self, request: ModelRequest[Any], tools: list[str]
    ) -> tuple[ModelRequest[Any], str]:
        """The request as its provider wants it, and the digest of its messages."""
        model, system = request.model, [request.system_message] if request.system_message else []
        messages, digest = transcript.in_provider_shape(
            [*system, *request.messages],
            setup=[model.get_name(), tools],
            with_phases=bool(getattr(model, "use_responses_api", False)),
        )
        room = (model.profile or {}).get("max_input_tokens")
        if room and self.count_tokens(messages) > room:
            # Some servers would drop the start, and say nothing.
            raise explained(self.model_name, ContextOverflowError())
        messages, options = transcript.with_cache_marks(model, messages, self.user)
        first: Any = messages.pop(0) if messages and messages[0].type == "system" else None
        options |= request.model_settings
        request = request.override(system_message=first, messages=messages, model_settings=options)
        if not (request.response_format or options.get("strict")):  # Those need stricter schemas.
            request = request.override(tools=[declaration(tool) for tool in request.tools])
        return request, digest


def _with_broken_calls_answered(reply: AIMessage) -> list[BaseMessage]:
    """Answer calls whose arguments are not JSON. The agent would otherwise end with no reply."""
    broken = [
        {"type": "tool_call", "id": call["id"], "name": call["name"] or "unknown", "args": {}}
        for call in reply.invalid_tool_calls
        if call["id"]
    ]
    if not broken:
        return [reply]
    calls = {"tool_calls": [*reply.tool_calls, *broken], "invalid_tool_calls": []}
    results = [ToolMessage(NOT_AN_OBJECT, tool_call_id=c["id"], status="error") for c in broken]
    return [reply.model_copy(update=calls), *results]
