"""What the assistant does with no model: four rules, applied to the prompt that a model would get.

1. "Remember …", "From now on …" and "Forget …" call the matching tool.
2. A question goes to the documents, if there are any.
3. Failing that, it is answered by quoting what was recalled. On one topic, the newest leads.
4. Anything else is acknowledged. Its episode is written anyway, so it can be recalled later.
"""

import re
import uuid
from functools import cache

import numpy as np
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from agent.conversation import this_turn
from agent.memory.prompts import Line, read_lines
from agent.offline.phrases import PLEASE, REQUESTS, SAYS
from agent.search.stopwords import content_words, is_question
from store_config.embeddings import embeddings
from store_config.text import fold, language

_SAME_TOPIC = 0.35  # cosine similarity


async def reply(messages: list[BaseMessage], tools: list[str]) -> AIMessage | str:
    asked, *since = this_turn(messages)
    text = asked.text.strip()
    says = {name: phrases[language(text)] for name, phrases in SAYS.items()}
    result = next((m for m in since if isinstance(m, ToolMessage)), None)
    tool, rest = _request(text)
    needs_memory = tool == "forget" or is_question(text)
    recalled = _statements(read_lines(messages[0].text)) if needs_memory else []

    if result is None and tool in tools:
        if tool != "forget":
            return _call(tool, text=rest if tool == "remember" else text, quote=text)
        if named := [line for line in recalled if line.is_about(rest)]:
            return _call(tool, id=named[0].id)
    if result is None and is_question(text) and "search_documents" in tools:
        return _call("search_documents", question=text)

    answer: str
    if result and result.status == "error":
        answer = result.text
    elif is_question(text):
        answer = await _answer(text, result, recalled, says)
    elif tool == "forget":
        answer = says["forgot" if result else "unknown"]
    else:
        answer = says["noted"]
    first = not any(isinstance(message, AIMessage) and message.text for message in messages)
    return f"{answer}\n\n{says['offline']}" if first else answer


async def _answer(
    question: str, documents: ToolMessage | None, recalled: list[Line], says: dict[str, str]
) -> str:
    parts: list[str] = []
    if documents and (documents.artifact or {}).get("status") == "answered":
        parts.append(documents.text)
        recalled = [line for line in recalled if line.is_about(question)]
    if any(line.close for line in recalled):
        quotes = [f"- «{line.text}» ({line.at[:10]})" for line in await _worth_quoting(recalled)]
        parts.append("\n".join([says["told"], *quotes]))
    return "\n\n".join(parts) or (documents.text if documents else says["unknown"])


def _statements(lines: list[Line]) -> list[Line]:
    """The lines that state something, once each: a fact and the turn that gave it are one."""
    distinct: dict[frozenset[str], Line] = {}
    for line in lines:
        if (gist := frozenset(content_words(_request(line.text)[1]))) and not is_question(
            line.text
        ):
            distinct.setdefault(gist, line)
    return list(distinct.values())


async def _worth_quoting(lines: list[Line]) -> list[Line]:
    """The best line with any later word on its topic, newest first; then other close ones."""
    vectors = np.array(await embeddings.aembed_documents([line.text for line in lines]))
    topic = [
        line
        for line, similarity in zip(lines, vectors @ vectors[0], strict=True)
        if similarity >= _SAME_TOPIC and (line.close or line.at > lines[0].at)
    ][:3]
    others = [line for line in lines if line.close and line not in topic]
    return [*sorted(topic, key=lambda line: line.at, reverse=True), *others][:3]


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


def _call(tool: str, **arguments: str) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": tool, "args": arguments, "id": uuid.uuid4().hex}])
