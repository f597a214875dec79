"""What became of the calls to a project's own tools. No edit of a conversation hides one.

A call is read from the thread's messages. When an edit removes those, the new question carries
it along. One that staff approved also has a receipt in the store, which outlasts both.
"""

import json
import re
from contextlib import suppress
from typing import Any

from hafiz.requests import Caller
from hafiz.turns import Message, extras, text_of
from store_config.namespaces import receipts_namespace

Call = dict[str, Any]

CARRIED = "earlier_calls"

_MOST = 1_000
# The template's tools are not listed: a turn's sources and its notes on memory show what they did.
_BUILT_IN = re.compile(r"(search|read|list)_(documents?|memory)|remember|set_(rule|profile)|forget")
# Only the first line of an edited call's result has the arguments with which it ran.
_EDITED = re.compile(r"(?:Note: a human reviewer|Staff changed).*? (\{.*\})\.$", re.M)


def of_turn(turn: list[Message]) -> list[Call]:
    return [*extras(turn[0]).get(CARRIED, []), *_by_place(turn).values()]


def settled(turn: list[Message]) -> int:
    """How many of a turn's messages must stay when its reply is written again.

    They end with the last call that was made or turned down, so that it is not asked for twice.
    """
    places = [n for n, call in _by_place(turn).items() if call["outcome"] != "error"]
    end = max(places, default=0) + 1
    while places and end < len(turn) and turn[end]["type"] == "tool":
        end += 1
    return end


def to_carry(turns: list[list[Message]], kept: list[Message]) -> list[Call]:
    """What was carried out in turns that are being removed, all but the messages `kept`."""
    staying = list(_by_place(kept).values())
    made = (call for turn in turns for call in of_turn(turn) if call not in staying)
    return [call | {"earlier": True} for call in made if call["outcome"] not in ("error", "reject")]


async def add_receipts(caller: Caller, thread: str, turns: list[dict[str, Any]]) -> list[Call]:
    """Correct the turns' `calls` by the receipts. Returns those whose turn is gone."""
    found = await caller.sdk.store.search_items(
        receipts_namespace(caller.user), filter={"thread": thread}, limit=_MOST
    )
    shown = {call["id"]: call for turn in turns for call in turn["calls"]}
    of_question = {turn["id"]: turn["calls"] for turn in turns}
    others: list[Call] = []
    for receipt in sorted((item["value"] for item in found["items"]), key=lambda each: each["at"]):
        outcomes = {"done": receipt["decision"], "failed": "error"}
        call = {key: receipt[key] for key in ("name", "args")}
        call |= {"id": receipt["call"], "outcome": outcomes.get(receipt["state"], "unknown")}
        if call["id"] in shown:
            shown[call["id"]].update(call)
        else:
            of_question.get(receipt["question"], others).append(call)
    return others


def _by_place(turn: list[Message]) -> dict[int, Call]:
    """The calls to a project's tools, and any that were turned down, by their result's index."""
    asked: dict[str, Call] = {}
    calls = {}
    for place, message in enumerate(turn):
        for each in message.get("tool_calls", []):  # Some providers use a call's id again.
            asked[each["id"]] = {"id": f"{message['id']}/{each['id']}"} | {
                key: each[key] for key in ("name", "args")
            }
        if call := asked.get(message.get("tool_call_id", "")):
            call = call | _outcome(message)
            if call["outcome"] == "reject" or not _BUILT_IN.fullmatch(call["name"]):
                calls[place] = call
    return calls


def _outcome(result: Message) -> Call:
    decided = extras(result).get("lc_data", {})
    ending = {"outcome": decided.get("decision") or "success", "reason": decided.get("reason", "")}
    if edited := _EDITED.match(text_of(result)):
        with suppress(ValueError):
            ending |= {"outcome": "edit", "args": json.loads(edited[1])}
    if result.get("status") == "error" and ending["outcome"] != "reject":
        ending["outcome"] = "error"
    return ending
