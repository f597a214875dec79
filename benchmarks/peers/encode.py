"""sentence-transformers as it comes (PyTorch, 32-bit floats), or on its ONNX int8 back end."""

import json
import sys
import time
from tempfile import TemporaryDirectory

from sentence_transformers import (
    CrossEncoder,
    SentenceTransformer,
    export_dynamic_quantized_onnx_model,
)

request = json.load(sys.stdin)


def load(kind, name, **options):
    if not (processor := request["onnx"]):
        return kind(name, device="cpu", **options)
    with TemporaryDirectory() as folder:
        kind(name, device="cpu").save_pretrained(folder)
        export_dynamic_quantized_onnx_model(
            kind(folder, backend="onnx"), processor, folder, file_suffix="int8"
        )
        file = {"file_name": "onnx/model_int8.onnx"}
        return kind(folder, device="cpu", backend="onnx", model_kwargs=file, **options)


embedder = load(SentenceTransformer, request["embedder"])
reranker = load(CrossEncoder, request["reranker"], max_length=384)
embedder.max_seq_length = 256  # as Hafiz, so that both read the same tokens
searches = [[(query, text) for text in texts] for query, texts in request["searches"]]

embedder.encode(request["texts"][:8])
reranker.predict(searches[0])
start = time.perf_counter()
vectors = embedder.encode(request["texts"], normalize_embeddings=True).tolist()
embedded = time.perf_counter()
scores = [reranker.predict(pairs, activation_fn=lambda x: x).tolist() for pairs in searches]
seconds = {"embedding": embedded - start, "reranking": time.perf_counter() - embedded}
print(json.dumps({**seconds, "vectors": vectors, "scores": scores}))
