"""BM25 over folded character 4-grams, which match through Arabic and Persian affixes.

It is written here because BM25 libraries rebuild their whole index to add one text.
"""

import threading
from array import array
from functools import lru_cache
from typing import Self

import numpy as np
import ormsgpack

from hafiz_memory.text import words

_K1, _B = 1.2, 0.75
_ROW = np.dtype("<u4")


def grams(text: str) -> list[str]:
    return [gram for word in words(text) for gram in _word_grams(word)]


@lru_cache(maxsize=50_000)
def _word_grams(word: str) -> tuple[str, ...]:
    padded = f" {word} "
    return tuple(padded[start : start + 4] for start in range(max(1, len(padded) - 3)))


class KeywordIndex:
    """Texts by key. Adding or removing one costs only that text. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        # Occurrences are listed by word, which takes a fifth of the time and room of grams.
        self._rows_of_word: dict[str, bytearray] = {}
        self._words_of_gram: dict[str, str] = {}  # each word followed by a space
        self._lengths = array("I")  # by row; 0 once removed
        self._keys: list[str] = []
        self._rows: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    @property
    def removed(self) -> int:
        """How many removed texts still take up room."""
        return len(self._keys) - len(self._rows)

    def add(self, key: str, text: str) -> None:
        found = words(text)
        with self._lock:
            self.remove(key)
            row = self._rows[key] = len(self._keys)
            self._keys.append(key)
            self._lengths.append(sum(max(1, len(word) - 1) for word in found))  # in grams
            packed = row.to_bytes(_ROW.itemsize, "little")
            for word in found:
                self._rows_of(word).extend(packed)

    def remove(self, key: str) -> None:
        with self._lock:
            if (row := self._rows.pop(key, None)) is not None:
                self._lengths[row] = 0
                if self.removed > len(self):
                    self._compact()

    def search(self, query: str, limit: int) -> dict[str, float]:
        """The best keys, best first. A score of 1 is an average text that holds the whole query."""
        with self._lock:
            lengths = np.array(self._lengths)
            if not lengths.any():
                return {}
            damping = _K1 * (1 - _B + _B * lengths * len(self) / lengths.sum())
            wanted = list(dict.fromkeys(grams(query)))
            gram, rows, counts = self._occurrences(wanted, lengths)
            weights = self._idf(np.bincount(gram, minlength=len(wanted)))
            parts = weights[gram] * counts * (_K1 + 1) / (counts + damping[rows])
            scores, whole = np.bincount(rows, parts, len(lengths)), weights.sum()
            rows = np.flatnonzero(scores)
            best = rows[np.argsort(-scores[rows], kind="stable")[:limit]]
            return {self._keys[row]: float(scores[row] / whole) for row in best}

    def dump(self) -> bytes:
        """The index as bytes. Loading them is far faster than adding the texts again."""
        with self._lock:
            if self.removed:
                self._compact()
            tables = [self._rows_of_word, self._words_of_gram]
            return ormsgpack.packb([*tables, self._lengths.tolist(), self._keys])

    @classmethod
    def load(cls, data: bytes) -> Self:
        index = cls()
        rows_of_word, index._words_of_gram, lengths, index._keys = ormsgpack.unpackb(data)
        index._rows_of_word = {word: bytearray(rows) for word, rows in rows_of_word.items()}
        index._lengths = array("I", lengths)
        index._rows = {key: row for row, key in enumerate(index._keys)}
        return index

    def _rows_of(self, word: str) -> bytearray:
        if word not in self._rows_of_word:
            self._rows_of_word[word] = bytearray()
            for gram in _word_grams(word):
                self._words_of_gram[gram] = f"{self._words_of_gram.get(gram, '')}{word} "
        return self._rows_of_word[word]

    def _compact(self) -> None:
        """Forget the removed texts' rows, and the words that only they had."""
        kept = list(self._rows.values())
        renumbered = np.full(len(self._keys), -1)
        renumbered[kept] = range(len(kept))
        before, self._rows_of_word, self._words_of_gram = self._rows_of_word, {}, {}
        for word, packed in before.items():
            rows = renumbered[np.frombuffer(packed, _ROW)]
            if remaining := rows[rows >= 0].astype(_ROW).tobytes():
                self._rows_of(word).extend(remaining)
        self._lengths = array("I", [self._lengths[row] for row in kept])
        self._keys = list(self._rows)
        self._rows = {key: row for row, key in enumerate(self._keys)}

    def _occurrences(self, wanted: list[str], lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each text that holds one of the grams: which gram, the text's row, and how often."""
        packed = [
            b"".join(self._rows_of_word[word] for word in self._words_of_gram.get(gram, "").split())
            for gram in wanted
        ]
        rows, stride = np.frombuffer(b"".join(packed), _ROW), max(1, len(lengths))
        gram = np.arange(len(wanted)).repeat([len(each) // _ROW.itemsize for each in packed])
        pairs, counts = np.unique((gram * stride + rows)[lengths[rows] > 0], return_counts=True)
        return *np.divmod(pairs, stride), counts

    def _idf(self, texts: np.ndarray) -> np.ndarray:
        weights: np.ndarray = np.log(1 + (len(self) - texts + 0.5) / (texts + 0.5))
        return weights
