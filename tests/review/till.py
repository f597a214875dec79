"""An assistant whose refunds are lines in a file. The order `crash` kills the server once paid."""

import asyncio
import os
import signal
from pathlib import Path

from langchain.agents import create_agent
from langchain.tools import tool

from agent.context import Context
from agent.graph import middleware
from agent.review.staff import StaffApproval
from agent.state import State


def pay(order):
    with Path("paid.txt").open("a") as file:
        print(order, file=file)
    if order == "crash" and Path("paid.txt").read_text().count(order) == 1:
        os.kill(os.getpid(), signal.SIGKILL)


@tool
async def refund(order: str, amount: int) -> str:
    """Refund an order."""
    await asyncio.to_thread(pay, order)
    return "Refunded."


graph = create_agent(
    "openai:mock",
    [refund],
    middleware=[*middleware, StaffApproval({"refund": "support"})],
    state_schema=State,
    context_schema=Context,
)
