"""The local embedder and reranker: fetched and converted once, then run in int8 on the CPU.

Every call here but `fetched` blocks, so async code goes through `asyncio.to_thread`.
`python -m store_config.encoders` fetches the configured models ahead of time.
"""

import asyncio
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import ctranslate2
import numpy as np
from cachetools import LRUCache
from filelock import FileLock
from huggingface_hub import constants, snapshot_download

from store_config.conversion import OPTIONAL_FILES, SOURCE_FILES, convert
from store_config.namespaces import label
from store_config.settings import settings
from store_config.text import standardise
from store_config.tokens import Text, tokenizer

_REVISIONS = {  # so that a change upstream cannot change the vectors; pin others as name@commit
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1": "1427fd652930e4ba29e8149678df786c240d8825",
}
_POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
}
_BATCH_TOKENS = 256  # small batches of like length waste the least on padding
_CORES = min(os.cpu_count() or 1, 8)
_loading = threading.Lock()
_fetcher = ThreadPoolExecutor(1)  # Those who wait for a download must not use up asyncio's threads.
_fetched = set(_REVISIONS)

recent_vectors: LRUCache[tuple[str, str], list[float]] = LRUCache(maxsize=1024)
"""By embedder and text. It is here because the server loads embeddings.py twice."""

if "X86_V4" in np.show_config("dicts")["SIMD Extensions"].get("found", ()):
    os.environ.setdefault("CT2_FORCE_CPU_ISA", "AVX512")  # CTranslate2 stops at AVX2 unless told


class Encoder:
    """A sentence embedder or a cross-encoder."""

    def __init__(self, folder: Path) -> None:
        self._tokenize = tokenizer(folder)
        # Each core takes whole batches. Cores that share one wait for each other at every layer.
        self._model = ctranslate2.Encoder(
            str(folder), compute_type="int8", inter_threads=_CORES, intra_threads=1
        )
        head, pooling = folder / "head.npy", folder / "pooling.txt"
        self._head = np.load(head) if head.exists() else None
        self._pool = _POOLINGS[pooling.read_text() if pooling.exists() else "mean"]

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """Unit vectors, pooled from each text's first 256 tokens."""
        vectors = self._run([standardise(text) for text in texts], max_tokens=256)
        return [(vector / np.linalg.norm(vector)).tolist() for vector in vectors]

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """How well each text answers the query, as a logit."""
        if self._head is None:
            raise ValueError("HAFIZ_RERANKER must name a cross-encoder.")
        pairs = [(standardise(query), standardise(text)) for text in texts]
        vectors = self._run(pairs, max_tokens=384)
        return [float(vector @ self._head[:-1] + self._head[-1]) for vector in vectors]

    def _run(self, inputs: Sequence[Text], max_tokens: int) -> list[np.ndarray]:
        """A vector for each input: a text's pooled tokens, or what a pair's score is read from."""
        tokens = self._tokenize(inputs, max_tokens)
        lengths = [len(ids) for ids, _ in tokens]
        waiting, batches = sorted(range(len(tokens)), key=lambda row: -lengths[row]), []
        while waiting:
            size = max(1, _BATCH_TOKENS // lengths[waiting[0]])
            batches.append(waiting[:size])
            del waiting[:size]
        vectors: dict[int, np.ndarray] = {}

        def forward(rows: list[int]) -> None:
            ids, types = zip(*(tokens[row] for row in rows), strict=True)
            output = self._model.forward_batch(list(ids), token_type_ids=list(types))
            if isinstance(inputs[0], str):
                for row, states in zip(rows, np.array(output.last_hidden_state), strict=True):
                    vectors[row] = self._pool(states[: lengths[row]]).copy()
            else:
                vectors.update(zip(rows, np.array(output.pooler_output), strict=True))

        with ThreadPoolExecutor(_CORES) as cores:
            list((cores.map if len(batches) > 1 else map)(forward, batches))
        return [vectors[row] for row in range(len(tokens))]


def encoder(name: str) -> Encoder:
    """The model with this Hugging Face name, or in this folder. It is loaded once."""
    with _loading:
        return _load(name)


@cache
def _load(name: str) -> Encoder:
    return Encoder(_converted(name))


async def fetched(name: str) -> None:
    """Wait until `pooling` can answer for this embedder, while the event loop serves others."""
    if name not in _fetched and not name.startswith("openai:"):
        await asyncio.get_running_loop().run_in_executor(_fetcher, _converted, name)
        _fetched.add(name)


@cache
def pooling(name: str) -> str:
    """How this embedder pools. Async code may call it once the model is `fetched`."""
    if name in _REVISIONS:
        return "mean"
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: (_converted(name) / "pooling.txt").read_text()).result()


def local_models() -> list[str]:
    """The embedder and the reranker that the settings name, unless hosted or off."""
    names = (settings().embeddings, settings().reranker)
    return [name for name in names if name != "off" and not name.startswith("openai:")]


def prepare() -> None:
    """Fetch and convert the local models, showing progress."""
    for name in local_models():
        _converted(name)


def _converted(name: str) -> Path:
    """The converted model's folder. It appears whole or not at all, so interruption is safe."""
    local = Path(name).expanduser()
    repository, _, revision = name.partition("@")
    revision = revision or _REVISIONS.get(name, "main")
    identity = str(local.resolve()) if local.is_dir() else f"{repository}@{revision}"
    target = Path(constants.HF_HOME, "hafiz-models", label(identity)[-200:])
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
                    files = SOURCE_FILES + OPTIONAL_FILES
                    local = Path(
                        snapshot_download(repository, revision=revision, allow_patterns=files)
                    )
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
