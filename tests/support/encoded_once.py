"""The real embedder and reranker, which here run each text only once in a test session.

Hundreds of tests store the same few documents and say the same few things.
"""

from store_config.encoders import Encoder

_run = Encoder._run
_vectors = {}


def run(encoder, inputs, max_tokens):
    """Takes the place of `Encoder._run`."""
    known = _vectors.setdefault((encoder, max_tokens), {})
    if new := [each for each in dict.fromkeys(inputs) if each not in known]:
        known.update(zip(new, _run(encoder, new, max_tokens), strict=True))
    return [known[each] for each in inputs]
