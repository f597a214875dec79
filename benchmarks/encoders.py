"""Embedding and reranking, against sentence-transformers running the same models."""

import time
from itertools import islice
from typing import Annotated

import numpy as np
import typer

from benchmarks.common import Corpus, Peers, ask_peer, passages, sentences
from store_config.encoders import encoder
from store_config.settings import settings
from store_config.text import standardise

CANDIDATES = 16  # the most that one search reranks


def main(
    corpus: Corpus,
    peers: Peers,
    texts: int = 256,
    queries: int = 16,
    onnx: Annotated[str, typer.Option(help="Quantise for avx2, avx512_vnni or arm64.")] = "",
) -> None:
    supply = map(standardise, passages(corpus))  # Hafiz would; now both read the same text
    documents = list(islice(supply, texts))
    searches = [(query, list(islice(supply, CANDIDATES))) for query in sentences(corpus)[:queries]]
    models = {"embedder": settings().embeddings, "reranker": settings().reranker}
    request = {**models, "texts": documents, "searches": searches, "onnx": onnx}
    theirs = ask_peer(peers, "encode.py", request)

    embedder, reranker = encoder(models["embedder"]), encoder(models["reranker"])
    embedder.embed(documents[:8])
    reranker.score(*searches[0])
    start = time.perf_counter()
    vectors = embedder.embed(documents)
    embedded = time.perf_counter()
    scores = [reranker.score(*search) for search in searches]
    ours = {"embedding": embedded - start, "reranking": time.perf_counter() - embedded}

    for work, count in (("embedding", texts), ("reranking", queries * CANDIDATES)):
        print(
            f"{work}: {count / ours[work]:.0f} passages/s against {count / theirs[work]:.0f}, "
            f"{theirs[work] / ours[work]:.2f}x the speed"
        )
    cosines = (np.array(vectors) * theirs["vectors"]).sum(axis=1)
    correlation = np.corrcoef(np.ravel(scores), np.ravel(theirs["scores"]))[0, 1]
    print(f"agreement: mean cosine {cosines.mean():.4f}, scores correlate at {correlation:.4f}")


if __name__ == "__main__":
    typer.run(main)
