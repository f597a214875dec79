"""sentence-transformers as it comes: PyTorch, 32-bit floats, batches of 32."""

import json
import sys
import time

from sentence_transformers import CrossEncoder, SentenceTransformer

request = json.load(sys.stdin)
embedder = SentenceTransformer(request["embedder"], device="cpu")
reranker = CrossEncoder(request["reranker"], device="cpu", max_length=384)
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
