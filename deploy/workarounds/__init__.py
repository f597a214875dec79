"""Where Aegra differs from LangGraph Platform, and the patches that close each gap.

tests/scale/aegra/test_stock.py shows each gap on the pinned version. When one of those tests fails
after an upgrade, Aegra has closed that gap, and the patch can go.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

WORKAROUNDS = ("config", "auth", "strategies", "queue", "storage", "loopback", "errors", "limits")


def wrap(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    """Replace one of Aegra's functions. The replacement gets the original as its first argument."""
    setattr(owner, name, partial(replacement, getattr(owner, name)))
