"""Half an emoji. JSON can spell one, as "\\ud83d", but no checkpoint or store can hold it."""

from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

T = TypeVar("T")


def mended(value: T) -> T:
    """A copy in which halves that a stream sent apart are joined, and a lone half is U+FFFD."""
    result: Any = value
    if isinstance(value, str):
        result = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    elif isinstance(value, list):
        result = [mended(item) for item in value]
    elif isinstance(value, dict):
        result = {mended(key): mended(item) for key, item in value.items()}
    elif isinstance(value, BaseMessage):
        result = value.model_copy(update=mended(dict(value)))
    return result  # type: ignore[no-any-return]
