"""What the model gets when it searches or reads memory.

A tool's result goes into state, where it would outlive a forget. So it holds only references, and
their text is put into each request as it then stands.
"""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from langchain_core.messages import AnyMessage, ToolMessage

from . import prompts, recall, revisions
from .errors import refuse
from .excerpts import dated, day_of, excerpts
from .holdings import Holdings
from .recall import AnyHit, Hit, Span, scored_pieces
from .records import SIDES, Line, Turn, chronological, microseconds

_PAGE, _DEPTH, _READ_CHARS, _RESULTS_SHOWN = 20, 100, 12_000, 4


class Found(NamedTuple):
    summary: str
    spans: list[Span]
    """A line's has no length."""
    keep_layout: bool = False

    def as_result(self) -> tuple[str, dict[str, object]]:
        spans = [list(span) for span in self.spans]
        return self.summary, {"memories": spans} | ({"whole": True} if self.keep_layout else {})


async def search(
    memory: Holdings,
    query: str,
    since: str | None,
    until: str | None,
    page: int,
    zone: tzinfo,
    current: str,
) -> Found:
    """`current` is the turn in progress, which is no find."""
    hits = await recall.search(memory, query, _DEPTH) if query else []
    hits = [
        hit
        for hit in sorted(hits, key=lambda hit: not hit.close)
        if (since or "") <= day_of(hit.record, zone) <= (until or "~") and hit.record.id != current
    ]
    names = [hit.record.id for hit in hits]
    if since or until or not query:  # The rest of the period follows the matches, newest first.
        known = {*names, current}
        names += [n for n in await _period(memory, since, until, zone) if n not in known]
    shown, later = names[(page - 1) * _PAGE : page * _PAGE], names[page * _PAGE :]
    by_name: dict[str, AnyHit] = {hit.record.id: hit for hit in hits}
    unread = await memory.turns(name for name in shown if name not in by_name)
    by_name |= {name: Hit(turn) for name, turn in unread.items()}
    summary = f"{len(shown)} memories, newest first." if shown else "Nothing was found."
    if later:
        is_weak = query and not (later[0] in by_name and by_name[later[0]].close)
        more = "more, but none is a close match" if is_weak else f"more: ask for page {page + 1}"
        summary += f" There are {len(later)} {more}."
    return Found(summary, [span for name in shown for span in _best_spans(name, by_name.get(name))])


async def _period(
    memory: Holdings, since: str | None, until: str | None, zone: tzinfo
) -> list[str]:
    """The ids of the user's turns and lines of those days, newest first."""

    def midnight(day: str, later: int) -> float:
        start = datetime.combine(date.fromisoformat(day), time(), zone)
        return microseconds(start) + timedelta(days=later).total_seconds() * 1e6

    start, end = midnight(since or "0002-01-01", 0), midnight(until or "9998-01-01", 1) - 1
    rows = await memory.keywords.rows(start, end)
    found = [(row.when, row.order, row.id) for row in rows if row.id not in memory.marks.left]
    for shelf in memory.shelves[2:]:
        for line in shelf.current(memory.marks).values():
            if (
                line.status == "active"
                and start <= (at := microseconds(chronological(line)[0])) <= end
            ):
                found.append((at, 0, line.id))
    return [name for *_, name in sorted(found, reverse=True)]


def _best_spans(name: str, hit: AnyHit | None) -> list[Span]:
    if not (hit and isinstance(turn := hit.record, Turn)):
        return [Span(name, "text", 0, 0)]
    scored = (scored_pieces(Hit(turn, hit.match), side) for side in SIDES)
    return [span for each in scored for span in sorted(each, key=lambda s: -each[s])[:2]]


async def read(memory: Holdings, name: str, page: int) -> Found:
    for shelf in memory.shelves:
        if line := revisions.find(memory, shelf, name):  # With the turn in which it was said.
            said = line.source.turn if line.scope == "user" else None
            spans = [Span(said, side, 0, _READ_CHARS // 2) for side in SIDES if said]
            return Found("It reads:", [Span(line.id, "text", 0, 0), *spans], keep_layout=True)
    if not (turns := await memory.recallable((await memory.turns([name])).values())):
        refuse("unknown_id", f"No memory has the id {name}.")
    start, end = (page - 1) * _READ_CHARS, page * _READ_CHARS
    has_more = any(len(turns[0].side(side)) > end for side in SIDES)
    summary = f"Part of the turn. Page {page + 1} has more." if has_more else "The turn reads:"
    return Found(summary, [Span(name, side, start, end) for side in SIDES], keep_layout=True)


def results_in(messages: Sequence[AnyMessage]) -> list[ToolMessage]:
    """The last few results of searching and reading. Earlier ones are not shown again."""
    results = [m for m in messages if isinstance(m, ToolMessage) and isinstance(m.artifact, dict)]
    return [each for each in results if "memories" in each.artifact][-_RESULTS_SHOWN:]


async def with_found(
    memory: Holdings, messages: Sequence[AnyMessage], zone: tzinfo
) -> tuple[list[AnyMessage], list[Line | Turn]]:
    """The messages with the text of what searches found, and those memories."""
    texts, shown = {}, list[Line | Turn]()
    for result in results_in(messages):
        spans = [Span(*each) for each in result.artifact["memories"]]
        records = await _as_they_stand(memory, spans)
        corrected = {t for s in memory.shelves for t in prompts.constant(memory, s, zone).corrected}
        lines, is_whole = [str(result.text)], bool(result.artifact.get("whole"))
        for record in sorted(records, key=chronological, reverse=True):
            if isinstance(record, Line):
                lines.append(dated(record, memory.kinds, zone))
            else:
                remarks = ["since corrected"] * (record.id in corrected)
                lines += excerpts(record, spans, zone, remarks, keep_layout=is_whole)
        texts[result.tool_call_id] = "\n".join(lines)
        shown += records
    return [
        each.model_copy(update={"content": texts[each.tool_call_id]})
        if isinstance(each, ToolMessage) and each.tool_call_id in texts
        else each
        for each in messages
    ], shown


async def _as_they_stand(memory: Holdings, spans: Sequence[Span]) -> list[Line | Turn]:
    turns = await memory.turns(span.id for span in spans if span.end)
    names = {span.id for span in spans if not span.end}
    current = (shelf.current(memory.marks) for shelf in memory.shelves)
    lines = [each[name] for each in current for name in names & each.keys()]
    active = (line for line in lines if line.status == "active")
    return [*await memory.recallable(turns.values()), *active]
