"""The assistant's turn with no model: four rules.

1. "Remember …", "From now on …" and "Forget …" call the matching tool.
2. A question goes to the documents, and the best sentence is quoted if it seems to answer it.
3. Failing that, it is answered by quoting what was recalled. On one topic, the newest leads.
4. Anything else is acknowledged. Its episode is written anyway, so it can be recalled later.
"""

import re
import uuid
from collections.abc import Sequence
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from agent.conversation import this_turn
from agent.offline import memories
from agent.offline.colloquial import formal, with_synonyms
from agent.offline.documents import joined, questions_in, quotation
from agent.offline.phrases import PLEASE, REQUESTS, SAYS
from agent.offline.questions import is_vague
from agent.offline.stopwords import is_question
from store_config.text import fold, language, words

_SEARCH = "search_documents"


async def reply(messages: list[BaseMessage], tools: list[str]) -> AIMessage | str:
    asked, *since = this_turn(messages)
    text = _typed(asked)
    says = {name: phrases[language(text)] for name, phrases in SAYS.items()}
    result = next((m for m in since if isinstance(m, ToolMessage)), None)
    tool, rest = _request(text)
    recalled = memories.statements(
        asked.additional_kwargs.get("recalled", []), lambda said: _request(said)[1]
    )

    if result is None and tool in tools:
        if tool != "forget":
            return _calls(tool, {"text": rest if tool == "remember" else text, "quote": text})
        if named := [line for line in recalled if line.is_about(rest)]:
            return _calls(tool, {"id": named[0].id})

    answer: str
    if result and result.status == "error":
        answer = result.text
    elif is_question(text):
        has_documents = _SEARCH in tools and asked.additional_kwargs.get("has_documents")
        found = await _from_documents(text, messages) if has_documents else ""
        if isinstance(found, AIMessage):
            return found
        quotes = await memories.quoted([m for m in recalled if not found or m.is_about(text)], text)
        told = "\n".join([says["told"], *quotes]) if quotes else ""
        answer = "\n\n".join(filter(None, [found, told])) or says["unknown"]
    elif tool == "forget":
        answer = says["forgot" if result else "unknown"]
    else:
        answer = says["noted"]
    first = not any(isinstance(message, AIMessage) and message.text for message in messages)
    return f"{answer}\n\n{says['offline']}" if first else answer


async def _from_documents(text: str, messages: Sequence[BaseMessage]) -> AIMessage | str:
    """The next searches to make or, once each part is answered or out of wordings, the answer."""
    turn = this_turn(messages)
    before = this_turn(messages[: len(messages) - len(turn)])
    history = [{"question": query, "answer": before[-1].text} for query in _searches(before)]
    parts = [part for part in questions_in(text, history[:1]) if not is_vague(part)]
    done, answers, waiting = _searches(turn), {}, []
    for part in parts:
        for query in _wordings(part):
            if query not in done:
                waiting.append({"question": query})
                break
            found = done[query].artifact or {}
            ranking = _ranking(found)
            if not ranking:
                break
            quote, _ = await quotation(part, query, text, ranking, found["min_confidence"])
            if quote:
                answers[part] = f"{quote} [{found['citations'][0]['n']}]"
                break
    return _calls(_SEARCH, *waiting) if waiting else joined(text, parts, answers)


def _wordings(question: str) -> list[str]:
    """The question as asked, in formal grammar and in formal words, where those differ."""
    distinct: dict[tuple[str, ...], str] = {}
    for wording in (question, formal(question), with_synonyms(formal(question))):
        distinct.setdefault(tuple(words(wording)), wording)
    return list(distinct.values())


def _ranking(artifact: dict[str, Any]) -> list[dict[str, Any]]:
    """Only the best passage's text is read, so it stands in for those that were not numbered."""
    return [
        {"passage": artifact["citations"][0], "similarity": s, "keywords": k, "logit": logit}
        for s, k, logit in artifact.get("scores", [])
    ]


def _searches(turn: Sequence[BaseMessage]) -> dict[str, ToolMessage]:
    """What the turn has searched for, with each result."""
    results = {m.tool_call_id: m for m in turn if isinstance(m, ToolMessage)}
    calls = [call for m in turn if isinstance(m, AIMessage) for call in m.tool_calls]
    return {
        str(call["args"].get("question")): results[str(call["id"])]
        for call in calls
        if call["name"] == _SEARCH and call["id"] in results
    }


def _typed(message: BaseMessage) -> str:
    """The user's own words, without notes and attachments."""
    return str(message.additional_kwargs.get("typed", message.text)).strip()


def _request(text: str) -> tuple[str | None, str]:
    """The tool that the message's opening words ask for, and the rest of the message."""
    if not is_question(text):
        text = _after(PLEASE, text) or text
        for tool, openings in REQUESTS.items():
            if rest := _after(openings, text):
                return tool, rest
    return None, text


def _after(openings: str, text: str) -> str | None:
    """What follows the longest of the openings that the text starts with."""
    for length in range(4, 0, -1):
        *first, rest = re.split(r"[\s:,،]+", text, maxsplit=length)
        if first and fold(" ".join(first)) in _folded(openings):
            return rest
    return None


@cache
def _folded(openings: str) -> frozenset[str]:
    return frozenset(fold(openings).split("|"))


def _calls(tool: str, *arguments: dict[str, str]) -> AIMessage:
    calls = [ToolCall(name=tool, args=each, id=uuid.uuid4().hex) for each in arguments]
    return AIMessage("", tool_calls=calls)
