"""The assistant's reply in a thread that has read passages: checked, and perhaps reviewed."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.config import get_config

from agent.context import Context
from agent.models import chat_model
from agent.rag import review
from agent.rag.access import passages_in, reference, unchanged
from agent.rag.evidence import (
    Citation,
    cited_in,
    fault_in,
    invented_link,
    renumbered,
    source_list,
    with_heading,
)
from agent.rag.history import as_sent, numbers_in
from agent.rag.judging import faithfulness
from agent.rag.replies import fixed_reply
from agent.turn import turn_of
from hafiz.marks import Scope, claims, respelled
from store_config.settings import settings

Handler = Callable[[ModelRequest[Context]], Awaitable[ModelResponse]]

_FEEDBACK = """\
(From the system.) Your reply was not sent. {fault} Write it again for the user, from passages \
that you have, or search for them. If the brackets were not a citation, put them in backticks."""


async def write(request: ModelRequest[Context], handler: Handler) -> ModelResponse:
    """The model's reply, with its `citations` counted from 1 and listed under its text."""
    turn = turn_of(request.state, request.runtime)
    is_reviewed = review.is_on(turn.context.human_review)
    # The numbers of withheld passages still count, so that a mark of one is known to be wrong.
    numbers = [number for message in request.messages for number in numbers_in(message)]
    scope = Scope(max(numbers, default=0), any(map(passages_in, turn.messages)))
    # A reply is reviewed only if its turn searched. So with review on, earlier turns' passages are
    # left out, and the model has to search again.
    messages = await as_sent(request.messages, turn, request.runtime, only_new=is_reviewed)
    writer = _reviewed if is_reviewed and scope.just_read else _checked
    response = await writer(request.override(messages=messages), handler, scope)

    reply = cast(AIMessage, response.result[0])
    if cited := passages_in(reply):
        text, reply.additional_kwargs["citations"] = renumbered(reply.text, cited, scope)
        reply.content = text + source_list(passages_in(reply))
    return response


async def _checked(request: ModelRequest[Context], handler: Handler, scope: Scope) -> ModelResponse:
    """Call the model, and once more if its reply has a wrong mark or an invented link.

    Any claim that is still wrong after that is left out.
    """
    given = [p for m in request.messages if m.type == "tool" for p in passages_in(m)]
    prompt = filter(None, [request.system_message, *request.messages])
    also_read = "\n".join(m.text for m in prompt if m.type != "ai" and not passages_in(m))
    for is_last_try in (False, True):
        response = await handler(request)
        reply = cast(AIMessage, response.result[0])
        cited = cited_in(reply.text, given, scope)
        # A document may have been replaced while the model wrote.
        stand = await unchanged(request.runtime, list(map(reference, cited)))
        citations = [each for each, stands in zip(cited, stand, strict=True) if stands]
        fault = fault_in(reply.text, citations, scope, also_read)
        if not fault or is_last_try or reply.tool_calls:
            break
        request.runtime.stream_writer({"progress": {"step": "revising"}})
        why = _FEEDBACK.format(fault=fault)
        feedback = HumanMessage(why, additional_kwargs={"lc_source": "citations"})
        request = request.override(messages=[*request.messages, AIMessage(reply.text), feedback])

    text = _without_own_list(reply.text, citations)
    if fault:
        text = _sound_claims(text, citations, scope, also_read)
    if reply.tool_calls:
        reply.content = (_without_text(reply) or "") if fault else reply.content
    elif citations or fault:
        asked_in = turn_of(request.state, request.runtime).language
        reply.content = text or fixed_reply("documents", asked_in)
        reply.additional_kwargs["citations"] = cited_in(text, citations, scope)
    return response


def _sound_claims(text: str, citations: Sequence[Citation], scope: Scope, also_read: str) -> str:
    """Those claims that cite one of these passages, and hold no invented link."""
    marks = {each["n"]: f"[{each['n']}]" for each in citations}
    read = "\n".join([also_read, *map(with_heading, citations)])
    *marked, (rest, _) = claims(text, scope)
    sound = [
        claim for claim, cited in marked if marks.keys() & cited and not invented_link(claim, read)
    ]
    if len(sound) == len(marked) and not invented_link(rest, read):
        # Text after the last mark may continue any claim, so it stays only if they all do.
        sound.append(rest)
    return respelled("".join(sound), lambda n: marks.get(n, ""), scope).strip(" \n,;")


async def _reviewed(
    request: ModelRequest[Context], handler: Handler, scope: Scope
) -> ModelResponse:
    """Nothing that the model writes is shown before it has passed, or a person has released it."""
    turn, config = turn_of(request.state, request.runtime), get_config() | {"callbacks": None}
    draft_id = str(turn.messages[-1].id)

    async def write_draft() -> review.Draft | ModelResponse:
        response = await review.privately(_checked(request, handler, scope), config)
        reply, score = cast(AIMessage, response.result[0]), 0.0
        if reply.tool_calls:
            reply.content = _without_text(reply) or ""
            return response
        if citations := passages_in(reply):
            checking = faithfulness(
                await chat_model(turn.model), turn.question, reply.text, citations
            )
            score, problem = await review.privately(checking, config)
            if not problem and settings().require_review != "all":
                return response
        sources = [passage for message in turn.messages for passage in passages_in(message)]
        return review.Draft(draft_id, turn.question, reply.text, score, sources)

    context = turn.context.model_dump(exclude={"user_id"}, exclude_none=True)
    outcome = await review.reviewed(request.runtime, turn.user, context, draft_id, write_draft)
    if not isinstance(outcome, review.Outcome):
        return outcome
    citations = cited_in(outcome.text, outcome.draft.sources, scope)
    text = outcome.text or fixed_reply(outcome.why_not, turn.language, outcome.reason)
    return ModelResponse([AIMessage(text, additional_kwargs={"citations": citations})])


def _without_text(reply: AIMessage) -> list[str | dict[Any, Any]]:
    """The reply's reasoning and tool-call blocks, which providers need to be sent back."""
    return [each for each in reply.content if isinstance(each, dict) and each.get("type") != "text"]


def _without_own_list(text: str, citations: Sequence[Citation]) -> str:
    """Drop closing lines such as "[1] leave.md", which the list of sources would repeat."""
    names = "|".join(re.escape(f"[{each['n']}] {each['source']}") for each in citations)
    return re.sub(rf"(?:\n+[-* ]*(?:{names})(?:, .*)?)+\s*$", "", text) if names else text
