"""Which excerpts of earlier conversations follow a message, and how much room they get."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import tzinfo

from .excerpts import LINE_OVERHEAD, day_of, excerpts, opening_of
from .holdings import Holdings
from .recall import Hit, Span, scored_pieces
from .records import SIDES, Side, Turn, chronological
from .scores import Match
from .text import fingerprint

_OPENING = 130  # characters of a message that is shown only to say what it was about
_HEADINGS = 130
# Some turn of a long history is always a little like the message. So a guess gets the room of a
# few lines, and the room grows to the whole as the best match goes from doubtful to sure.
_GUESS_ROOM = 1_300
_DOUBTFUL, _SURE = 0.5, 0.64
_BY_KEYWORDS = 0.35  # The share of a message's words that is sure, in a store with no index.
_RARE = 0.5  # the rarity of a word that 30 pieces of 3,000 have
_USERS_SHARE = 0.72  # Replies are so long that they would leave the user's side no room.


class Past:
    """The excerpts of one prompt."""

    def __init__(
        self, in_sight: Collection[str], said: Collection[str], zone: tzinfo, room: float
    ) -> None:
        """The turns `in_sight`, and the texts whose fingerprint is in `said`, are left out."""
        self._in_sight, self._said, self._zone, self._room = in_sight, said, zone, room
        self._turns: dict[str, Turn] = {}
        self._last: list[Span] = []
        self._skipped = 0
        self._matching: list[Span] = []
        self._shown_in: dict[str, str] = {}
        """The turn that shows a text, by the text's fingerprint."""
        self._also_on = defaultdict[str, dict[str, str]](dict)
        """For a turn that is shown, the day of each other turn that says the same."""
        self._used = _HEADINGS

    @property
    def turns(self) -> list[Turn]:
        return sorted(self._turns.values(), key=chronological)

    async def add_last_conversation(self, memory: Holdings) -> None:
        """The start of its first message, and of both sides of its last turn."""
        hidden = {*self._in_sight, *memory.marks.left}
        rows = [row for row in await memory.keywords.latest(100) if row.id not in hidden]
        own = [row.id for row in rows if row.sitting == rows[-1].sitting]
        turns = await memory.recallable((await memory.turns(own[:1] + own[-1:])).values())
        self._skipped = max(len(own) - 2, 0)
        sides: list[tuple[Turn, Side]] = [(turn, "text") for turn in turns]
        for turn, side in [*sides, *((turn, "reply") for turn in turns[-1:])]:
            if (span := _opening(turn, side)).end:
                self._last.append(span)
                self._turns[turn.id] = turn
                self._used += _cost(span)

    def add_matches(self, hits: Sequence[Hit[Turn]]) -> None:
        """The best pieces that fit, first of the user's side and then of the assistant's."""
        has_meaning = any(hit.match.meaning for hit in hits)
        hits = _worth_showing([hit for hit in hits if hit.record.id not in self._in_sight])
        by_id = {hit.record.id: hit for hit in hits}
        sureness = _sureness([hit.match for hit in hits], has_meaning)
        room = min(self._room, _GUESS_ROOM + sureness * (self._room - _GUESS_ROOM))
        scored = {
            side: {span: n for hit in hits for span, n in scored_pieces(hit, side).items()}
            for side in SIDES
        }
        texts, replies = (sorted(each, key=lambda s: -each[s]) for each in scored.values())
        users_room = self._used + _USERS_SHARE * (room - self._used)
        # The best turn comes first, by whichever side of it matches, so that it fits a small room.
        first = [_best_piece(hit) for hit in hits[:1]]
        for spans, limit in ((first, room), (texts, users_room), (replies, room), (texts, room)):
            for span in spans:
                self._offer(by_id[span.id], span, min(limit, room))

    def _offer(self, hit: Hit[Turn], span: Span, limit: float) -> None:
        turn, wanted = hit.record, [(hit.record, span)]
        if span.side == "reply" and self._used + span.end - span.start > limit:
            return  # There are hundreds of these, and their fingerprints take time.
        if (mark := fingerprint(turn.side(span.side)[span.start : span.end])) in self._said:
            return
        if shown_in := self._shown_in.get(mark):  # What was said twice was not said once.
            if span.side == "text" and turn.id not in (shown_in, *self._also_on[shown_in]):
                self._also_on[shown_in][turn.id] = day_of(turn, self._zone)
                self._used += len("2025-01-01, ")
            return
        after = hit.next if span.side == "reply" else None
        if after and after.text and not (after.id in self._turns or after.id in self._in_sight):
            wanted.append((after, _opening(after, "text")))  # It may say that the reply was wrong.
        cost = sum(_cost(each) for _, each in wanted)
        cost -= sum(each.end for each in self._last if each[:3] == span[:3])
        if any(each[:2] == span[:2] for each in (*self._last, *self._matching)):
            cost -= LINE_OVERHEAD - len(" … ")  # It joins a line that is there.
        if self._used + cost <= limit:
            self._used += cost
            self._shown_in[mark] = turn.id
            self._turns |= {each.id: each for each, _ in wanted}
            self._matching += [each for _, each in wanted]

    def written(self, corrected: Collection[str | None]) -> list[str]:
        """`corrected` has the turns that gave a fact which has since been replaced."""
        # What matches in the last conversation's ends is shown with them, and not twice.
        ends = {span.id for span in self._last}
        last = [*self._last, *(span for span in self._matching if span.id in ends)]
        earlier = [span for span in self._matching if span.id not in ends]
        between = f" (the {self._skipped} turns between are not shown)" * bool(self._skipped)
        parts = []
        for heading, spans in (
            ("From earlier conversations, oldest first:", earlier),
            (f"The last conversation began and ended so{between}:", last),
        ):
            parts += [heading] * bool(spans)
            for turn in self.turns:
                remarks = ["since corrected"] * (turn.id in corrected) + self._repeats(turn)
                parts += excerpts(turn, spans, self._zone, remarks)
        return parts

    def _repeats(self, turn: Turn) -> list[str]:
        days = sorted(self._also_on[turn.id].values())
        listed = ", ".join(days[-20:]) + " and earlier" * (len(days) > 20)
        return [f"found {len(days) + 1} times: also said on {listed}"] * bool(days)


def _sureness(matches: Sequence[Match], has_meaning: bool) -> float:
    """From 0 to 1: whether the message is about the user's history."""
    shared = [min(match.keywords, 1) * min(match.rarity, 1) for match in matches]
    if not (has_meaning and matches):
        return min(max(shared, default=0) / _BY_KEYWORDS, 1) ** 2
    best = max(match.meaning + words / 4 for match, words in zip(matches, shared, strict=True))
    return min(max((best - _DOUBTFUL) / (_SURE - _DOUBTFUL), 0), 1)


def _worth_showing(hits: Sequence[Hit[Turn]]) -> list[Hit[Turn]]:
    """Those that match or share a rare word, and those of the same sittings."""
    sittings = {hit.record.sitting for hit in hits if hit.close or hit.match.rarity >= _RARE}
    return [hit for hit in hits if hit.record.sitting in sittings]


def _best_piece(hit: Hit[Turn]) -> Span:
    """The one with most of the message's words or, if none has any, the user's first."""
    shares = hit.match.shares
    side = max(shares, key=shares.__getitem__).side if shares else "text"
    scores = scored_pieces(hit, side) or scored_pieces(hit, "reply")
    return max(scores, key=scores.__getitem__)


def _opening(turn: Turn, side: Side) -> Span:
    text = turn.side(side)
    return opening_of(text, Span(turn.id, side, 0, len(text)), _OPENING)


def _cost(span: Span) -> int:
    return span.end - span.start + LINE_OVERHEAD
