"""What was read from a file, and what was not."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, model_validator

Json = dict[str, Any]
LeftOut = Counter[str]
"""How many there were of each thing that is not imported."""


@dataclass
class History:
    items: list[Any] = field(default_factory=list)
    conversations: int = 0
    left_out: LeftOut = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


class Exported(BaseModel):
    """A part of another product's export, where null stands for a field that is absent."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


def sendable(text: str) -> str:
    """Without NULs and halves of emoji, which exports hold and a request cannot."""
    return re.sub("[\0\ud800-\udfff]", "", text).strip()
