"""Asking a model to reply in JSON, and reading its answer forgivingly."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import structlog
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.constants import TAG_NOSTREAM
from pydantic import BaseModel, ValidationError

from hafiz.providers.connect import by_schema
from hafiz.providers.endings import Incomplete, attempted, why_incomplete
from hafiz.providers.surrogates import mended
from hafiz_memory.judge import Form
from store_config.text import DIGITS

INVALID_ANSWER = "invalid_answer"
"""The custom event that says a model did not fill its form."""

log = structlog.get_logger(__name__)


def form_tag(name: str) -> str:
    """Tells traces and the report what a call is for."""
    return f"form:{name}"


class JsonReply(Form):
    """Base for what `ask` returns. Its JSON Schema is strict; its defaults forgive weak models."""


F = TypeVar("F", bound=BaseModel)


async def ask(model: BaseChatModel, form: type[F], messages: Sequence[BaseMessage]) -> F | None:
    """Make one call, hidden from the `messages` stream. None means that it ignored the format.

    The prompt must describe the JSON too, for models that have no structured output.
    A call that fails raises `ModelFailure`.
    """
    return (await ask_with_ending(model, form, messages))[0]


async def ask_with_ending(
    model: BaseChatModel, form: type[F], messages: Sequence[BaseMessage]
) -> tuple[F | None, Incomplete | None]:
    """`ask`, and whether the reply was refused or cut short."""
    tags = [TAG_NOSTREAM, form_tag(form.__name__)]
    config: RunnableConfig = {"tags": tags, "run_name": form.__name__}
    caller: Runnable[Any, Any] = model
    if (model.profile or {}).get("structured_output"):
        schema = form.model_json_schema()
        caller = model.with_structured_output(schema, include_raw=True, **by_schema(model))
    name = getattr(model, "model_name", model.get_name())
    result = await attempted(name, lambda: caller.ainvoke(messages, config))
    raw: AIMessage = result if isinstance(result, AIMessage) else result["raw"]
    text = json.dumps(raw.tool_calls[0]["args"]) if raw.tool_calls else raw.text
    filled = parse(text, form)
    if filled is None and text:
        log.warning("invalid_model_output", form=form.__name__, characters=len(text))
        with suppress(RuntimeError):  # outside a run
            await adispatch_custom_event(INVALID_ANSWER, {"tags": tags})
    return filled, why_incomplete(raw)


def parse(text: str, form: type[F]) -> F | None:
    """The first object that fits, through prose, code fences, curly quotes and Persian digits."""
    text = text.rpartition("</think>")[2]
    for spelling in (text, re.sub("[“”„]", '"', text), re.sub("[“”„«»']", '"', text)):
        for value in _objects(_ascii_syntax(spelling)):
            if value.keys() & form.model_fields.keys():
                with suppress(ValidationError):
                    return form.model_validate(mended(value))
    return None


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False)
    for brace in re.finditer("{", text):
        with suppress(ValueError, RecursionError):
            yield decoder.raw_decode(text, brace.start())[0]


def _ascii_syntax(text: str) -> str:
    """Put JSON's own digits and commas in ASCII, and leave the prose in its strings alone."""

    def respell(match: re.Match[str]) -> str:
        piece = match[0]
        if piece.startswith('"'):
            return piece.translate(DIGITS) if re.fullmatch(r'"[\d.٫]+"', piece) else piece
        return re.sub(r",\s*(?=[]}])", "", piece.translate(DIGITS).replace("،", ","))

    return re.sub(r'"(?:\\.|[^"\\])*"|[^"]+', respell, text[max(text.find("{"), 0) :], flags=re.S)
