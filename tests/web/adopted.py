"""The `memory` graph of a project that has declared a kind of its own."""

from agent import remembering
from agent.context import Context
from agent.memory.graphs import memory_graph
from agent.memory.middleware import Memory
from hafiz_memory import KINDS, Kind

DECISIONS = Kind("design_decisions", "decision", "What the user has decided")

memory = memory_graph(
    Memory(caller=remembering.caller, limits=remembering.limits, kinds=[*KINDS, DECISIONS]), Context
)
