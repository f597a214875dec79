"""Where documents meet a turn: the model gets their tools, and its reply a list of sources."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain.agents.middleware.types import AgentState, OmitFromInput, PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage
from langgraph.types import Command

from agent.context import Context
from agent.prompts import with_section
from agent.rag import history, migrations, tools
from agent.rag.access import (
    has_readable,
    named_in,
    passages_drawn_on,
    passages_in,
    passages_stand,
    require_known,
)
from agent.rag.evidence import without_sources
from agent.rag.reply import Handler, write
from agent.state import recent
from agent.turn import turn_of
from hafiz.marks import Scope, respelled

_PROMPT = """\
## Documents
The user's team keeps documents, which you can search and read. For anything that a team writes \
down, they are the source, and your own knowledge is not. Cite the passage behind each claim by \
its mark, as in [1]; the list of sources is added for you. Where passages disagree, say so, and \
follow the newer. ~~Struck text~~ no longer holds, and an [uncertain figure: …] may be misread: \
say so if you use one. If the documents do not hold the answer, say that you don't know."""
NO_DOCUMENTS = "## Documents\nThis user has no documents to search or read."


def _highest(left: int, right: int) -> int:
    return max(left, right)


class DocumentsState(AgentState[Any]):
    sources: NotRequired[Annotated[list[str], OmitFromInput, recent(20)]]
    """Merges. The documents that this conversation cited."""

    last_passage: NotRequired[Annotated[int, PrivateStateAttr, _highest]]
    """Merges. The highest number given to a passage, so that no two get the same one."""


class Documents(AgentMiddleware[DocumentsState, Context]):
    """Brings the document tools. A saved reply cites only passages that the thread retrieved."""

    state_schema = DocumentsState
    tools = tools.TOOLS

    def passages(self, message: AnyMessage) -> list[dict[str, str]]:
        """References to the passages that a tool's result shows, or a reply cites."""
        if isinstance(message, ToolMessage) and message.name == tools.list_documents.name:
            return list((message.artifact or {}).get("documents", []))  # Names can be secret too.
        return passages_drawn_on([message])

    def uncited(self, reply: AIMessage) -> str:
        if not (cited := passages_in(reply)):
            return reply.text
        text = respelled(without_sources(reply.text, cited), lambda _: "\0", Scope(len(cited)))
        return re.sub(" ?\0", "", text)

    stand = staticmethod(passages_stand)

    async def awrap_model_call(
        self, request: ModelRequest[Context], handler: Handler
    ) -> ModelResponse | ExtendedModelResponse:
        turn = turn_of(request.state, request.runtime)
        if len(turn.messages) == 1:
            await require_known(request.runtime, named_in(turn.context))
        if reply := migrations.reviewed_in_format_1(request.state):
            return ModelResponse([reply])
        has_any = await has_readable(request.runtime, turn.user, named_in(turn.context))
        request = with_section(request, _PROMPT if has_any else NO_DOCUMENTS)
        fallen = await history.fallen_in(request.state["messages"], turn, request.runtime)
        has_passages = any(passages_in(m) or history.numbers_in(m) for m in request.messages)

        response = await (write(request, handler) if has_passages else handler(request))
        reply = cast(AIMessage, response.result[0])
        if fallen:
            reply.response_metadata[history.FALLEN] = history.mark_of(fallen)
        if reply.tool_calls or not has_passages:
            return response
        if not (citations := passages_in(reply)):
            response.result += _marked_unanswered(turn.messages)
            return response
        sources = [citation["source"] for citation in citations]
        return ExtendedModelResponse(response, Command(update={"sources": sources}))


def _marked_unanswered(turn: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The turn's searches as `abstained`, now that the reply has cited nothing."""
    results = [m for m in turn if isinstance(m, ToolMessage) and passages_in(m)]
    if any(result.name == tools.read_document.name for result in results):
        return []
    return [
        m.model_copy(update={"artifact": m.artifact | {"status": "abstained"}}) for m in results
    ]
