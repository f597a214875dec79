"""Semantic memory: facts and preferences, a line each."""

from typing import Any

from langgraph.runtime import Runtime

from hafiz_memory import Write


async def write_fact(write: Write, runtime: Runtime[Any]) -> None:
    """Runs when `remember` has checked the fact against the user's words.

    A correction is a new revision, so this is one put, and nothing is overwritten.
    """
    assert runtime.store
    await runtime.store.abatch(write.puts)
    runtime.stream_writer({"remembered": write.summary})
