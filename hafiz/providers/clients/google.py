"""Gemini's own API."""

import re
from collections.abc import Sequence
from typing import Any

import langchain_google_genai
from google.genai.types import Content, Schema
from langchain_core.messages import AIMessage, BaseMessage

from hafiz.providers.notes import HidesNotes
from hafiz.providers.surrogates import MendsItsStream

_BEFORE_GEMINI_3 = re.compile(r"gemini-[12]\b")


class ChatGoogleGenerativeAI(
    HidesNotes, MendsItsStream, langchain_google_genai.ChatGoogleGenerativeAI
):
    def _prepare_request(self, messages: list[BaseMessage], **options: Any) -> dict[str, Any]:
        request = super()._prepare_request(messages, **options)
        if not _BEFORE_GEMINI_3.search(self.model):  # Vertex AI rejects ids for those.
            _restore_call_ids(request["contents"], messages)
        return request

    def _format_tools(self, *args: Any, **kwargs: Any) -> list[Any] | None:
        tools = super()._format_tools(*args, **kwargs)
        for tool in tools or ():
            for function in tool.function_declarations or ():
                _leave_unions_bare(function.parameters)
        return tools


def _restore_call_ids(contents: Sequence[Content], messages: Sequence[BaseMessage]) -> None:
    """Gemini matches each function response to its call by id, and langchain sends neither id.

    It sends the calls in order, and after each reply's calls their results, as the thread has them.
    """
    calls = [call["id"] for m in messages if isinstance(m, AIMessage) for call in m.tool_calls]
    results = [getattr(m, "tool_call_id", None) for m in messages if m.type == "tool"]
    parts = [part for content in contents for part in content.parts or ()]
    sent_calls = [part.function_call for part in parts if part.function_call]
    sent_results = [part.function_response for part in parts if part.function_response]
    if (len(sent_calls), len(sent_results)) != (len(calls), len(results)):
        return  # It left some out, so we cannot tell which is which. Wrong ids are worse than none.
    for call, id_ in zip(sent_calls, calls, strict=True):
        call.id = id_
    for result, id_ in zip(sent_results, results, strict=True):
        result.id = id_


def _leave_unions_bare(schema: Schema | None) -> None:
    """Gemini rejects `any_of` beside any other field. The description moves into each choice."""
    if schema is None:
        return
    if schema.any_of:
        for choice in schema.any_of:
            choice.description = choice.description or schema.description
            choice.nullable = choice.nullable or schema.nullable
        for field in schema.model_fields_set - {"any_of"}:
            setattr(schema, field, None)
    for child in (*(schema.any_of or ()), *(schema.properties or {}).values(), schema.items):
        _leave_unions_bare(child)
