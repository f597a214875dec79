"""A thread's messages, as the turns that the page draws."""

import hashlib
import json
from functools import lru_cache
from typing import Any

from hafiz.turns import Message, extras, is_question, text_of, without_sources
from hafiz.web import calls
from hafiz.web.markdown import tree

View = dict[str, Any]

_TITLE_CHARS = 80
_tree = lru_cache(maxsize=4096)(tree)  # The page reads the whole thread again after every turn.


def version(messages: list[Message]) -> str:
    """Changes with each turn and each edit. An edited question keeps its id."""
    last = [[each["id"], text_of(each)] for each in messages[-1:]]
    return hashlib.sha256(json.dumps(last).encode()).hexdigest()[:16] if last else ""


def split(messages: list[Message]) -> list[list[Message]]:
    """Each question with all that followed it."""
    starts = [n for n, message in enumerate(messages) if is_question(message)]
    return [messages[a:b] for a, b in zip(starts, [*starts[1:], len(messages)], strict=False)]


def reply_of(turn: list[Message]) -> Message | None:
    """None while the turn runs or waits, and if it failed or was stopped."""
    last = turn[-1]
    return last if last["type"] == "ai" and not last.get("tool_calls") else None


def turn_views(messages: list[Message]) -> list[View]:
    turns = split(messages)
    return [turn_view(turn, is_over=turn is not turns[-1]) for turn in turns]


def turn_view(turn: list[Message], *, is_over: bool = False) -> View:
    question, reply = turn[0], reply_of(turn)
    blocks = question["content"] if isinstance(question["content"], list) else []
    blocks = [each for each in blocks if isinstance(each, dict) and each["type"] != "text"]
    files = [each["name"] for each in extras(question).get("attachments", [])]
    return {
        "id": question["id"],
        "text": text_of(question),
        "files": extras(question).get("files") or files or [each["type"] for each in blocks],
        "private": bool(extras(question).get("private")),
        "reply": reply and _reply_view(reply),
        "calls": calls.of_turn([*turn, *_withdrawn(turn)] if is_over else turn),
        **_memory_changes(turn),
    }


def _reply_view(reply: Message) -> View:
    citations = extras(reply).get("citations", [])
    return {
        "id": reply["id"],
        "text": text_of(reply),
        "body": _tree(without_sources(reply)),
        "citations": [each | {"body": _tree(each["text"])} for each in citations],
    }


def _withdrawn(turn: list[Message]) -> list[Message]:
    """A failed result for each call that the next question left without one."""
    answered = {each.get("tool_call_id") for each in turn}
    asked = (call["id"] for each in turn for call in each.get("tool_calls", []))
    return [
        {"tool_call_id": c, "status": "error", "content": ""} for c in asked if c not in answered
    ]


def _memory_changes(turn: list[Message]) -> View:
    """Read from the tools' results, as a stream's events are gone when a thread is reopened."""
    worked = {m["tool_call_id"]: text_of(m) for m in turn if m.get("status") == "success"}
    made = [call for m in turn for call in m.get("tool_calls", []) if call["id"] in worked]
    return {
        "saved": [
            call["args"].get("text") or f"{call['args']['field']}: {call['args']['value']}"
            for call in made
            if call["name"] in ("remember", "set_rule", "set_profile")
            and worked[call["id"]].startswith("Saved")
        ],
        "forgot": any(call["name"] == "forget" for call in made),
    }


def title(text: str) -> str:
    return " ".join(text.split())[:_TITLE_CHARS]


def sent_with(run: Any) -> list[Message]:
    """The messages, if this page sent them, in a run's input. Aegra has no `kwargs` around it."""
    input = run.get("kwargs", run).get("input")
    messages = input.get("messages") if isinstance(input, dict) else None
    listed = messages if isinstance(messages, list) else []
    return [each for each in listed if isinstance(each, dict) and {"type", "id"} <= each.keys()]
