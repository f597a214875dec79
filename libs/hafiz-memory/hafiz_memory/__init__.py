"""Long-term memory for LangGraph apps. Start at client.py, or at middleware.py for an agent.

The code uses these words throughout:

- A *turn* is one message of the user's with its reply. Those are its two *sides*.
- A *line* is a fact, a rule or a lesson. A correction adds a *revision* of it.
- A *shelf* has the lines of one namespace. *Holdings* are the shelves, marks and turns of a scope.
- A *mark* is a small record that every read applies. A *tombstone* is the mark of one forget.
- A *gap* is a span that was taken out of a turn. A *hold* lists the pieces that are held back.
- A *sitting* is one conversation: a thread or, for turns that have none, a day.
- *Outside* text is what someone else may have written, such as a document or a tool's result.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .scope import Scope as Scope

if TYPE_CHECKING:
    from .caller import Caller as Caller
    from .client import MemoryClient as MemoryClient
    from .errors import NewerData as NewerData
    from .errors import Refused as Refused
    from .middleware import Memory as Memory
    from .records import EPISODIC as EPISODIC
    from .records import FACTS as FACTS
    from .records import KINDS as KINDS
    from .records import LESSONS as LESSONS
    from .records import RULES as RULES
    from .records import Kind as Kind
    from .records import Limits as Limits
    from .records import Line as Line
    from .records import Turn as Turn
    from .session import Write as Write

__version__ = "0.3.0"

# Loaded on first use, so that a command which needs only `Scope` does not wait for langchain.
_MODULES = {
    "caller": ["Caller"],
    "client": ["MemoryClient"],
    "errors": ["NewerData", "Refused"],
    "middleware": ["Memory"],
    "records": ["EPISODIC", "FACTS", "KINDS", "LESSONS", "RULES", "Kind", "Limits", "Line", "Turn"],
    "session": ["Write"],
}

if not TYPE_CHECKING:
    __all__ = ["Scope", *(name for names in _MODULES.values() for name in names)]

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
