"""What must be kept of a thread's history before its older checkpoints can go."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AnyMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from hafiz.conversations import recovery


async def rebuilt(
    saver: BaseCheckpointSaver[Any],
    latest: CheckpointTuple,
    own_graph: str,
    channels: Mapping[str, Mapping[str, Any]],
) -> dict[str, Any]:
    """The fields that a checkpoint lacks, as a DeltaChannel is stored as changes.

    `channels` has each graph's, since others than the thread's own may have run on it too.
    """
    stored, own = latest.checkpoint["channel_values"], channels[own_graph]
    if "version" in stored and "version" in own:
        # This refuses a newer release's thread, whose history may hold unknown fields.
        own["version"].from_checkpoint(stored["version"])
    values = {}
    for name in latest.checkpoint["channel_versions"].keys() - stored.keys():
        specs = (each.get(name) for each in (own, *channels.values()))
        if spec := next((each for each in specs if isinstance(each, DeltaChannel)), None):
            history = await saver.aget_delta_channel_history(config=latest.config, channels=[name])
            channel = spec.from_checkpoint(history[name].get("seed"))
            channel.replay_writes(history[name]["writes"])
            values[name] = channel.get()
    if own_graph == "assistant" and (messages := await recovered(saver, latest)):
        values["messages"] = messages
    return values


async def recovered(
    saver: BaseCheckpointSaver[Any], latest: CheckpointTuple
) -> list[AnyMessage] | None:
    """The whole conversation, if only the history holds turns that an old summary replaced."""
    if not recovery.may_lack_turns(latest.checkpoint["channel_values"]):
        return None
    messages = await recovery.saved_messages(saver, latest)
    thread = latest.config["configurable"]["thread_id"]
    whole = await recovery.from_checkpointer(saver, thread, messages)
    return None if whole is messages else whole
