"""A graph that also holds up the request which waits for it, as a busy server would.

The request's first look at the run takes LAG_FIRST seconds, and each later one LAG_LATER.
"""

import asyncio
import os

from langgraph.graph import START, StateGraph
from langgraph_runtime_inmem.ops import Runs
from typing_extensions import TypedDict

stock_check, stock_get, seen = Runs.Stream.check_run_stream_auth, Runs.get, set()


async def check(*args, **options):
    await asyncio.sleep(float(os.environ["LAG_FIRST"]))
    return await stock_check(*args, **options)


async def get(conn, run_id, **options):
    if "ctx" in options:  # Only the waiting request passes it.
        await asyncio.sleep(float(os.environ["LAG_LATER"]) * (run_id in seen))
        seen.add(run_id)
    return await stock_get(conn, run_id, **options)


Runs.Stream.check_run_stream_auth, Runs.get = staticmethod(check), staticmethod(get)


class State(TypedDict):
    status: str


async def answer(state):
    await asyncio.sleep(1)
    return {"status": "answered"}


graph = StateGraph(State).add_node(answer).add_edge(START, "answer").compile()
