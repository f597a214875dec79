"""ChatGPT's export. OpenAI does not document it, so what is not known here is counted."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from hafiz.histories.conversations import STEPS, Conversation, Message, Moment
from hafiz.histories.history import Exported, Json, LeftOut, sendable
from hafiz_memory.records import new_id

_REASONING = ("thoughts", "reasoning_recap")
_MEDIA = {"image_asset_pointer": "image", "audio_asset_pointer": "recording"}
# ChatGPT's page draws citations and cards from these spans. An entity's name is part of the reply.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue201]*\ue201')
_MARKUP = re.compile(" ?\ue200[^\ue201]*\ue201|[\ue200-\ue206]| ?【[\\d:]+†[^】]*】")


class _Content(Exported):
    content_type: str = "text"
    parts: list[Any] = Field(default_factory=list)
    text: str = ""


class _Metadata(Exported):
    is_visually_hidden_from_conversation: bool = False
    attachments: list[Json] = Field(default_factory=list)
    user_context_message_data: Json = Field(default_factory=dict)


class _Message(Exported):
    role: str = Field(validation_alias=AliasPath("author", "role"))
    create_time: Moment | None = None
    content: _Content = _Content()
    recipient: str = "all"
    metadata: _Metadata = _Metadata()


class _Node(Exported):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(Exported):
    id: str = Field("", validation_alias=AliasChoices("conversation_id", "id"), max_length=150)
    create_time: Moment | None = None
    current_node: str | None = None
    mapping: dict[str, _Node]


def conversation(record: Json) -> Conversation:
    given = _Conversation.model_validate(record)
    messages = [_message(name, node) for name, node in given.mapping.items()]
    settings = [
        sendable(str(node.message.metadata.user_context_message_data.get(box) or ""))
        for node in given.mapping.values()
        if node.message
        for box in ("about_user_message", "about_model_message")
    ]
    name = given.id or new_id(record.get("title"), record.get("create_time"), [*given.mapping][:2])
    instructions = "\n\n".join(dict.fromkeys(filter(None, settings)))
    return Conversation(
        f"chatgpt-{name}", given.create_time, messages, given.current_node, instructions
    )


def custom_instructions(conversations: Sequence[Conversation], left_out: LeftOut) -> list[Json]:
    """Each conversation repeats them. The latest wording is one turn, dated by its first use."""
    having = sorted((c for c in conversations if c.instructions), key=lambda c: c.began)
    if not having:
        return []
    first_use = {each.instructions: each.began for each in reversed(having)}
    left_out["earlier wordings of the custom instructions"] += len(first_use) - 1
    latest = having[-1].instructions
    text = f"My custom instructions, for every conversation:\n\n{latest}"
    return [{"text": text, "at": first_use[latest].isoformat(), "thread": "chatgpt-instructions"}]


def _message(name: str, node: _Node) -> Message:
    message, given = Message(name, node.parent), node.message
    if not given or given.metadata.user_context_message_data:
        return message
    message.at, content = given.create_time or None, given.content
    is_hidden = given.role == "system" or given.metadata.is_visually_hidden_from_conversation
    if given.recipient == "canmore.create_textdoc" and (document := _canvas(content)):
        message.role, message.pieces = "assistant", [document]
    elif given.role == "tool" or given.recipient != "all" or content.content_type in _REASONING:
        message.left_out[STEPS] += 1
        message.outside = given.role == "tool"
    elif is_hidden:
        is_blank = content.content_type == "text" and not any(content.parts)
        message.left_out["hidden messages, such as system prompts"] += not is_blank
    elif content.content_type in ("text", "multimodal_text", "code"):
        message.role = "user" if given.role == "user" else "assistant"
        _add_parts(message, [*content.parts, content.text], given.metadata.attachments)
    else:
        message.left_out[f"messages of the type {content.content_type}"] += 1
    return message


def _add_parts(message: Message, parts: Sequence[Any], attachments: Sequence[Json]) -> None:
    """An image is both a part and an attachment. A recording comes with its transcript."""
    objects = [part for part in parts if isinstance(part, dict)]
    is_transcribed = any(part.get("text") for part in objects)
    for part in filter(None, parts):
        text = part.get("text") if isinstance(part, dict) else str(part)
        if text:
            is_reply = message.role == "assistant"
            message.pieces.append(_without_markup(str(text)) if is_reply else str(text))
        elif not is_transcribed:
            message.mention(_MEDIA.get(str(part.get("content_type")), "attachment"))
    pointers = " ".join(str(part.get("asset_pointer")) for part in objects)
    for each in attachments:
        if not (each.get("id") and str(each["id"]) in pointers):
            message.mention(f"file: {each.get('name') or 'unnamed'}")


def _without_markup(text: str) -> str:
    return _MARKUP.sub("", _ENTITY.sub(r"\1", text))


def _canvas(content: _Content) -> str:
    """A document that it wrote beside the chat, which is the argument of a tool call."""
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(content.text or content.parts[0])["content"])
    return ""
