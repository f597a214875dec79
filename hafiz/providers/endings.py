"""How a model call ends. A failure is tried again, and a reply that is not whole is told apart.

Providers send a refused, filtered or cut-off reply as a success, or their clients raise it.
"""

import asyncio
import json
import re
import uuid
from collections.abc import Awaitable, Callable, Container
from typing import Literal, TypeVar, cast

import structlog
from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolCall
from langgraph.errors import GraphBubbleUp

from hafiz.providers import silence
from hafiz.providers.failures import ModelFailure, explained, is_filtered, pause_before_retry
from hafiz.providers.surrogates import mended
from store_config.settings import settings
from store_config.text import Language

T = TypeVar("T")
Incomplete = Literal["refusal", "length", "cut_off"]

_REASONS: dict[str, Incomplete] = {
    "refusal": "refusal",
    "content_filter": "refusal",
    "length": "length",
    "context_exceeded": "length",
    "error": "cut_off",
}
# Errors that stand for a reply, by class name, as the openai package is slow to import.
_RAISED = {
    "ModelRefusalError": "refusal",
    "OpenAIRefusalError": "refusal",
    "ContentFilterFinishReasonError": "refusal",
    "LengthFinishReasonError": "length",
}
# A reply that is a JSON object, or that has one in a tag. One in a code block is only shown.
_WRITTEN_CALL = re.compile(r'(?:\A|<(?:tools?|tool_call)>)\s*(?=\{\s*"name")')

NOTICES: dict[Incomplete, dict[Language, str]] = {
    "refusal": {
        "en": "(The model refused this, or its provider's content filter stopped the reply.)",
        "ar": "(رفض النموذج هذا الطلب، أو أوقف مرشّح المحتوى لدى المزوّد الرد.)",
        "fa": "(مدل این درخواست را نپذیرفت، یا فیلتر محتوای ارائه‌دهنده پاسخ را متوقف کرد.)",
    },
    "length": {
        "en": "(This reply is incomplete: it was cut off at the model's length limit.)",
        "ar": "(هذا الرد غير مكتمل: انقطع عند الحد الأقصى لطول رد النموذج.)",
        "fa": "(این پاسخ ناقص است: به سقف طول پاسخ مدل رسید و قطع شد.)",
    },
    "cut_off": {
        "en": "(This reply is incomplete: it was cut off before its end. Ask again.)",
        "ar": "(هذا الرد غير مكتمل: انقطع قبل نهايته. أعد السؤال.)",
        "fa": "(این پاسخ ناقص است: پیش از پایان قطع شد. دوباره بپرسید.)",
    },
}


async def attempted(model: str, call: Callable[[], Awaitable[T]]) -> T | AIMessage:
    """The call's result, or the reply that its client raised. A failure raises `ModelFailure`."""
    attempt = 0
    while True:
        try:
            async with silence.at_most(settings().model_timeout):
                return mended(await call())
        except (GraphBubbleUp, ModelFailure):
            raise
        except Exception as error:
            if reply := _raised_reply(error):
                return reply
            pause = pause_before_retry(error, attempt)
            if pause is None or attempt == settings().model_retries:
                # Unchained: a provider's error can quote the key, and the server logs the chain.
                raise explained(model, error) from None
            structlog.get_logger(__name__).warning("model_retried", error=type(error).__name__)
        await asyncio.sleep(pause)
        attempt += 1


def _raised_reply(error: Exception) -> AIMessage | None:
    if isinstance(error, IncompleteStreamError):
        begun = cast(AIMessage, error.raw_message or AIMessage(""))
        begun.response_metadata["finish_reason"] = "error"
        return mended(begun)
    reason = "content_filter" if is_filtered(error) else _RAISED.get(type(error).__name__)
    return AIMessage("", response_metadata={"finish_reason": reason}) if reason else None


def finished(reply: AIMessage, model: BaseChatModel, language: Language) -> AIMessage:
    """The reply, if it is whole. Otherwise what there is of it, and a notice.

    Its tool calls go, as they may be half written.
    """
    cut_off = "ollama" in model._llm_type and not reply.response_metadata.get("done")
    if not (why := why_incomplete(reply) or ("cut_off" if cut_off else None)):
        return reply
    refusals = [b.get("refusal", "") for b in reply.content_blocks if b["type"] == "refusal"]
    return AIMessage(
        "\n\n".join(filter(None, [reply.text.strip(), *refusals, NOTICES[why][language]])),
        id=reply.id,
        name=reply.name,
        usage_metadata=reply.usage_metadata,
        response_metadata=reply.response_metadata | {"incomplete": why},
    )


def why_incomplete(reply: AIMessage) -> Incomplete | None:
    """langchain normalises most providers' reasons. Ollama's and a blocked Gemini prompt remain."""
    said = reply.response_metadata
    is_blocked = (said.get("prompt_feedback") or {}).get("block_reason")
    if is_blocked or any(block["type"] == "refusal" for block in reply.content_blocks):
        return "refusal"
    fields = ("normalized_finish_reason", "finish_reason", "done_reason")
    if why := _REASONS.get(next(filter(None, map(said.get, fields)), "")):
        return why
    return None if reply.text.strip() or reply.tool_calls or reply.invalid_tool_calls else "cut_off"


def with_written_calls(reply: AIMessage, tools: Container[str]) -> AIMessage:
    """The reply as the tool calls that it spells out, if it made none and names tools on offer.

    Small models often write a call into their text, where their server does not recognise it.
    """
    calls = []
    for start in () if reply.tool_calls else _WRITTEN_CALL.finditer(reply.text):
        try:
            written, _ = json.JSONDecoder().raw_decode(reply.text, start.end())
        except ValueError:
            continue
        name, arguments = written["name"], mended(written.get("arguments"))
        if isinstance(name, str) and name in tools and isinstance(arguments, dict):
            calls.append(ToolCall(name=name, args=arguments, id=uuid.uuid4().hex, type="tool_call"))
    return reply.model_copy(update={"content": "", "tool_calls": calls}) if calls else reply
