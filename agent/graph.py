"""The assistant. A request passes down this list of middleware, and the reply comes back up.

docs/tour.md follows one turn through it.
"""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolErrorMiddleware

from agent import prompts, remembering
from agent.context import Context
from agent.memory.middleware import Memory
from agent.middleware.attachments import Attachments
from agent.middleware.guard import Guard
from agent.middleware.history import History
from agent.middleware.model import ChooseModel, describe_error
from agent.middleware.reminders import Reminders
from agent.models import OfflineModel
from agent.rag.history import as_documents_stand
from agent.rag.middleware import Documents
from agent.state import State
from store_config.embeddings import embeddings
from store_config.settings import Settings

memory = Memory(
    caller=remembering.caller,
    limits=remembering.limits,
    sources=Documents(),  # a reply is recalled only while the passages that it drew on stand
    embedder=embeddings,
    queue_reflection=remembering.queue_reflection,
)

middleware: list[AgentMiddleware[Any, Any]] = [
    Guard(),  # may this user send this input to this thread?
    History(  # what the model is sent of the thread: a summary, and the latest turns
        views=[  # each hides what the model may no longer see
            memory.as_held,  # without what was forgotten
            as_documents_stand,  # without passages that were removed
        ]
    ),
    Attachments(),  # adds the text of the files that fit
    memory,  # the memory tools; recalls before the turn, and records it afterwards
    Documents(),  # the document tools; checks the reply's citations
    *([Reminders()] if Settings().reminders else []),  # for a small model
    ChooseModel(),  # calls the run's model
    ToolErrorMiddleware(describe_error),
]

# No checkpointer and no store: the platform brings both, as langgraph.json configures them.
graph = create_agent(
    OfflineModel(),  # a placeholder: ChooseModel replaces it on every call
    tools=[],  # add yours here
    system_prompt=prompts.SYSTEM,
    middleware=middleware,
    state_schema=State,
    context_schema=Context,
    name="assistant",
)
