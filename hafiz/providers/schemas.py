"""Tools' JSON Schemas, built once. langchain would build them for every model call."""

from typing import Any

from cachetools import LRUCache
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

Tool = BaseTool | dict[str, Any]

# An entry holds its tool, so that no other object can be given the same id.
_built: LRUCache[tuple[int, str, str, int], tuple[BaseTool, dict[str, Any]]] = LRUCache(256)


def declaration(tool: Tool) -> Tool:
    """The tool in OpenAI's format, which every provider's `bind_tools` takes as it is."""
    if not isinstance(tool, BaseTool) or tool.extras:  # Only its provider knows what extras mean.
        return tool
    key = (id(tool), tool.name, tool.description, id(tool.args_schema))
    if key not in _built:
        _built[key] = tool, convert_to_openai_tool(tool)
    return _built[key][1]


def name_of(tool: Tool) -> str:
    """A provider's built-in tool, such as its web search, has no name and stands for itself."""
    if isinstance(tool, BaseTool):
        return tool.name
    return str(tool.get("function", {}).get("name") or tool)
