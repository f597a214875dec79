"""Quicker ways to load messages, and to write them as JSON.

Every run loads its thread's whole conversation, and the server writes it as JSON several times.
Pydantic would validate or copy each message each time, which in a long thread is most of a turn.
"""

from collections.abc import Callable
from typing import Any

import ormsgpack
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde import jsonplus

Unpack = Callable[[int, bytes], Any]

_KINDS: tuple[type[BaseMessage], ...] = (HumanMessage, AIMessage, ToolMessage)
_BY_NAME = {(kind.__module__, kind.__name__): (kind, set(kind.model_fields)) for kind in _KINDS}


class Serializer(jsonplus.JsonPlusSerializer):
    """LangGraph's own, in the same format. It does not validate a message a second time."""

    @property
    def _unpack_ext_hook(self) -> Unpack:
        return self._unpack

    @_unpack_ext_hook.setter
    def _unpack_ext_hook(self, stock: Unpack) -> None:
        def unpack(code: int, data: bytes) -> Any:
            if code not in (jsonplus.EXT_DELTA_SNAPSHOT, jsonplus.EXT_PYDANTIC_V2):
                return stock(code, data)
            value = ormsgpack.unpackb(data, ext_hook=unpack, option=ormsgpack.OPT_NON_STR_KEYS)
            if code == jsonplus.EXT_DELTA_SNAPSHOT:
                return jsonplus._DeltaSnapshot(value)  # type: ignore[attr-defined]
            return _message(*value[:3]) or stock(code, data)

        self._unpack = unpack


def _message(module: str, name: str, fields: dict[str, Any]) -> BaseMessage | None:
    """None unless it is a plain message that has just the fields which its class has today."""
    kind, names = _BY_NAME.get((module, name), (None, None))
    if kind is None or fields.keys() != names or not fields["id"]:
        return None
    message = kind.__new__(kind)
    message.__setstate__(
        {
            "__dict__": fields,
            "__pydantic_fields_set__": set(fields),
            "__pydantic_extra__": {},
            "__pydantic_private__": None,
        }
    )
    return message


def with_plain_messages(encode: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wraps the platform's JSON encoder, so that it takes a message's fields as they are."""

    def default(value: Any) -> Any:
        is_plain = type(value) in _KINDS and not value.__pydantic_extra__
        return value.__dict__ if is_plain else encode(value)

    return default
