"""Bringing a history: from another product's export, or our own, to the items of `import`."""

import json
from pathlib import Path
from typing import Any

from hafiz.client import Failure
from hafiz.histories import chatgpt, claude, mem0
from hafiz.histories.conversations import Conversation, read_or_note
from hafiz.histories.files import values_in
from hafiz.histories.history import History
from hafiz_memory.items import Item

_LISTS = ("memories", "items", "results", "conversations")


def read_history(path: Path, from_user: str | None = None) -> History:
    """Each record is known by its fields. `from_user` picks one user of a mem0 file."""
    history, conversations, from_mem0 = History(), list[Conversation](), list[Any]()
    for value in values_in(path, history.left_out):
        for record in _records(value, history):
            fields = record.keys() if isinstance(record, dict) else set()
            if "version" in fields and record.get("scope", "user") != "user":
                history.left_out["memories that only an admin can add"] += 1
            elif "text" in fields:
                history.items.append(_encodable(record))
                unknown = [] if "version" in fields else fields - Item.model_fields.keys()
                history.left_out.update(f"the field {name}" for name in sorted(unknown))
            elif "mapping" in fields:
                conversations += read_or_note(chatgpt.conversation, record, history)
            elif "chat_messages" in fields:
                conversations += read_or_note(claude.conversation, record, history)
            elif fields & {"conversations_memory", "project_memories"}:
                history.items += claude.memories(record, history.left_out)
            elif "memory" in fields or {"content", "state"} <= fields:
                from_mem0.append(record)
            else:  # The server says what is wrong with it.
                history.items.append(_encodable(record))
    if from_user and not from_mem0:
        raise Failure(f"--from-user is for mem0's memories, and {path} has none.")
    history.items += mem0.facts(from_mem0, from_user, history.left_out)
    history.items += chatgpt.custom_instructions(conversations, history.left_out)
    for conversation in sorted(conversations, key=lambda each: each.began):
        turns = conversation.turns(history.left_out)
        history.items += turns
        history.conversations += bool(turns)
    if not history.items:
        causes = "".join(f" Left out: {n:,} {what}." for what, n in (+history.left_out).items())
        raise Failure(f"{path} holds nothing to import.{causes}")
    return history


def _records(value: Any, history: History) -> list[Any]:
    """A value is a record, a list of them, or an object that holds such a list."""
    if isinstance(value := _lower_case(value), dict) and "text" not in value:
        for name in ("ratings", "relations"):
            if isinstance(value.get(name), list):
                history.left_out[name] += len(value[name])
        if value.get("next"):
            history.notes.append("This is one page of mem0's results. Import the next ones too.")
        value = next((value[name] for name in _LISTS if isinstance(value.get(name), list)), value)
    return list(map(_lower_case, value if isinstance(value, list) else [value]))


def _encodable(record: Any) -> Any:
    """Without halves of emoji, which JSON can spell and a request cannot hold."""
    return json.loads(json.dumps(record, ensure_ascii=False).encode(errors="ignore"))


def _lower_case(value: Any) -> Any:
    return {k.strip().lower(): v for k, v in value.items()} if isinstance(value, dict) else value
