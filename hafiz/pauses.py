"""Runs that wait for a person, whatever stopped them, in one shape for every client.

An item has an `id`, a `kind` and `actions`. Each action has a `name`, `args`, a `description` and
the decisions that are `allowed`: approve, edit, reject or respond. The kinds are

- answer: a draft under review, with its `question`, `draft`, `score` and `sources`;
- tool: calls that `StaffApproval` or `HumanInTheLoopMiddleware` holds;
- question: any other `interrupt(value)`.

One with a `ticket` is in the queue for staff. It is `locked` where the asker sees it.
"""

import json
from collections.abc import Mapping
from itertools import count
from typing import Any

from hafiz.client import Connection, Failure
from store_config.identity import OWNER

Item = dict[str, Any]
Decision = dict[str, Any]

DECISIONS = ("approve", "edit", "reject", "respond")
_PAGE = 100


def in_state(thread: str, state: Mapping[str, Any]) -> list[Item]:
    """What one thread waits for."""
    waiting = (task for task in state["tasks"] if task["result"] is None)
    pauses = [pause for task in waiting for pause in task["interrupts"]]
    return [_item(pause) | {"thread": thread} for pause in pauses]


async def own(server: Connection) -> list[Item]:
    """What waits in the user's own threads."""
    items = []
    for offset in count(0, _PAGE):
        threads = await server.sdk.threads.search(status="interrupted", limit=_PAGE, offset=offset)
        for thread in threads:
            labels, thread_id = thread["metadata"] or {}, thread["thread_id"]
            state: Any = await server.sdk.threads.get_state(thread_id)
            # Without authentication, the search finds everyone's threads.
            owner = state["values"].get(OWNER, labels.get(OWNER))
            if not server.anonymous or owner == server.user:
                items += [
                    item | {"graph": labels["graph_id"]} for item in in_state(thread_id, state)
                ]
        if len(threads) < _PAGE:
            break
    return items


async def required(server: Connection) -> list[Item]:
    """What waits for this user as an admin or member of staff, with its `user` and `since`."""
    if "review" not in await server.graphs():
        return []
    waiting = (await server.run("review", {}))["reviews"]
    return [_item({"id": each["ticket"], "value": each}) | {"locked": False} for each in waiting]


async def decided(server: Connection) -> list[Item]:
    """The latest decisions that needed one of this user's roles, newest first, with outcomes."""
    if "review" not in await server.graphs():
        return []
    return list((await server.run("review", {"history": True}))["decided"])


def decision(action: Item, choice: str, text: str = "") -> Decision:
    """A person's choice about one action. `text` is their edit, reason or response."""
    if choice not in action["allowed"]:
        raise Failure(f"The choices here are {', '.join(action['allowed'])}, not {choice}.")
    if choice in ("edit", "respond") and not text.strip():
        raise Failure(f"To {choice}, give the text.")
    if choice != "edit":
        return {"type": choice} | ({"message": text} if text else {})
    args = {action["editable"]: text} if "editable" in action else _json(text)
    if not isinstance(args, dict):
        raise Failure('The arguments must be a JSON object, such as {"days": 3}.')
    return {"type": "edit", "edited_action": {"name": action["name"], "args": args}}


def response(item: Item, decisions: list[Decision]) -> Any:
    """What the item's interrupt is resumed with, given a decision for each of its actions."""
    if item.get("locked"):
        raise Failure("Another admin or member of staff must answer this one.")
    if "action_requests" in item:
        return {"decisions": decisions}
    [only] = decisions
    if item["kind"] == "tool":
        return only
    if only["type"] != "respond":
        return only["type"] == "approve"
    return _json(only["message"]) if "schema" in item["actions"][0] else only["message"]


def resume(server: Connection, item: Item, decisions: list[Decision]) -> dict[str, Any]:
    """The arguments of the run that goes on from a pause in the user's own thread."""
    command = {"resume": {item["id"]: response(item, decisions)}}
    return {"command": command, "context": server.context(**item.get("context", {}))}


def _item(pause: Mapping[str, Any]) -> Item:
    value, schema = pause["value"], pause.get("response_schema") or {}
    match value:
        case {"action_requests": requests, "review_configs": configs}:
            allowed = {each["action_name"]: each["allowed_decisions"] for each in configs}
            actions = [each | {"allowed": allowed[each["name"]]} for each in requests]
            is_answer = "draft" in value
            return {
                **value,
                "id": value.get("ticket", pause["id"]),
                "kind": "answer" if is_answer else "tool",
                "actions": [
                    each | {"editable": "draft"} if is_answer else each for each in actions
                ],
                "locked": "ticket" in value,
            }
        case {"type": "tool_approval"}:
            return {"id": pause["id"], "kind": "tool", "actions": [_call(value, schema)]}
    return {"id": pause["id"], "kind": "question", "actions": [_question(value, schema)]}


def _call(value: Mapping[str, Any], schema: Mapping[str, Any]) -> Item:
    """A single call lists its decisions only in the schema: a union of them, or just the one."""
    union = schema.get("discriminator", {}).get("mapping")
    only = schema.get("properties", {}).get("type", {}).get("const")
    allowed = list(union) if union else [only] if only else list(DECISIONS)
    return {key: value[key] for key in ("name", "args", "description")} | {"allowed": allowed}


def _question(value: Any, schema: Mapping[str, Any]) -> Item:
    """Approving resumes with true, rejecting with false, and responding with the text."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    if not schema:
        allowed = ["approve", "reject", "respond"]
    else:
        allowed = ["approve", "reject"] if schema.get("type") == "boolean" else ["respond"]
    question = {"name": "", "args": {}, "description": text, "allowed": allowed}
    return question | ({"schema": schema} if schema.get("type") != "string" and schema else {})


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise Failure(f"This must be JSON. {error.msg}, at character {error.pos + 1}.") from None
