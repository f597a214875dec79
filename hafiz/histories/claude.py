"""Claude's export. Anthropic does not document it, so what is not known here is counted."""

import re
from collections import Counter
from typing import Any

from pydantic import Field

from hafiz.histories.conversations import STEPS, Conversation, Message, Moment
from hafiz.histories.history import Exported, Json, LeftOut, sendable
from hafiz_memory.records import new_id

_STEPS = ("thinking", "redacted_thinking", "tool_use", "tool_result", "token_budget")
_PLACEHOLDER = re.compile(r"```\nThis block is not supported on your current device yet\.\n```")


class _Block(Exported):
    type: str = "text"
    text: str = ""
    name: str = ""
    input: Any = None


class _Message(Exported):
    uuid: str = ""
    parent_message_uuid: str | None = None
    sender: str
    created_at: Moment | None = None
    text: str = ""
    """All of `content` in one, reasoning included. Older exports have only this."""
    content: list[_Block] = Field(default_factory=list)
    attachments: list[Json] = Field(default_factory=list)
    files: list[Json] = Field(default_factory=list)


class _Conversation(Exported):
    uuid: str = Field(max_length=150)
    created_at: Moment | None = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message] = Field(default_factory=list)


def conversation(record: Json) -> Conversation:
    """In an export that names no parents, each message follows the one before."""
    given, messages = _Conversation.model_validate(record), list[Message]()
    for number, each in enumerate(given.chat_messages):
        parent = each.parent_message_uuid or (messages[-1].id if messages else None)
        messages.append(_message(each.uuid or str(number), parent, each))
    last = given.current_leaf_message_uuid
    return Conversation(f"claude-{given.uuid}", given.created_at, messages, last)


def memories(record: Json, left_out: LeftOut) -> list[Json]:
    """Claude wrote these summaries, so each is a reply. They are not the user's word."""
    projects = record.get("project_memories")
    found = [record.get("conversations_memory"), record.get("memory_files")]
    found += projects.values() if isinstance(projects, dict) else [projects]
    texts = [sendable(each) for each in found if isinstance(each, str)]
    unknown = [each for each in found if each and not isinstance(each, str)]
    left_out["parts of Claude's memory in an unknown form"] += len(unknown)
    asked = {"text": "[What Claude remembered]", "thread": "claude-memory", "outside": True}
    return [asked | {"reply": text, "ref": new_id(text)} for text in texts if text]


def _message(name: str, parent: str | None, given: _Message) -> Message:
    is_users = given.sender.lower() in ("human", "user")
    message = Message(name, parent, "user" if is_users else "assistant", given.created_at)
    for block in given.content or [_Block(text=given.text)]:
        is_artifact = block.name == "artifacts" and isinstance(block.input, dict)
        if is_artifact and block.input.get("content"):
            message.pieces.append(str(block.input["content"]))
        elif block.type in _STEPS:
            message.left_out[STEPS] += 1
            message.outside |= block.type == "tool_result" and block.name != "artifacts"
        elif block.text or block.type == "text":
            text, steps = _PLACEHOLDER.subn("", block.text)
            message.pieces.append(text)
            message.left_out += Counter({STEPS: steps})
            message.outside |= steps > 0
        else:
            message.left_out[f"blocks of the type {block.type}"] += 1
    if not (message.text or message.left_out):
        message.pieces.append(given.text)
    names = [each.get("file_name") or "unnamed" for each in given.attachments]
    names += [n for each in given.files if (n := each.get("file_name") or "unnamed") not in names]
    for each in names:
        message.mention(f"file: {each}")
    return message
