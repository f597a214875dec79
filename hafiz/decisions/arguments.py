"""Whether a tool would take some arguments, found out without calling it.

The `review` graph does not have the tool, so it checks an edit against the JSON schema in the
ticket. The asker's run has the tool, and so can also apply its own validators.
"""

from typing import Any

import jsonschema_rs
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ValidationError

Arguments = dict[str, Any]


def schema_of(tool: BaseTool) -> dict[str, Any]:
    """The schema of a tool's arguments. It forbids unknown names, which the tool would ignore."""
    return {"additionalProperties": False, **convert_to_openai_tool(tool)["function"]["parameters"]}


def schema_fault(schema: dict[str, Any], args: Arguments) -> str:
    """Why the arguments do not fit the schema. Empty if they do."""
    for error in jsonschema_rs.iter_errors(schema, args):
        return _worded(error.instance_path, error.message)
    return ""


def tool_fault(tool: BaseTool, args: Arguments) -> str:
    """Why the tool would refuse the arguments. Empty if it would not."""
    model = tool.args_schema
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return ""
    injected = model.model_fields.keys() - tool.args.keys()  # such as `runtime`
    try:
        model.model_validate(args)
    except ValidationError as error:
        for each in error.errors():
            if not injected.intersection(each["loc"][:1]):
                return _worded(each["loc"], each["msg"])
    return ""


def _worded(path: Any, message: str) -> str:
    place = ".".join(map(str, path)) or "these arguments"
    return f"The tool does not take {place}: {message}."
