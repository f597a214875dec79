"""What a forget will take. A preview is this plan, and nothing outside it goes.

naming.py and then repeats.py fill in a draft, and drafts.py turns that into a plan.
"""

from dataclasses import dataclass, field

from .formats import Json
from .marks import Hold, Tombstone
from .records import Line, Turn, key_of


@dataclass
class Loss:
    """What becomes of one memory."""

    memory: Line | Turn
    whole: bool = False
    goes: list[str] = field(default_factory=list)
    """The pieces that are deleted, if the rest stays."""
    held_back: list[str] = field(default_factory=list)
    """The pieces that may be repeats, which are kept out of sight until that is decided."""

    def to_json(self) -> Json:
        how = {"whole": self.whole, "goes": self.goes, "held_back": self.held_back}
        return self.memory.to_json() | how


@dataclass
class Plan:
    losses: list[Loss]
    linked: list[Line] = field(default_factory=list)
    """Facts and rules that may say the same. They were not named, so they stay."""
    tombstone: Tombstone | None = None
    hold: Hold | None = None

    def ids(self) -> dict[str, list[str]]:
        whole = [loss.memory for loss in self.losses if loss.whole]
        return {
            "forgotten": list(map(key_of, whole)),
            "episodes": [each.id for each in whole if isinstance(each, Turn)],
            "shortened": [key_of(loss.memory) for loss in self.losses if loss.goes],
            "held_back": [key_of(loss.memory) for loss in self.losses if loss.held_back],
            "linked": [line.revision for line in self.linked],
        }
