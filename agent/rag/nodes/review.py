"""The node that waits for a person. It calls no model, so resuming generates nothing twice."""

from collections.abc import Callable
from typing import Any

from langgraph.runtime import Runtime, ServerInfo
from langgraph.types import interrupt

from agent.access import allowed_model, may, store_of, thread_of, user_of
from agent.context import Context
from agent.rag import decisions
from agent.rag.citations import listed, renumbered
from agent.rag.collection import open_collection, still_holds
from agent.rag.nodes.endings import best_passages, compose
from agent.rag.replies import reply
from agent.rag.reviews import TICKETS
from agent.rag.settings import rag_settings
from agent.rag.state import Citation, RagState, Update
from agent.records import RECORD, key_of, stamped
from store_config.identity import OPEN

_SOURCES = 5


async def human_review(state: RagState, runtime: Runtime[Context]) -> Update:
    question, options = state["question"], state["options"]
    refusal = reply("documents", question)
    draft, sources = compose(state, with_failed=True)
    for passage in best_passages(state)[:_SOURCES]:
        listed(passage, sources)
    score = min((part["faithfulness"] for part in state["parts"] if part["draft"]), default=0.0)
    # A resumed run has no context of its own, so whoever resumes should send this one.
    context = {**options, "model": allowed_model(runtime, options["model"])}

    def pause(notice: str = "", **more: str) -> Any:
        request = decisions.request(question, draft or refusal, score, sources, notice)
        schema = decisions.Response.model_json_schema()
        return interrupt(request | {"context": context} | more, response_schema=schema)

    if server := _closed_server(runtime):
        ticket = key_of(thread_of(runtime), state["question_id"], question, draft, sources)
        while not (response := await _filed(ticket, server, state, runtime)):
            pause("An admin other than the asker must answer this: hafiz review", ticket=ticket)
        decision = decisions.read(response, sources)
    else:
        decision = _first_valid(pause, sources)

    text = decision.text if decision.type == "edit" else draft
    if decision.type == "reject" or text in ("", refusal):
        return {"route": "rejected" if draft else "documents"}
    citations: list[Citation] = []
    answer = renumbered(text, sources, citations)
    records = (await open_collection(runtime, options["collection"])).records
    if not all(still_holds(records, each["source"], each["text"]) for each in citations):
        return {"route": "withdrawn"}
    return {"status": "answered", "answer": answer, "citations": citations}


def _first_valid(pause: Callable[[str], Any], sources: list[Citation]) -> decisions.Decision:
    """Pause again after an invalid answer. An error would end the assistant's tool call."""
    problem = ""
    while True:
        response = pause(problem)
        try:
            return decisions.read(response, sources)
        except ValueError as error:
            problem = str(error)


def _closed_server(runtime: Runtime[Context]) -> ServerInfo | None:
    """The server, if it requires reviews and tells its users apart."""
    required = rag_settings().require_review != "off"
    return runtime.server_info if required and not may(runtime, OPEN) else None


async def _filed(
    ticket: str, server: ServerInfo, state: RagState, runtime: Runtime[Context]
) -> Any:
    """Another person's response, once there is one.

    A thread's owner controls its state and what it is resumed with. So the response is read from a
    ticket in the store, which only the `review` graph fills in, and whose key names this draft.
    """
    store = store_of(runtime)
    if item := await store.aget(TICKETS, ticket):
        return RECORD.upgrade(item.value).get("response")
    opened = {
        "thread": thread_of(runtime),
        "graph": server.graph_id,
        "user": user_of(state, runtime),
    }
    await store.aput(TICKETS, ticket, stamped(opened, RECORD), index=False)
    return None
