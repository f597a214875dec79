"""The assistant with tools that wait for a member of staff."""

from langchain.agents import create_agent
from langchain.tools import tool

from agent.context import Context
from agent.graph import middleware
from agent.review.staff import StaffApproval
from agent.state import State


@tool
def refund(order: str, amount: float, notify: bool) -> str:
    """Refund an order."""
    return f"Refunded {amount} of {order}, notify={notify}."


@tool
def credit(euros: int) -> str:
    """Add credit to the customer's account."""
    return f"Credited {euros}."


graph = create_agent(
    "openai:mock",
    [refund, credit],
    middleware=[*middleware, StaffApproval({"refund": "support", "credit": "support"})],
    state_schema=State,
    context_schema=Context,
)
