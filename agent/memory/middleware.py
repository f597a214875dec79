"""The library's `Memory` middleware, with this project's writers."""

from collections.abc import Awaitable, Callable
from typing import Any

import hafiz_memory
from agent.memory.episodic import write_turn
from agent.memory.procedural import write_rule
from agent.memory.semantic import write_fact
from hafiz_memory import EPISODIC, FACTS, KINDS, RULES, Caller, Write

QueueReflection = Callable[[Caller, Any, dict[str, Any]], Awaitable[None]]


class Memory(hafiz_memory.Memory):
    """Takes the options of `hafiz_memory.Memory`, and one more.

    Args:
        queue_reflection: Starts the `reflect` graph later, with the given input.
    """

    def __init__(self, *, queue_reflection: QueueReflection | None = None, **options: Any) -> None:
        async def end_turn(write: Write, runtime: Any) -> None:
            await write_turn(write, runtime)
            if queue_reflection:
                await queue_reflection(write.caller, runtime, {})

        own_kinds = {kind.name: write_fact for kind in options.get("kinds", KINDS)}
        writers = {FACTS.name: write_fact, RULES.name: write_rule, EPISODIC: end_turn}
        super().__init__(writers=own_kinds | writers, **options)
        self.queue_reflection = queue_reflection
