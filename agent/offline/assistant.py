"""The assistant's turn with no model. Rules cannot read, so it searches and shows what it finds.

A question is searched for in what the user has said, in their attachments and in the documents.
"Remember …", "From now on …" and "Forget …" call the memory tools. Anything else is acknowledged:
the turn is stored anyway, so a later search finds it.
"""

import re
import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langgraph.runtime import get_runtime

from agent.context import Context, context_of
from agent.conversation import since_last_question, typed, user_messages
from agent.offline import memories, passages
from agent.offline.colloquial import as_written
from agent.offline.documents import questions_in
from agent.offline.intents import asks_about_user, intent_of, is_greeting
from agent.offline.phrases import SAYS
from agent.offline.questions import clauses, is_vague
from agent.rag.middleware import NO_DOCUMENTS
from hafiz.marks import escaped
from hafiz_memory.prompts import PRIVATE
from store_config.text import conversation_language, words

Turn = Sequence[AnyMessage]

_MORE = re.compile(r".*\bpage ([23])\b")  # The user's earlier questions can fill a whole page.
_THAT = re.compile(r"(?i)\b(that|[أا]ن|[کك]ه)\W*$")


async def reply(messages: list[AnyMessage], tools: list[str]) -> AIMessage | str:
    turn = since_last_question(messages)
    before = since_last_question(messages[: len(messages) - len(turn)])
    text = typed(turn[0])
    said = [typed(each) for each in user_messages(messages)]
    spoken = conversation_language(said, context_of(get_runtime(Context)).language)
    says = {name: phrases[spoken] for name, phrases in SAYS.items()}
    says["noted"] = says["private" if PRIVATE in turn[0].text else "noted"]
    kind, rest = intent_of(text)
    if NO_DOCUMENTS in messages[0].text:
        tools = [name for name in tools if name != "search_documents"]

    answer: AIMessage | str
    if errors := [m.text for m in turn if isinstance(m, ToolMessage) and m.status == "error"]:
        answer = says["private"] if PRIVATE in errors[0] else errors[0]
    elif kind == "forget" and kind in tools:
        answer = await _forget(rest, turn, before, says)
    elif kind in tools:
        saved = {"text": rest if kind == "remember" else text, "quote": text}
        answer = says["noted"] if _results(turn, kind) else _calls([(kind, saved)])
    elif not _files(turn) and await is_greeting(text):
        answer = says["help"]
    elif kind == "question" or _files(turn) or len(turn) > 1 or await passages.is_search(text):
        found = await _search(rest, messages, before, tools, says)
        answer = found or says["unknown" if kind == "question" else "noted"]
    else:
        answer = says["noted"]
    is_first = not any(isinstance(message, AIMessage) and message.text for message in messages)
    return f"{answer}\n\n{says['offline']}" if is_first and isinstance(answer, str) else answer


async def _search(
    text: str, messages: Turn, before: Turn, tools: list[str], says: dict[str, str]
) -> AIMessage | str:
    """Call the search tools or, once their results are in the turn, write the reply from them."""
    turn = since_last_question(messages)
    earlier = next(iter(_results(before, "search_documents")), "")
    parts = [part for part in await questions_in(text, earlier) if not is_vague(part)]
    parts = [""] if asks_about_user(text) else parts  # An empty query lists the newest memories.
    if re.search(f'[“«"]{re.escape(text)}[”»"]', typed(turn[0])):  # A quotation is taken as it is.
        parts = [text]
    calls = [("search_memory", {"query": part}) for part in parts]
    calls += [("search_documents", {"question": as_written(part)}) for part in parts if part]
    if len(turn) == 1 and (calls := [call for call in calls if call[0] in tools]):
        return _calls(calls)
    if not (parts or _files(turn)):
        return says["help"]

    told: list[memories.Line] = []
    found: list[str] = []
    for part in parts or [text]:
        query, new = as_written(part), _files(turn)
        in_files = await passages.in_files(query, new or (_files(messages) if part else []))
        in_documents = passages.in_documents(_results(turn, "search_documents").get(query))
        # A file that came with the question is shown whatever it holds, and before any document.
        show = partial(passages.shown, query, text, lacks=says["missing"])
        blocks = await show(in_files, always=True) if new else []
        if (best := max(in_files, in_documents, key=passages.score)) is in_documents or not new:
            blocks += await show(best)
        lines = memories.statements(result := _results(turn, "search_memory").get(part), part)
        if result and not (lines or blocks) and (more := _MORE.match(result.text)):
            return _calls([("search_memory", {"query": part, "page": int(more[1])})])
        if not blocks or any(line.is_about(part) for line in lines):
            told += (lines := await memories.answering(lines, part) if part else lines)
        found += blocks or ([] if lines else [says["part"].format(escaped(part))])
    has_passages = any(block.startswith(">") for block in found)
    reply = [
        memories.listed(says["told"], [line for line in told if not line.is_the_teams]),
        memories.listed(says["team"], [line for line in told if line.is_the_teams]),
        says["found"] * has_passages,
        *found,
    ]
    return "\n\n".join(filter(None, dict.fromkeys(reply))) if told or has_passages else ""


async def _forget(what: str, turn: Turn, before: Turn, says: dict[str, str]) -> AIMessage | str:
    """Forgetting cannot be undone, so unless one memory is clearly meant, it first lists them."""
    if _results(turn, "forget"):
        return says["forgot"]
    if not (result := _results(turn, "search_memory").get(what)):
        return _calls([("search_memory", {"query": what})])
    quoted = what if _THAT.search(typed(turn[0]).removesuffix(what)) else ""
    own = [line for line in memories.statements(result, "") if not line.is_the_teams]
    lines = [piece for line in own for piece in line.pieces(quoted)]
    exact = [line for line in lines if words(line.text) == words(what)]
    if not (fitting := exact or await memories.answering(lines, what)):
        return says["unknown"]
    texts = list({tuple(words(line.text)): line.text for line in fitting}.values())
    is_clear = exact or (len(clauses("; ".join(texts))) == 1 and fitting[0].is_about(what))
    is_repeated = before and words(typed(before[0])) == words(typed(turn[0]))
    if not (is_clear or (is_repeated and all(each.quoted in before[-1].text for each in fitting))):
        return memories.listed(says["would_forget"], fitting)
    ids = {text: [each.id for each in fitting if words(each.text) == words(text)] for text in texts}
    return _calls([("forget", {"id": ids[text], "only": text}) for text in texts])


def _files(messages: Turn) -> list[dict[str, str]]:
    return [file for each in messages for file in each.additional_kwargs.get("attachments", [])]


def _results(turn: Turn, tool: str) -> dict[str, ToolMessage]:
    """The results of the turn's calls of a tool, by each call's first argument."""
    results = {m.tool_call_id: m for m in turn if isinstance(m, ToolMessage)}
    calls = [call for m in turn if isinstance(m, AIMessage) for call in m.tool_calls]
    return {
        str(next(iter(call["args"].values()), "")): results[str(call["id"])]
        for call in calls
        if call["name"] == tool and call["id"] in results
    }


def _calls(calls: Sequence[tuple[str, dict[str, Any]]]) -> AIMessage:
    made = [ToolCall(name=name, args=args, id=uuid.uuid4().hex) for name, args in calls]
    return AIMessage("", tool_calls=made)
