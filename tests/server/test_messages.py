"""The server's shortcuts for messages give what the libraries give."""

import orjson
import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from pydantic import BaseModel

from hafiz.server.messages import Serializer, with_plain_messages

MESSAGES = [
    HumanMessage([{"type": "text", "text": "سلام"}], id="1", additional_kwargs={"at": "noon"}),
    HumanMessage("With a field of its own", mood="glad"),
    AIMessage("", tool_calls=[{"name": "add", "args": {"n": 1}, "id": "c"}], name="assistant"),
    ToolMessage("2", tool_call_id="c", artifact={"citations": [], 3: None}, status="error"),
    RemoveMessage("1"),
]


class Foreign(BaseModel):
    name: str


@pytest.mark.parametrize("value", [MESSAGES, _DeltaSnapshot(MESSAGES), [Foreign(name="blocked")]])
def test_a_value_loads_as_with_the_stock_serializer(value):
    stock = JsonPlusSerializer(allowed_msgpack_modules=None)
    stored = stock.dumps_typed(value)
    loaded = Serializer(allowed_msgpack_modules=None).loads_typed(stored)
    assert loaded == stock.loads_typed(stored)
    assert stock.dumps_typed(loaded) == stock.dumps_typed(stock.loads_typed(stored))


def test_a_loaded_message_can_be_copied_and_changed():
    serializer = Serializer(allowed_msgpack_modules=None)
    message = serializer.loads_typed(serializer.dumps_typed(AIMessage("Hi")))
    message.id = "new"
    assert message.model_copy(update={"content": "Bye"}, deep=True) == AIMessage("Bye", id="new")


def test_messages_give_the_same_json():
    def dumped(default):
        return orjson.dumps(MESSAGES, default=default, option=orjson.OPT_NON_STR_KEYS)

    assert dumped(with_plain_messages(BaseModel.model_dump)) == dumped(BaseModel.model_dump)
