"""The assistant. A request passes down this list of middleware, and the reply comes back up."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelCallLimitMiddleware,
    ToolErrorMiddleware,
)

from agent import offline, prompts
from agent.context import Context
from agent.memory.middleware import Memory
from agent.middleware.guard import Guard
from agent.middleware.model import ChooseModel
from agent.middleware.summary import Summarise
from agent.middleware.tool_calls import describe_error
from agent.models.offline import OfflineModel
from agent.rag.tool import Documents
from agent.state import State

middleware: list[AgentMiddleware[Any, Any]] = [
    Guard(),
    Summarise(),
    ModelCallLimitMiddleware(run_limit=8),
    Documents(),
    Memory(),
    ChooseModel(offline=offline.reply),
    ToolErrorMiddleware(describe_error),
]

# No checkpointer and no store: the platform brings both, as langgraph.json configures them.
graph = create_agent(
    OfflineModel(rules=offline.reply),  # ChooseModel replaces it on every call
    tools=[],  # add yours here; Memory and Documents bring their own
    system_prompt=prompts.SYSTEM,
    middleware=middleware,
    state_schema=State,
    context_schema=Context,
    name="assistant",
)
