"""Episodic memory: each turn whole. It takes no model call."""

from typing import Any

from langgraph.runtime import Runtime

from hafiz_memory import Write


async def write_turn(write: Write, runtime: Runtime[Any]) -> None:
    """Runs as a turn ends. The turn and its entry in the keyword index go in one batch."""
    assert runtime.store
    await runtime.store.abatch(write.puts)
