"""What the model gets when it searches or reads memory.

A tool's result goes into state, where it would outlive a forget. So it holds only references, and
their text is put into each request as it then stands.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import Literal, NamedTuple, TypeVar

from langchain_core.messages import AnyMessage, ToolMessage

from . import prompts, recall, revisions, timeline
from .errors import refuse
from .excerpts import LINE_OVERHEAD, dated, day_of, excerpts, opening_of, plain
from .holdings import Holdings
from .recall import AnyHit, Hit, Span, scored_pieces
from .records import SIDES, Line, Turn, chronological, key_of
from .terms import terms
from .text import sentences

_PAGE, _PAGE_CHARS = 20, 6_000
_OUTLINE_PAGE, _OUTLINE_CHARS = 40, 160
_DEPTH, _READ_CHARS, _RESULTS_SHOWN = 100, 12_000, 4
_ONLY_THE_USER = " Replies are left out, and long messages cut: read_memory has them."

T = TypeVar("T")
Order = Literal["best first", "oldest first", "newest first"]


class Found(NamedTuple):
    summary: str
    spans: list[Span]
    """In the order in which they are shown. A line's has no length."""
    keep_layout: bool = False
    is_ranked: bool = False
    """Whether they are not in order of time."""

    def as_result(self) -> tuple[str, dict[str, object]]:
        spans = [list(span) for span in self.spans]
        how = {"whole": self.keep_layout, "ranked": self.is_ranked}
        return self.summary, {"memories": spans} | {name: True for name in how if how[name]}


async def search(
    memory: Holdings,
    query: str,
    since: str | None,
    until: str | None,
    page: int,
    zone: tzinfo,
    current: str,
    *,
    outline: bool = False,
) -> Found:
    """`current` is the turn in progress, which is left out of the results."""
    period = timeline.period_of(since, until, zone)
    if not query:
        entries = [each for each in await timeline.entries(memory, period) if each.id != current]
        if since or until or outline:
            return await _outline_of_period(memory, entries, page, zone)
        return await _latest(memory, entries, page)
    hits = await recall.search(memory, query, _DEPTH, period)
    await recall.discount_vague(memory, hits, _DEPTH)
    if not (hits := [hit for hit in hits if hit.close and hit.record.id != current]):
        advice = "Try other words, or list a period with an empty query."
        return Found(f"Nothing matches. {advice}", [])
    return _outline_of_subject(hits, query, page) if outline else _matches(hits, page)


def _matches(hits: Sequence[AnyHit], page: int) -> Found:
    """A page has as many as fit, so a few long turns or many short ones."""
    pages, size = [list[list[Span]]()], 0
    for spans in map(_best_spans, hits):
        cost = sum(span.end - span.start + LINE_OVERHEAD for span in spans)
        if len(pages[-1]) == _PAGE or size + cost > _PAGE_CHARS:
            pages.append([])
            size = 0
        pages[-1].append(spans)
        size += cost
    shown = pages[page - 1] if page <= len(pages) else []
    summary = _summary(len(shown), "best first", sum(map(len, pages[page:])), page)
    return Found(summary, [span for spans in shown for span in spans], is_ranked=True)


def _outline_of_subject(hits: Sequence[AnyHit], query: str, page: int) -> Found:
    """The best matches, each in a few of the user's words."""
    hits = [hit for hit in hits if hit.record.text]
    shown = sorted(_page_of(hits, page, _OUTLINE_PAGE), key=lambda hit: chronological(hit.record))
    later = len(hits[page * _OUTLINE_PAGE :])
    summary = _summary(len(shown), "oldest first", later, page)
    summary += " Those match less well, and may be of any date." * bool(later)
    return Found(summary + _ONLY_THE_USER * bool(shown), [_gist(hit, query) for hit in shown])


def _gist(hit: AnyHit, query: str) -> Span:
    """A short line, from the sentence of the best piece that has most of the query's words."""
    text, best, wanted = hit.record.text, _best_spans(hit)[0], set(terms(query))
    if len(piece := text[best.start : best.end]) > _OUTLINE_CHARS:
        start, _ = max(sentences(piece), key=lambda at: len(wanted & {*terms(piece[slice(*at)])}))
        best = best._replace(start=best.start + start)
    return opening_of(text, best, _OUTLINE_CHARS)


async def _outline_of_period(
    memory: Holdings, entries: Sequence[timeline.Entry], page: int, zone: tzinfo
) -> Found:
    """Each page is drawn from the whole period, and together they hold all of it."""
    shown = sorted(_page_of(timeline.broadest_first(entries), page, _OUTLINE_PAGE))
    later = len(entries[page * _OUTLINE_PAGE :])
    summary = _summary(len(shown), "oldest first", later, page)
    if later:
        times = (datetime.fromtimestamp(e.when / 1e6, UTC) for e in (entries[0], entries[-1]))
        first, last = (each.astimezone(zone).date() for each in times)
        summary += f" This is a sample from {first} to {last}. A shorter period shows more of each."
    turns, spans = await memory.turns(each.id for each in shown), []
    for name in (each.id for each in shown):
        text = turns[name].text if name in turns else ""
        spans.append(opening_of(text, Span(name, "text", 0, len(text)), _OUTLINE_CHARS))
    return Found(summary + _ONLY_THE_USER * bool(shown), spans)


async def _latest(memory: Holdings, entries: Sequence[timeline.Entry], page: int) -> Found:
    names = [each.id for each in _page_of(entries[::-1], page, _PAGE)]
    turns = await memory.turns(names)
    spans = [
        span
        for name in names
        for span in (_best_spans(Hit(turns[name])) if name in turns else [Span(name, "text", 0, 0)])
    ]
    return Found(_summary(len(names), "newest first", len(entries[page * _PAGE :]), page), spans)


def _page_of(items: Sequence[T], page: int, size: int) -> Sequence[T]:
    return items[(page - 1) * size : page * size]


def _summary(shown: int, order: Order, later: int, page: int) -> str:
    if not shown:
        return "Nothing was found." if page == 1 else "There are no more."
    more = f" There are {later} more: ask for page {page + 1}." * bool(later)
    return f"{shown} {'memory' if shown == 1 else 'memories'}, {order}.{more}"


def _best_spans(hit: AnyHit) -> list[Span]:
    """The best piece of each side, the user's first."""
    if not isinstance(turn := hit.record, Turn):
        return [Span(turn.id, "text", 0, 0)]
    scored = (scored_pieces(Hit(turn, hit.match), side) for side in SIDES)
    return [max(each, key=each.__getitem__) for each in scored if each]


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
        for record in records:
            if isinstance(record, Line):
                lines.append(dated(record, memory.kinds, zone))
            else:
                remarks = ["since corrected"] * (record.id in corrected)
                lines += excerpts(record, spans, zone, remarks, keep_layout=is_whole)
        if result.artifact.get("ranked"):
            lines += _order_within_days(records, zone)
        texts[result.tool_call_id] = "\n".join(lines)
        shown += records
    return [
        each.model_copy(update={"content": texts[each.tool_call_id]})
        if isinstance(each, ToolMessage) and each.tool_call_id in texts
        else each
        for each in messages
    ], shown


def _order_within_days(records: Sequence[Line | Turn], zone: tzinfo) -> list[str]:
    """A memory shows only its day, which does not tell which of two is the newer."""
    days = defaultdict(list)
    for record in sorted(records, key=chronological):
        days[day_of(record, zone)].append(plain(key_of(record)[:80]))
    return [f"Order on {day}: {', then '.join(ids)}" for day, ids in days.items() if len(ids) > 1]


async def _as_they_stand(memory: Holdings, spans: Sequence[Span]) -> list[Line | Turn]:
    turns = await memory.turns(span.id for span in spans if span.end)
    names = {span.id for span in spans if not span.end}
    current = (shelf.current(memory.marks) for shelf in memory.shelves)
    lines = [each[name] for each in current for name in names & each.keys()]
    active = (line for line in lines if line.status == "active")
    records: list[Line | Turn] = [*await memory.recallable(turns.values()), *active]
    order = [span.id for span in spans]
    return sorted(records, key=lambda record: order.index(record.id))
