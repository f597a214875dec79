"""Procedural memory: the user's standing rules, which are in every prompt."""

from typing import Any

from langgraph.runtime import Runtime

from hafiz_memory import Write


async def write_rule(write: Write, runtime: Runtime[Any]) -> None:
    """Runs when `set_rule` has checked the rule against the user's words. Raise to refuse one."""
    assert runtime.store
    await runtime.store.abatch(write.puts)
    runtime.stream_writer({"remembered": write.summary})
