"""A tiny rule-based model for the core's tests, which must pass after agent/offline is deleted.

"Remember that X" saves the fact X, "From now on X" saves that rule, and all else gets "OK.".
"""

import json
import re
import uuid

from langchain_core.messages import AIMessage

from tests.support.openai_mock import call, text_of


def _tool_call(said, tools):
    """The name and arguments of the call that a user's message asks for, if any."""
    line = said.partition("\n")[0]
    if (asked := re.fullmatch("Remember (?:that )?(.+)", line)) and "remember" in tools:
        return "remember", {"text": asked[1], "quote": line}
    if line.startswith("From now on ") and "set_rule" in tools:
        return "set_rule", {"text": line, "quote": line}
    return None


async def in_process(messages, tools):
    """Rules for `OfflineModel`."""
    if messages[-1].type == "human" and (asked := _tool_call(messages[-1].text, tools)):
        name, arguments = asked
        return AIMessage("", tool_calls=[{"id": uuid.uuid4().hex, "name": name, "args": arguments}])
    return "OK."


def over_http(request):
    """A reply function for `OpenAIMock`."""
    said = text_of({"messages": request["messages"][-1:]}, "user")
    if asked := _tool_call(said, [tool["function"]["name"] for tool in request.get("tools", [])]):
        name, arguments = asked
        return call(name, json.dumps(arguments))
    return "OK."
