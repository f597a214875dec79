"""The assistant as a shop's support desk: its tools, a profile, and refunds that staff approve."""

from typing import Literal

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from pydantic import BaseModel, Field

from agent import remembering
from agent.access import user_of
from agent.context import Context
from agent.graph import middleware
from agent.memory.graphs import memory_graph
from agent.memory.middleware import Memory
from agent.memory_graphs import ThisServer
from agent.middleware.history import History
from agent.models import OfflineModel
from agent.rag.history import as_documents_stand
from agent.rag.middleware import Documents
from agent.review.staff import StaffApproval
from agent.state import State
from store_config.embeddings import embeddings

ORDERS = {
    ("sara", "ORD-1042"): "a kettle for 40 euros, delivered",
    ("omar", "ORD-2077"): "a toaster for 55 euros, on its way",
}
PANS = {
    "a copper pan for 90 euros": {"gas", "electric"},
    "a steel pan for 45 euros": {"gas", "electric", "induction"},
}


class Customer(BaseModel):
    """The assistant fills this from what the customer says, and the shop's code reads it."""

    hob: Literal["gas", "electric", "induction"] | None = Field(
        None, description="What they cook on."
    )


memory = Memory(
    profile=Customer,
    caller=remembering.caller,
    limits=remembering.limits,
    sources=Documents(),
    embedder=embeddings,
    queue_reflection=remembering.queue_reflection,
)


def own_order(order: str, runtime: ToolRuntime[Context, State]) -> str:
    """The customer is the token's user, and never an argument, which the model would choose."""
    if not order.startswith("ORD-"):
        raise ValueError("An order's id is ORD- and then its number.")
    if not (found := ORDERS.get((user_of(runtime.state, runtime), order))):
        raise ValueError("This customer has no such order.")
    return found


@tool
async def track_order(order: str, runtime: ToolRuntime[Context, State]) -> str:
    """Look up one of the customer's orders."""
    return own_order(order, runtime)


@tool
async def refund(order: str, euros: int, runtime: ToolRuntime[Context, State]) -> str:
    """Pay an order back to the customer."""
    return f"Refunded {euros} euros for {order} ({own_order(order, runtime)})."


@tool
async def list_pans(runtime: ToolRuntime[Context, State]) -> str:
    """List the pans that work on the customer's hob."""
    client = memory.client(memory.caller(runtime.state, runtime), runtime)
    customer = await client.aprofile(Customer)
    if not customer.hob:
        return "Ask what kind of hob they have."
    return ", ".join(pan for pan, hobs in PANS.items() if customer.hob in hobs)


# The assistant's own middleware, with this memory in the two places that use it.
ours = {each.name: each for each in (memory, History(views=[memory.as_held, as_documents_stand]))}

graph = create_agent(
    OfflineModel(),  # a placeholder for the configured model
    tools=[track_order, refund, list_pans],
    system_prompt="You are the support desk of a kitchenware shop. Reply briefly.",
    middleware=[
        *(ours.get(each.name, each) for each in middleware),
        StaffApproval({"refund": "support"}),
    ],
    state_schema=State,
    context_schema=Context,
    name="assistant",
)
actions = memory_graph(memory, Context, ThisServer())  # so that an edit is checked against Customer
