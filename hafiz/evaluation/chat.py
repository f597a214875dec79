"""Evaluate the assistant: hold each conversation as a throwaway user, and measure every turn."""

import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean, median
from typing import Any

from langchain_core.messages import convert_to_messages

from hafiz.client import Connection, run_failure
from hafiz.evaluation.conversations import Conversation, Turn
from hafiz.evaluation.corpus import find, ingest
from hafiz.evaluation.experiment import Bench, Json
from hafiz.evaluation.memory import throwaway_user
from hafiz.evaluation.tables import Table, against_saved

_COSTS = {  # JSON key: (label, format)
    "llm_calls": ("Model calls a turn, mean", ".2f"),
    "llm_calls_document_turn": ("Model calls a document turn, median", ".1f"),
    "tokens": ("Tokens a turn, mean", ",.0f"),
    "first_token_seconds": ("Seconds to the first token, median", ".2f"),
}


async def evaluate_conversations(
    server: Connection,
    bench: Bench,
    corpus: Sequence[Path],
    conversations: Sequence[Conversation],
    model: str | None,
) -> Json:
    """Hold each conversation, and return the results. `corpus` has the documents, if any."""
    collection = f"eval-{uuid.uuid4().hex[:12]}"
    documents: Json = {"collection": collection} if find(corpus) else {"collections": []}

    async def hold(inputs: Json) -> Json:
        conversation = Conversation.model_validate(inputs)
        async with throwaway_user(server.url, bench) as user:
            if past := conversation.history.to_import(datetime.now(UTC)):
                await user.run("memory", {"action": "import", "items": past})
            context = user.context(model=model, **documents)
            turns = [await _take_turn(user, turn, context) for turn in conversation.turns]
        faults = [fault for turn in turns for fault in turn["faults"]]
        bench.say(f"{conversation.id}: {'wrong, ' + ', '.join(faults) if faults else 'right'}")
        return {"right": not faults, "turns": turns, "error": None}

    try:
        if "collection" in documents:
            await ingest(server, corpus, collection=collection)
        outcomes = await bench.run(
            "conversations",
            [(each.model_dump(mode="json"), {}) for each in conversations],
            hold,
            lambda reference, outcome: {"right": (float(outcome["right"]), 1.0)},
            on_failure={"right": False, "turns": []},
            metadata={"model": model},
        )
    finally:
        if "collection" in documents:
            await bench.clean_up(
                server.run("ingest", {"keep": []}, collection=collection),
                f"The collection {collection} may be left on the server.",
            )
    rows = [{"id": c.id, "kind": c.kind} | o for c, o in zip(conversations, outcomes, strict=True)]
    return summarise(rows)


async def _take_turn(user: Connection, turn: Turn, context: Json) -> Json:
    """Send one message and measure the turn. The `events` stream shows hidden model calls too."""
    thread, started = await user.thread(turn.thread), time.perf_counter()
    calls, tokens, first_token, tools = 0, 0, None, []
    message: Json = {"messages": [{"role": "user", "content": turn.say}]}
    async for part in user.sdk.runs.stream(
        thread,
        "assistant",
        input=message,
        context=context,
        metadata=user.metadata,
        stream_mode=["messages-tuple", "events"],
        on_disconnect="cancel",
    ):
        data: Any = part.data
        if part.event == "error":
            raise run_failure(data)
        if part.event == "messages" and data[0]["type"] != "tool" and data[0]["content"]:
            first_token = first_token or time.perf_counter() - started
        elif part.event == "events" and data["event"] == "on_tool_start":
            tools.append(data["name"])
        elif part.event == "events" and data["event"] == "on_chat_model_end":
            calls += 1
            tokens += (data["data"]["output"].get("usage_metadata") or {}).get("total_tokens", 0)
    state: Any = await user.sdk.threads.get_state(thread)
    if state["interrupts"]:
        raise run_failure("The run stopped for a review that this server requires.")
    reply = "".join(last.text for last in convert_to_messages(state["values"]["messages"][-1:]))
    return {
        "say": turn.say,
        "reply": reply,
        "faults": turn.faults(reply),
        "tools": tools,
        "llm_calls": calls,
        "tokens": tokens,
        "first_token_seconds": first_token or time.perf_counter() - started,
    }


def summarise(rows: Sequence[Json]) -> Json:
    """A failed run counts as wrong, and adds nothing to the costs."""

    def tally(some: Sequence[Json]) -> Json:
        right, failed = sum(r["right"] for r in some), sum(bool(r["error"]) for r in some)
        return {"conversations": len(some), "right": right, "failed": failed}

    def over(turns: Sequence[Json], field: str, average: Any) -> float | None:
        return average([turn[field] for turn in turns]) if turns else None

    turns = [turn for row in rows for turn in row["turns"]]
    with_documents = [turn for turn in turns if any("document" in tool for tool in turn["tools"])]
    return tally(rows) | {
        "accuracy": fmean(row["right"] for row in rows),
        "by_kind": {
            kind: tally([row for row in rows if row["kind"] == kind])
            for kind in dict.fromkeys(row["kind"] for row in rows)
        },
        "llm_calls": over(turns, "llm_calls", fmean),
        "llm_calls_document_turn": over(with_documents, "llm_calls", median),
        "tokens": over(turns, "tokens", fmean),
        "first_token_seconds": over(turns, "first_token_seconds", median),
        "results": rows,
    }


def conversation_tables(result: Json) -> list[Table]:
    counts = ("conversations", "right", "failed")
    kinds = [*result["by_kind"].items(), ("All", result)]
    costs = [
        [label, "-" if result[key] is None else format(result[key], spec)]
        for key, (label, spec) in _COSTS.items()
    ]
    return [
        Table(
            "Right answers",
            ["Kind", "Conversations", "Right", "Failed runs"],
            [[kind, *(str(tally[count]) for count in counts)] for kind, tally in kinds],
            "A conversation is right when every reply fits its patterns.",
        ),
        Table("Cost", ["", "Value"], costs, "Calls and tokens include those that are not shown."),
        *against_saved("This run", result),
    ]
