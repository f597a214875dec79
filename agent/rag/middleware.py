"""Where documents meet a turn: the model reads passages and writes; this checks what it cites."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.types import Command

from agent.access import user_of
from agent.context import Context, context_of
from agent.conversation import this_turn
from agent.prompts import with_note, with_section
from agent.rag import tools
from agent.rag.citations import cited, only_marks_of, source_list
from agent.rag.collection import is_current
from agent.rag.permissions import has_readable, may_read, named_in, require_known
from agent.rag.reviewed_reply import Handler, write_for_review
from agent.rag.settings import rag_settings
from agent.rag.state import Citation

_PROMPT = """\
## Documents
You have the documents of the user's team. For any question about work, pay, leave, costs, rules \
or anything else that a team writes down, call search_documents before you answer. To summarise \
or compare whole documents, call read_document.
- Answer from the passages, and cite each as [1]. Write no list of sources. You may calculate from \
them. Where they disagree, follow the one that is newer or replaces the other.
- If they miss the point, search once more, in other words or in their language. If they still do \
not hold the answer, say that you don't know."""

_SEARCH = """\
If it is a question that the memories do not answer, make a tool call to search_documents, unless \
it is general knowledge. Put into the question what the memories say that it depends on."""
_EMPTY = "This user has no documents: do not search or read any."
_WRONG_MARKS = """\
(From the system.) Your reply cites {marks}, which is no current passage that you were given. \
Write it again for the user, citing only passages that you have, or search for them. If the \
brackets were not a citation, put them in backticks."""


class Documents(AgentMiddleware[Any, Context]):
    """Brings the document tools. A saved reply cites only passages that the thread retrieved."""

    tools = tools.TOOLS

    async def awrap_model_call(
        self, request: ModelRequest[Context], handler: Handler
    ) -> ModelResponse | ExtendedModelResponse:
        context, turn = context_of(request.runtime, request.state), this_turn(request.messages)
        if len(turn) == 1:
            await require_known(request.runtime, named_in(context))
        if turn and "run_context" not in request.state and turn[-1].name == "search_documents":
            # Release 0.1.0 paused this turn to review the tool's result, so that is the reply.
            return ModelResponse([AIMessage(turn[-1].text)])
        messages = [_without_source_list(message) for message in request.messages]
        request = with_section(request.override(messages=messages), _PROMPT)
        has_any = await has_readable(
            request.runtime, user_of(request.state, request.runtime), named_in(context)
        )
        request = with_note(request, _SEARCH if has_any else _EMPTY, has_documents=has_any)

        if context.human_review or rag_settings().require_review != "off":
            response = await write_for_review(request, handler, _write)
        else:
            response = await _write(request, handler)

        reply = cast(AIMessage, response.result[0])
        if reply.tool_calls:
            return response
        if not (citations := reply.additional_kwargs.get("citations")):
            response.result += _marked_unanswered(turn)
            return response
        reply.content = reply.text + source_list(citations)
        sources = [citation["source"] for citation in citations]
        return ExtendedModelResponse(response, Command(update={"sources": sources}))


async def _write(request: ModelRequest[Context], handler: Handler) -> ModelResponse:
    """The model's reply, with its `citations`. After a wrong mark it is asked once more."""
    just_read = {p["n"] for m in this_turn(request.messages) for p in tools.passages_in(m)}
    # In a turn that has read nothing, [1, 2, 3] is far more likely a list than three citations.
    has_read = bool(just_read)
    for is_last_try in (False, True):
        response = await handler(request)
        reply = cast(AIMessage, response.result[0])
        if not (marks := cited(reply.text, lists=has_read)):
            break
        citations = await _citable(marks, just_read, request)
        wrong = [n for n in marks if n not in citations]
        if not wrong or is_last_try or reply.tool_calls:
            text = only_marks_of(reply.text, citations, lists=has_read)
            if not reply.tool_calls:
                reply.content = _without_own_list(text, citations.values())
                reply.additional_kwargs["citations"] = list(citations.values())
            elif wrong and isinstance(reply.content, str):
                reply.content = text
            break
        request.runtime.stream_writer({"progress": {"step": "revising"}})
        why = _WRONG_MARKS.format(marks="".join(f"[{n}]" for n in wrong))
        feedback = HumanMessage(why, additional_kwargs={"lc_source": "citations"})
        request = request.override(messages=[*request.messages, AIMessage(reply.text), feedback])
    return response


async def _citable(
    marks: Sequence[int], just_read: set[int], request: ModelRequest[Context]
) -> dict[int, Citation]:
    """The passages with these numbers, unless one has since been removed, changed or closed."""
    runtime, state = request.runtime, request.state
    given = {p["n"]: p for message in request.messages for p in tools.passages_in(message)}
    citable = {}
    for n in filter(given.__contains__, marks):
        name = given[n].get("collection", context_of(runtime, state).collection)
        is_open = n in just_read or may_read(runtime, user_of(state, runtime), name)
        if is_open and await is_current(runtime, name, given[n]):
            citable[n] = given[n]
    return citable


def _without_own_list(text: str, citations: Iterable[Citation]) -> str:
    """Drop closing lines such as "[1] leave.md", which the list of sources would repeat."""
    names = "|".join(re.escape(f"[{each['n']}] {each['source']}") for each in citations)
    return re.sub(rf"(?:\n+[-* ]*(?:{names})(?:, .*)?)+\s*$", "", text) if names else text


def _without_source_list(message: AnyMessage) -> AnyMessage:
    """The model would imitate the lists under its earlier replies."""
    if message.type != "ai" or not (citations := message.additional_kwargs.get("citations")):
        return message
    return message.model_copy(update={"content": message.text.removesuffix(source_list(citations))})


def _marked_unanswered(turn: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The turn's searches as `abstained`, now that the reply has cited nothing."""
    results = [m for m in turn if isinstance(m, ToolMessage) and tools.passages_in(m)]
    if any(result.name == tools.read_document.name for result in results):
        return []
    return [
        m.model_copy(update={"artifact": m.artifact | {"status": "abstained"}}) for m in results
    ]
