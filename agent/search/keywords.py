"""BM25 over folded character 4-grams, which match through Arabic and Persian affixes.

Every turn adds a memory, and BM25 libraries rebuild their whole index to add one text.
"""

import math
import threading
from array import array
from collections import defaultdict
from functools import lru_cache

import numpy as np

from store_config.text import words

_K1, _B = 1.2, 0.75


def grams(text: str) -> list[str]:
    return [gram for word in words(text) for gram in _word_grams(word)]


@lru_cache(maxsize=50_000)
def _word_grams(word: str) -> tuple[str, ...]:
    padded = f" {word} "
    return tuple(padded[start : start + 4] for start in range(max(1, len(padded) - 3)))


class KeywordIndex:
    """Texts by key. Adding or removing one costs only that text. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Occurrences are listed by word, which takes a fifth of the time and room of grams.
        self._rows_of_word: dict[str, array[int]] = {}
        self._words_of_gram: defaultdict[str, list[array[int]]] = defaultdict(list)
        self._lengths = array("I")  # by row; 0 once removed
        self._keys: list[str] = []
        self._rows: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def removed(self) -> int:
        """How many removed texts still take up room."""
        return len(self._keys) - len(self._rows)

    def add(self, key: str, text: str) -> None:
        self.remove(key)
        found = words(text)
        with self._lock:
            row = self._rows[key] = len(self._keys)
            self._keys.append(key)
            self._lengths.append(sum(max(1, len(word) - 1) for word in found))  # in grams
            for word in found:
                if (rows := self._rows_of_word.get(word)) is None:
                    rows = self._rows_of_word[word] = array("I")
                    for gram in _word_grams(word):
                        self._words_of_gram[gram].append(rows)
                rows.append(row)

    def remove(self, key: str) -> None:
        with self._lock:
            if (row := self._rows.pop(key, None)) is not None:
                self._lengths[row] = 0

    def search(self, query: str, limit: int) -> dict[str, float]:
        """The best keys, best first. A score of 1 is an average text that holds the whole query."""
        with self._lock:
            lengths = np.array(self._lengths)
            if not lengths.any():
                return {}
            damping = _K1 * (1 - _B + _B * lengths * len(self) / lengths.sum())
            scores, whole = np.zeros(len(lengths)), 0.0
            for gram in dict.fromkeys(grams(query)):
                rows, counts = self._occurrences(gram, lengths)
                weight = self._idf(len(rows))
                scores[rows] += weight * counts * (_K1 + 1) / (counts + damping[rows])
                whole += weight
            best = np.argsort(-scores, kind="stable")[:limit]
            return {self._keys[row]: float(scores[row] / whole) for row in best if scores[row]}

    def weights(self, text: str) -> dict[str, float]:
        """The inverse document frequency of each of the text's grams."""
        with self._lock:
            lengths = np.array(self._lengths)
            return {g: self._idf(len(self._occurrences(g, lengths)[0])) for g in set(grams(text))}

    def _occurrences(self, gram: str, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.frombuffer(b"".join(self._words_of_gram.get(gram, ())), dtype=np.uintc)
        rows, counts = np.unique(rows[lengths[rows] > 0], return_counts=True)
        return rows, counts

    def _idf(self, texts: int) -> float:
        return math.log(1 + (len(self) - texts + 0.5) / (texts + 0.5))
