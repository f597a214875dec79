"""The channel that stores a thread's messages."""

from typing import Any

from langgraph.channels import DeltaChannel
from langgraph.graph.message import _messages_delta_reducer

_FIRST_SNAPSHOTS = 100
_GROWTH = 4


class Messages(DeltaChannel[Any]):
    """Merges by message id, and is stored as changes, with a snapshot of the list now and then.

    At a fixed interval, the snapshots would add up to the square of the thread's length. So a
    longer thread waits longer for the next one, and storage stays linear.
    """

    def __init__(
        self, reducer: Any = _messages_delta_reducer, typ: Any = list, **options: Any
    ) -> None:
        super().__init__(reducer, typ, **options)

    @property
    def snapshot_frequency(self) -> int:
        length = len(self.get()) if self.is_available() else 0
        return max(_FIRST_SNAPSHOTS, length // _GROWTH)

    @snapshot_frequency.setter
    def snapshot_frequency(self, value: int) -> None:
        """LangGraph sets it on each copy of the channel."""
