"""The local embedder and reranker: fetched and converted once, then run in int8 on the CPU.

Every call here blocks, so async code goes through `asyncio.to_thread`.
`python -m store_config.encoders` fetches the configured models ahead of time.
"""

import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import ctranslate2
import numpy as np
from filelock import FileLock
from huggingface_hub import constants, snapshot_download
from tokenizers import Tokenizer, Truncation

from store_config.conversion import SOURCE_FILES, convert
from store_config.namespaces import label
from store_config.settings import settings
from store_config.text import standardise

_BATCH_TOKENS = 512  # small batches of like length waste the least on padding
_loading = threading.Lock()


class Encoder:
    """A sentence embedder or a cross-encoder."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        threads = min(os.cpu_count() or 1, 8)
        self._model = ctranslate2.Encoder(str(folder), compute_type="int8", intra_threads=threads)
        head = folder / "head.npy"
        self._head = np.load(head) if head.exists() else None

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """Unit vectors: the mean over each text's first 256 tokens."""
        vectors: list[list[float]] = [[] for _ in texts]
        for rows, output in self._run([standardise(text) for text in texts], max_tokens=256):
            for (row, length), states in zip(rows, np.array(output.last_hidden_state), strict=True):
                mean = states[:length].mean(axis=0)
                vectors[row] = (mean / np.linalg.norm(mean)).tolist()
        return vectors

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """How well each text answers the query, as a logit."""
        if self._head is None:
            raise ValueError("HAFIZ_RERANKER must name a cross-encoder.")
        scores = np.zeros(len(texts))
        pairs = [(standardise(query), standardise(text)) for text in texts]
        for rows, output in self._run(pairs, max_tokens=384):
            logits = np.array(output.pooler_output) @ self._head[:-1] + self._head[-1]
            scores[[row for row, _ in rows]] = logits
        return [float(score) for score in scores]

    def _run(
        self, inputs: Sequence[str | tuple[str, str]], max_tokens: int
    ) -> Iterator[tuple[list[tuple[int, int]], ctranslate2.EncoderForwardOutput]]:
        """Yield each batch's (position, length) pairs with the model's output."""
        tokens = self._tokenizer.encode_batch(
            inputs, padding=None, truncation=Truncation(max_tokens)
        )
        waiting = sorted(range(len(tokens)), key=lambda row: -len(tokens[row]))
        while waiting:
            size = max(1, _BATCH_TOKENS // len(tokens[waiting[0]]))
            rows, waiting = waiting[:size], waiting[size:]
            output = self._model.forward_batch(
                [tokens[row].ids for row in rows],
                token_type_ids=[tokens[row].type_ids for row in rows],
            )
            yield [(row, len(tokens[row])) for row in rows], output


def encoder(name: str) -> Encoder:
    """The model with this Hugging Face name, or in this folder. It is loaded once."""
    with _loading:
        return _load(name)


@cache
def _load(name: str) -> Encoder:
    return Encoder(_converted(name))


def prepare() -> None:
    """Fetch and convert the local models that the settings name, showing progress."""
    for name in (settings().embeddings, settings().reranker):
        if name != "off" and not name.startswith("openai:"):
            _converted(name)


def _converted(name: str) -> Path:
    """The converted model's folder. It appears whole or not at all, so interruption is safe."""
    local = Path(name).expanduser()
    identity = str(local.resolve()) if local.is_dir() else name
    target = Path(constants.HF_HOME, "hafiz-int8", label(identity)[-200:])
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            partial = Path(f"{target}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                if not local.is_dir():
                    local = Path(snapshot_download(name, allow_patterns=SOURCE_FILES))
                convert(local, partial)
            except Exception as error:
                raise RuntimeError(
                    f"Cannot load the model {name!r}: {str(error).splitlines()[0]}. Give a "
                    f"Hugging Face name, or a folder with {', '.join(SOURCE_FILES)}."
                ) from error
            partial.rename(target)
    return target


if __name__ == "__main__":
    prepare()
