"""A turn as two simple requests, for a small model: choose a tool, then write the reply.

Such a model fills in every argument that it is offered, copies whatever stands in tags, and answers
from any passage that it is shown. So a tool has one argument, the notes are plain text before the
user's message, and only the best passages of a search are shown.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, ToolCall, ToolMessage

from hafiz.marks import escaped
from hafiz.providers.schemas import Tool, name_of
from hafiz_memory import RULES
from hafiz_memory.messages import reworded
from store_config.text import Language

_SAVES = ("remember", "set_rule")
_CHANGES = (*_SAVES, "forget")
_READS = ("search_documents", "read_document")
_SEARCHES = ("search_documents", "search_memory")
_OWN = (*_CHANGES, *_READS, *_SEARCHES, "read_memory", "list_documents", "hide_secret")
_ONE_ARGUMENT = {
    **dict.fromkeys(
        _SAVES, ("quote", "The user's sentences that say so, copied exactly, untranslated.")
    ),
    "forget": ("id", "The id of the memory."),
    "search_memory": ("query", "What to look for."),
    "search_documents": (
        "question",
        "The user's question, untranslated, with any name or code that it depends on.",
    ),
}

# Asked for a call, the model always makes one, and leans to the case that it reads first.
_IF_ASKING = {
    "search": "For a question, a request or a greeting, in any language, call {search}.",
    "remember": "Only if it is no question and states a fact about the user's life, call remember.",
}
_OTHERWISE = {
    "remember": "For a statement about the user or their life, in any language, call remember.",
    "search": "For a question, a request, a greeting or thanks, call {search}.",
}
_ALWAYS = {
    "set_rule": "For an instruction on how to reply from now on, call set_rule.",
    "forget": "For a request to forget something, call forget.",
}
_OR_ELSE = "But call one of these if it fits the message: {}."
_AFTER_CHANGE = "That is done. Now reply to the message below in one short sentence."
_FROM_PASSAGES = """\
Answer the message below in your own words, in full sentences. Use a passage if it answers the \
message, and end with its mark, as in [1]. If the message asks about the team and no passage \
answers it, say that you don't know."""
_WITHOUT_PASSAGES = """\
The team's documents have nothing on the message below. If it asks about the team or its policies, \
say that you don't know. Otherwise reply in full sentences, from what the user has told you or \
from your own knowledge."""
_RULES = "Your reply must follow these rules of the user's:"
# English instructions pull a small model into English, and only the language itself pulls it back.
_LANGUAGE = {
    "en": "Reply in the language of this message.",  # It may be any in Latin letters.
    "ar": "أجب بالعربية.",
    "fa": "به فارسی پاسخ بده.",
}
_NEAR_BEST = 1 / 3  # of the best passage's score

_NOTES = re.compile(r"\s*<notes>\n(.*?)\n</notes>", re.S)
_MEMORY_OR_HEADING = re.compile(r"^\[\w+\] .*|^.*:(?=\n\[\w+\] )", re.M)


class Step(NamedTuple):
    messages: list[AnyMessage]
    tools: list[Tool]
    notes: list[str]
    """The lines that were added to the user's message, which a reply must not repeat."""


def next_step(
    request: ModelRequest[Any], turn: Sequence[AnyMessage], clock: str, language: Language
) -> Step:
    """`turn` is the end of the request's messages: the user's last one, and what followed it."""
    earlier, (asked, *since) = request.messages[: -len(turn)], turn
    typed, recalled = _NOTES.sub("", asked.text), "\n".join(_NOTES.findall(asked.text))
    results = [message for message in since if isinstance(message, ToolMessage)]
    if results and _is_enough(results[-1]):
        shown = list(map(_as_shown, results))
        task, closing = _how_to_reply(results), [_LANGUAGE[language], _rules_in(request)]
        # With calls in sight and no tools, the model would write out another as text.
        earlier = [m for m in earlier if m.type != "tool" and not getattr(m, "tool_calls", None)]
        since = list(takewhile(lambda message: message.type != "tool", since[::-1]))[::-1]
        tools = []
    else:
        shown, task, closing = [], "" if since else _which_tool(request.tools, typed), []
        tools = [_simplified(tool) for tool in request.tools]

    parts = [*shown, f"{recalled}\n{clock}".strip(), task, f"Message: {typed}", *closing]
    asked = reworded(asked, "\n\n".join(filter(None, parts)))
    notes = [*_MEMORY_OR_HEADING.findall(recalled), clock, task, _RULES, _LANGUAGE[language]]
    return Step([*earlier, asked, *since], tools, notes)


def completed(call: ToolCall) -> ToolCall:
    """A save keeps the user's own words, which a small model would mistranslate."""
    if call["name"] in _SAVES and "quote" in call["args"]:
        return {**call, "args": {"text": call["args"]["quote"], **call["args"]}}
    return call


def _simplified(tool: Tool) -> Tool:
    """One of Hafiz's own tools, with its main argument alone. Any other tool stays as it is."""
    if isinstance(tool, dict) or tool.name not in _ONE_ARGUMENT:
        return tool
    name, description = _ONE_ARGUMENT[tool.name]
    properties = {name: {"type": "string", "description": description}}
    parameters = {"type": "object", "properties": properties, "required": [name]}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _which_tool(tools: Sequence[Tool], message: str) -> str:
    offered = list(map(name_of, tools))
    if not (searches := [name for name in _SEARCHES if name in offered]):
        return ""
    wording = (_IF_ASKING if re.search("[?؟]", message) else _OTHERWISE) | _ALWAYS
    cases = [
        case.format(search=searches[0])
        for name, case in wording.items()
        if name in ("search", *offered)
    ]
    if others := [name for name in offered if name not in _OWN]:
        cases.append(_OR_ELSE.format(", ".join(others)))
    return " ".join(["Make a tool call for the message below.", *cases])


def _is_enough(result: ToolMessage) -> bool:
    """After an error, a part of a document or any other tool, the model may need another call."""
    is_whole = result.status != "error" and not _details(result).get("has_more")
    return is_whole and result.name in (*_CHANGES, *_READS)


def _details(result: ToolMessage) -> dict[str, Any]:
    return result.artifact if isinstance(result.artifact, dict) else {}


def _best_passages(result: ToolMessage) -> list[dict[str, Any]]:
    found = _details(result)
    passages = [] if found.get("poor") else found.get("citations", [])
    best = max((passage["score"] for passage in passages), default=0)
    return [passage for passage in passages if passage["score"] >= _NEAR_BEST * best]


def _as_shown(result: ToolMessage) -> str:
    """Passages are plain text here: given JSON, the model copies one in place of answering."""
    if result.name not in _READS or result.status == "error":
        return result.text
    shown = []
    for passage in _best_passages(result):
        where = filter(None, [passage.get("heading") or passage["source"], passage.get("date")])
        shown.append(f"Passage [{passage['n']}], {', '.join(where)}:\n{escaped(passage['text'])}")
    return "\n\n".join(shown)


def _how_to_reply(results: Sequence[ToolMessage]) -> str:
    if not (reads := [result for result in results if result.name in _READS]):
        return _AFTER_CHANGE
    return _FROM_PASSAGES if any(map(_best_passages, reads)) else _WITHOUT_PASSAGES


def _rules_in(request: ModelRequest[Any]) -> str:
    """The user's rules once more, as the model loses sight of the system prompt."""
    sections = request.system_message.text.split("\n\n") if request.system_message else []
    listed = "\n".join(each for each in sections if each.startswith(f"### {RULES.heading}"))
    rules = re.findall(r"^\[\w+\] (.*)", listed, re.M)
    return "\n".join([_RULES, *rules]) if rules else ""
