"""A thread's messages as sent: in a shape that all providers take, and marked for their caches."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    merge_message_runs,
)

from store_config.settings import settings

# Keys in a reply's `response_metadata`.
PREFIX = "prefix"
"""The digest of the request that it answered."""
PHASE = "phase"
"""OpenAI's label for its text, commentary or final_answer, kept in case the text is rewritten."""
SKIPPED_UNANSWERED = "skipped_unanswered"
"""The provider answered only once the unanswered turns before this one were left out."""


def record_of(reply: AIMessage, digest: str) -> dict[str, str]:
    """What to keep in a new reply's `response_metadata`, for sending it back later."""
    phases = [phase for _, phase in _phased_texts(reply) if phase]
    return {PREFIX: digest} | ({PHASE: phases[-1]} if phases else {})


def in_provider_shape(
    messages: Sequence[AnyMessage], setup: object, *, with_phases: bool = False
) -> tuple[list[AnyMessage], str]:
    """One leading system message, then alternating turns; and the digest of it all.

    Claude rejects a reply's reasoning unless the request that produced it still precedes it. So
    reasoning is sent back only while the earlier messages and `setup` (the model and tools) are
    unchanged. That holds within a turn, but not later, when the user's message has lost its notes.
    """
    system: Sequence[BaseMessage] = [m for m in messages if m.type == "system"]
    if len(system) > 1:
        system = merge_message_runs(system, chunk_separator="\n\n")
    talk = _alternating(_without_rejected([m for m in messages if m.type != "system"]))
    sent: list[AnyMessage] = []
    digest = _digest(setup)
    for message in cast(list[AnyMessage], [*system, *talk]):
        if isinstance(message, AIMessage):
            is_bound = message.response_metadata.get(PREFIX) == digest
            if not is_bound or isinstance(message.content, str):
                message = _only_text(message, with_phases)
        sent.append(message)
        digest = _digest([digest, message.content, getattr(message, "tool_calls", None)])
    return sent, digest


def _only_text(reply: AIMessage, with_phases: bool) -> AIMessage:
    """OpenAI's models do worse if their earlier text comes back without its phase."""
    texts = _phased_texts(reply) if with_phases else []
    if not any(phase for _, phase in texts):
        return reply.model_copy(update={"content": str(reply.text)})
    blocks = [{"type": "text", "text": text, "phase": phase} for text, phase in texts]
    return reply.model_copy(update={"content": blocks})


def _phased_texts(reply: AIMessage) -> list[tuple[str, str | None]]:
    recorded = reply.response_metadata.get(PHASE)
    blocks = _text_blocks(reply) or [{"text": str(reply.text)}]
    return [
        (block["text"], block.get("phase") or block.get("extras", {}).get("phase") or recorded)
        for block in blocks
        if block.get("text")
    ]


def with_cache_marks(
    model: BaseChatModel, messages: list[AnyMessage], user: str
) -> tuple[list[AnyMessage], dict[str, Any]]:
    """The messages with marks where the provider should cache, and the call's own options.

    A cache is read only where an earlier request had a mark, and a request may have four. Two are
    in the system prompt. One is where the last call's unchanging text ended, and one where this
    call's does. The user's message is left unmarked, as it loses its notes in the next turn.
    """
    options: dict[str, Any] = {}
    if getattr(model, "prompt_cache_options", None):
        mark, roles = {"prompt_cache_breakpoint": {"mode": "explicit"}}, {"system", "human", "tool"}
        options["prompt_cache_key"] = _digest(user)  # routes a user's calls to the same cache
    elif "anthropic" in model._llm_type and settings().cache_marks:
        mark, roles = {"cache_control": {"type": "ephemeral"}}, {"system", "human", "tool", "ai"}
    else:
        return messages, options  # Other providers find the common prefix by themselves.
    sent = [_in_blocks(message) if message.type in roles else message for message in messages]
    markable = [n for n, m in enumerate(sent) if m.type in roles and _text_blocks(m)]
    ends = [
        max((n for n in markable if n <= end), default=None) for end in _stable_ends(messages)[-2:]
    ]
    blocks = [_text_blocks(sent[end])[-1] for end in ends if end is not None]
    if sent[0].type == "system":
        blocks += _text_blocks(sent[0])[:1] + _text_blocks(sent[0])[-1:]
    for block in blocks:
        block.update(mark)
    return sent, options


def _stable_ends(messages: Sequence[AnyMessage]) -> list[int]:
    """The last message of each earlier turn, and of each round of tool results in this one."""
    roles = [*(message.type for message in messages), "ai"]
    asked = [n for n, role in enumerate(roles) if role == "human"]
    this_turn = range(max(asked, default=0), len(messages))
    return [n - 1 for n in asked] + [n for n in this_turn if roles[n : n + 2] == ["tool", "ai"]]


def _in_blocks(message: AnyMessage) -> AnyMessage:
    """A copy whose content is new blocks, since only a block can carry a mark.

    The system prompt's first paragraph is a block of its own: it and the tools before it stay
    cached when a saved fact changes the rest.
    """
    content = message.content
    if isinstance(content, str):
        cut = content.find("\n\n") if message.type == "system" else 0
        parts = [content[:cut], content[cut:]] if cut > 0 else [content]
        content = [part for part in parts if part.strip()]
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else dict(b) for b in content]
    return message.model_copy(update={"content": blocks or message.content})


def _text_blocks(message: AnyMessage) -> list[dict[str, Any]]:
    return [b for b in message.content if isinstance(b, dict) and b.get("type") == "text"]


def _without_rejected(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Leave out refused turns. The provider would refuse every later turn that included them."""
    kept: list[AnyMessage] = []
    for message in messages:
        if message.response_metadata.get("incomplete") == "refusal":
            kept = kept[: _unanswered_from(kept)]
            continue
        if message.response_metadata.get(SKIPPED_UNANSWERED):
            kept = without_unanswered(kept)
        kept.append(message)
    return kept


def without_unanswered(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Without the turns that got no reply, and that come right before the user's last message."""
    last = max((n for n, message in enumerate(messages) if message.type == "human"), default=0)
    start = _unanswered_from(messages[:last])
    instructions = [message for message in messages[start:last] if message.type == "system"]
    return [*messages[:start], *instructions, *messages[last:]]


def _unanswered_from(messages: Sequence[AnyMessage]) -> int:
    """The position after the last finished reply, or after the summary that stands for one."""
    for n, message in reversed(list(enumerate(messages))):
        is_reply = isinstance(message, AIMessage) and not message.tool_calls
        if is_reply or "lc_source" in message.additional_kwargs:
            return n + 1
    return 0


def _alternating(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """A failed or cancelled turn leaves no reply, and a client may begin with a greeting."""
    turns: list[AnyMessage] = []
    for message in messages:
        last = turns[-1].type if turns else "ai"
        if isinstance(message, AIMessage):
            if not (message.text.strip() or message.tool_calls):
                continue
            if last == "ai":
                turns.append(HumanMessage("(No message.)"))
        elif message.type == "human" and last != "ai":
            turns.append(AIMessage("(No reply.)"))
        turns.append(message)
    return turns


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
