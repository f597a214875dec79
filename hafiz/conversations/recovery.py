"""Bringing back the turns that a summary replaced in a thread of format 3 or earlier.

The thread's older checkpoints hold them until they are pruned. A graph or a server reads those
from the checkpointer, and a client through the API.
"""

from collections.abc import AsyncIterator, Mapping
from itertools import takewhile
from typing import Any

from langchain_core.messages import AnyMessage
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.config import get_config
from langgraph_sdk.client import LangGraphClient

from hafiz.conversations.channel import Messages

_PAGE = 100

Message = Any
"""An object in a graph, and a dictionary for a client."""


def may_lack_turns(values: Mapping[str, Any]) -> bool:
    """Whether a thread's last turn began in a format in which summaries replaced messages."""
    return values.get("version", 1) < 4 or "format" in (values.get("turn") or {})


async def in_run(
    thread: str | None, messages: list[AnyMessage], last_turn: Mapping[str, Any]
) -> list[AnyMessage]:
    """The whole conversation, from inside a graph. Its last old question gets the turn's time."""
    if thread and (saver := get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER)):
        messages = await from_checkpointer(saver, thread, messages)
    for message in messages:
        if message.id == last_turn.get("message") and "started_at" in last_turn:
            message.additional_kwargs.setdefault("at", last_turn["started_at"])
    return messages


async def from_checkpointer(
    saver: BaseCheckpointSaver[Any], thread: str, messages: list[AnyMessage]
) -> list[AnyMessage]:
    """The messages, with what their summary replaced. The same list if nothing can be found."""
    return await _recovered(messages, _saved_versions(saver, thread))


async def from_api(sdk: LangGraphClient, thread: str, state: Mapping[str, Any]) -> list[Message]:
    """All the messages of a thread, given its state or the row that a search lists."""
    values = state.get("values") or {}
    messages: list[Message] = values.get("messages", [])
    if not may_lack_turns(values):
        return messages
    return await _recovered(messages, _served_versions(sdk, thread))


async def saved_messages(
    saver: BaseCheckpointSaver[Any], saved: CheckpointTuple
) -> list[AnyMessage]:
    """The messages as they were at one checkpoint."""
    if (snapshot := saved.checkpoint["channel_values"].get("messages")) is not None:
        return list(Messages().from_checkpoint(snapshot).get())
    history = await saver.aget_delta_channel_history(config=saved.config, channels=["messages"])
    channel = Messages().from_checkpoint(history["messages"].get("seed"))
    channel.replay_writes(history["messages"]["writes"])
    return list(channel.get())


def starts_with_summary(messages: list[Message]) -> bool:
    extras = _field(messages[0], "additional_kwargs") if messages else None
    return bool(extras and extras.get("lc_source") == "summarization")


async def _recovered(
    messages: list[Message], versions: AsyncIterator[list[Message]]
) -> list[Message]:
    """`versions` has the messages at each earlier checkpoint of this branch, newest first."""
    if not starts_with_summary(messages):
        return messages
    after: list[Message] = []
    async for before in versions:
        if _ids(before[:1]) != _ids(messages[:1]) and after and before:
            messages, after = [*_replaced(before, [*after, *messages]), *messages[1:]], []
            if not starts_with_summary(messages):
                break
        if _ids(before[:1]) == _ids(messages[:1]):
            after = before
    return messages


def _replaced(before: list[Message], later: list[Message]) -> list[Message]:
    """The messages that a summary replaced: those of `before`, up to the first that `later` has.

    Whatever came after that one is still in the thread, or was removed on purpose. System messages
    do not count as that first one, since a summary kept them wherever they stood.
    """
    spoken = _ids([each for each in later if _field(each, "type") != "system"])
    start, known = takewhile(lambda each: _field(each, "id") not in spoken, before), _ids(later)
    return [each for each in start if _field(each, "id") not in known]


async def _saved_versions(
    saver: BaseCheckpointSaver[Any], thread: str
) -> AsyncIterator[list[Message]]:
    config: Any = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
    seen = None
    while config and (saved := await saver.aget_tuple(config)):
        if (version := saved.checkpoint["channel_versions"].get("messages")) != seen:
            yield await saved_messages(saver, saved)
        config, seen = saved.parent_config, version


async def _served_versions(sdk: LangGraphClient, thread: str) -> AsyncIterator[list[Message]]:
    """The API lists the checkpoints of all branches, so this follows their parents."""
    wanted, page = None, list[Any](await sdk.threads.get_history(thread, limit=_PAGE))
    while page:
        for state in page:
            if wanted in (None, state["checkpoint"]["checkpoint_id"]):
                yield (state["values"] or {}).get("messages", [])
                if not (wanted := (state["parent_checkpoint"] or {}).get("checkpoint_id")):
                    return
        # The API's schema asks for a checkpoint, and the local servers read it as a run's config.
        last = {"checkpoint_id": page[-1]["checkpoint"]["checkpoint_id"]}
        before: Any = last | {"configurable": last}
        page = await sdk.threads.get_history(thread, limit=_PAGE, before=before)


def _ids(messages: list[Message]) -> set[str]:
    return {_field(each, "id") for each in messages}


def _field(message: Message, name: str) -> Any:
    return message.get(name) if isinstance(message, dict) else getattr(message, name)
