"""A segment is the keyword index of some turns. It holds hashes of their terms, and no text."""

import base64
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import orjson

from .records import SIDES, Turn, clock, microseconds, parse_time
from .terms import terms
from .text import pieces

POSTING = np.dtype([("term", "<u4"), ("row", "<u2"), ("piece", "<u2"), ("weight", "u1")])
"""A term in one piece of one turn. `piece` is twice the piece's number, plus 1 in a reply."""
FULL_WEIGHT = 100
"""The weight of a term that a piece of usual length has once."""

_K1, _B, _USUAL_TERMS = 1.2, 0.75, 22


class Row(NamedTuple):
    """One turn of a segment. Rows sort by time."""

    when: int
    order: int
    id: str
    sitting: int
    checksum: int
    """Of its text, which shows whether the turn has changed since."""
    chars: int
    pieces: int
    written: int


def checksum(turn: Turn) -> int:
    return zlib.crc32(f"{turn.text}\0{turn.reply}".encode(errors="replace"))


def sitting_of(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


def weighted(found: Sequence[int]) -> dict[int, int]:
    """BM25's weight for each term of one piece."""
    damping = _K1 * (1 - _B + _B * len(found) / _USUAL_TERMS)
    return {
        term: 5 * round(FULL_WEIGHT / 5 * count * (_K1 + 1) / (count + damping))
        for term, count in Counter(found).items()
    }


@dataclass(frozen=True)
class Segment:
    rows: list[Row]
    postings: np.ndarray

    @classmethod
    def of(cls, turns: Iterable[Turn]) -> Self:
        rows: list[Row] = []
        postings: list[tuple[int, int, int, int]] = []
        written = clock()
        for number, turn in enumerate(turns):
            at, count = parse_time(turn.at), 0
            day = terms(f"{at.day} {at:%B %Y}")  # so that "in May" finds it
            for is_reply, text in enumerate(map(turn.side, SIDES)):
                for piece, (start, end) in enumerate(pieces(text)[:30_000]):
                    found = weighted(
                        terms(text[start:end]) + (day if piece + is_reply == 0 else [])
                    )
                    postings += [(t, number, 2 * piece + is_reply, w) for t, w in found.items()]
                    count += 1
            place = microseconds(at), turn.order, turn.id, sitting_of(turn.sitting)
            size = len(turn.text) + len(turn.reply)
            rows.append(Row(*place, checksum(turn), size, count, written))
        return cls(rows, np.array(postings, POSTING))

    @classmethod
    def merged(cls, segments: Sequence[Self], keep: Callable[[Row], bool] = bool) -> Self:
        """One segment with the latest row of each turn."""
        latest = {
            row.id: row
            for row in sorted((r for s in segments for r in s.rows), key=lambda row: row.written)
            if keep(row)
        }
        rows, parts = sorted(latest.values()), []
        numbers = {row.id: number for number, row in enumerate(rows)}
        for segment in segments:
            new = np.array([numbers[r.id] if latest.get(r.id) is r else -1 for r in segment.rows])
            postings = segment.postings[new[segment.postings["row"]] >= 0]
            postings["row"] = new[postings["row"]]
            parts.append(postings)
        return cls(rows, np.concatenate(parts))

    def shards(self, count: int) -> list[str]:
        """Its postings, split by term, so that a query reads only the shards of its own."""
        each = self.postings
        shard = each["term"] % count
        order = np.lexsort((each["piece"], each["row"], each["term"], shard))
        ends = np.searchsorted(shard[order], np.arange(1, count))
        return [_packed_postings(part) for part in np.split(each[order], ends)]


def with_terms(postings: np.ndarray, wanted: Collection[int]) -> np.ndarray:
    """The postings of a query's few terms. For so few, `np.isin` is several times slower."""
    return np.asarray(postings[(postings["term"] == np.array([*wanted], "<u4")[:, None]).any(0)])


def packed_rows(rows: Sequence[Row]) -> str:
    return _packed(orjson.dumps([list(column) for column in zip(*rows, strict=True)]))


def unpacked_rows(text: str) -> list[Row]:
    return list(map(Row, *orjson.loads(_unpacked(text))))


def _packed_postings(postings: np.ndarray) -> str:
    """Byte by byte across the postings, as like bytes then stand together and compress well."""
    return _packed(
        np.frombuffer(postings.tobytes(), "u1").reshape(-1, POSTING.itemsize).T.tobytes()
    )


def unpacked_postings(shards: Iterable[str]) -> np.ndarray:
    planes = (np.frombuffer(_unpacked(each), "u1").reshape(POSTING.itemsize, -1) for each in shards)
    return np.frombuffer(b"".join(each.T.tobytes() for each in planes), POSTING)


def _packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def _unpacked(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))
