"""A conversation on a DeltaChannel, like the assistant's. As a script, one writer in a race."""

import asyncio
import json
import random
import sys
from typing import Annotated, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from store_config.bucket import BucketSaver, ConflictError
from tests.scale.bucket.seaweed import open_store

THREAD = {"configurable": {"thread_id": "thread"}}


def extend(lines, batches):
    return [*lines, *(line for batch in batches for line in batch)]


class State(TypedDict):
    lines: Annotated[list, DeltaChannel(extend, snapshot_frequency=7)]


async def reply(state):
    said = state["lines"][-1]
    return {"lines": [interrupt("?") if said == "ask" else f"re {said}"]}


def echo(saver):
    return StateGraph(State).add_node(reply).add_edge(START, "reply").compile(saver)


async def say(saver, *texts, config=THREAD, durability="sync"):
    for text in texts:
        await echo(saver).ainvoke({"lines": [text]}, config, durability=durability)


async def transcript(store, config=THREAD):
    """What a process that has nothing in memory reads."""
    return (await echo(BucketSaver(store)).aget_state(config)).values.get("lines", [])


def turns(*texts):
    return [line for text in texts for line in (text, f"re {text}")]


async def race(endpoint, prefix, name, durability, wanted):
    saver, kept, refused = BucketSaver(open_store(endpoint, prefix)), [], []
    while len(kept) < int(wanted):
        text = f"{name}-{len(kept) + len(refused)}"
        try:
            await say(saver, text, durability=durability)
            kept.append(text)
        except ConflictError:
            refused.append(text)
            await asyncio.sleep(random.uniform(0, 0.1 * len(refused)))
    return {"kept": kept, "refused": refused}


if __name__ == "__main__":
    print("ready", flush=True)
    sys.stdin.read()
    print(json.dumps(asyncio.run(race(*sys.argv[1:]))))
