"""The handbook of an imaginary company, in three languages, to try Hafiz on."""

from pathlib import Path

HANDBOOK = Path(__file__).parent / "handbook"
