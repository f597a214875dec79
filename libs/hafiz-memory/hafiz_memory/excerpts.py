"""How one memory is written for a model."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import tzinfo

from .recall import Span
from .records import MAX_LINE_CHARS, SIDES, Kind, Line, Turn, key_of, parse_time

LINE_OVERHEAD = 38
"""About the characters that an excerpt's id, day and speaker take."""
_RATED = {"down": "The user rated your reply down", "up": "The user rated your reply up"}


def name_of(record: Line | Turn) -> str:
    """A line goes by its revision, so that two edits of it can be seen to conflict."""
    return f"[{plain(key_of(record)[:80])}]"


def day_of(record: Line | Turn, zone: tzinfo) -> str:
    return parse_time(record.at).astimezone(zone).date().isoformat()


def told(line: Line) -> str:
    """A line that was put straight into the store may be of any length, so it is cut here."""
    text = line.text[:MAX_LINE_CHARS]
    if line.rating:
        text = f"{_RATED[line.rating]}, and said: {text}"
    when = f"When: {line.when[:MAX_LINE_CHARS]} → " if line.when else ""
    until = f" (until {line.valid_until})" if line.valid_until else ""
    return plain(f"{when}{text}{until}{' (vital)' * line.always}")


def dated(line: Line, kinds: Sequence[Kind], zone: tzinfo) -> str:
    label = next((kind.label for kind in kinds if kind.name == line.kind), "fact")
    whose = "" if line.scope == "user" else "team "
    return f"{name_of(line)} {day_of(line, zone)} {whose}{label}: {told(line)}"


def excerpts(
    turn: Turn,
    spans: Iterable[Span],
    zone: tzinfo,
    remarks: Collection[str] = (),
    *,
    keep_layout: bool = False,
) -> list[str]:
    """A line for each side of the turn that has one of the spans."""
    spans, lines = sorted(span for span in spans if span.id == turn.id), list[str]()
    for side, speaker in SIDES.items():
        whole, text, end = turn.side(side), "", 0
        for span in (span for span in spans if span.side == side):
            text += " … " * (span.start > end) + whole[max(span.start, end) : span.end]
            end = max(end, span.end)
        if not (whole and end):
            continue
        text += " …" * (end < len(whole))
        if side == "reply" and turn.rating == "down":
            text = "(a reply that the user rated down, so it is not shown)"
        text = indented(text) if keep_layout else plain(text)
        if side == "text":
            speaker = "others, by name" if turn.speakers else speaker
        if not lines:  # They must show when the reply is all that does.
            text += _remarks(turn, remarks)
        lines.append(f"{name_of(turn)} {day_of(turn, zone)} {speaker}: {text}")
    return lines


def opening_of(text: str, span: Span, length: int) -> Span:
    """The start of a span of the text, up to the end of a word."""
    if span.end - span.start <= length:
        return span
    space = text.rfind(" ", span.start + length // 2, span.start + length)
    return span._replace(end=space if space > 0 else span.start + length)


def plain(text: str) -> str:
    """On one line, so that it can neither pose as a heading nor close the notes around it."""
    return inert(" ".join(text.split()))


def indented(text: str) -> str:
    """With its lines and tabs, as code and tables need. The margin keeps it from posing as ours."""
    lines = inert(text).splitlines()
    return "".join(f"\n    {line}" for line in lines) if len(lines) > 1 else inert(text.strip())


def inert(text: str) -> str:
    return re.sub(r"<(?=/?\s*notes)", "‹", text, flags=re.IGNORECASE)


def _remarks(turn: Turn, given: Collection[str]) -> str:
    steps = [f"{step.tool} {step.outcome}" for step in turn.steps]
    remarks = [*given, *(steps if any(step.endswith(" failed") for step in steps) else [])]
    remarks += ["the turn failed"] * (turn.outcome == "failed")
    return f" ({plain('; '.join(remarks))[:300]})" if remarks else ""
