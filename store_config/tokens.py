"""Text to token ids, for the local models."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, Truncation

SENTENCEPIECE = "sentencepiece.bpe.model"

Text = str | tuple[str, str]
Tokens = tuple[list[int], list[int]]
"""Each token's id, and which text of a pair it belongs to."""

_START, _END, _UNKNOWN = 0, 2, 3


def tokenizer(folder: Path) -> Callable[[Sequence[Text], int], list[Tokens]]:
    """A function from texts or pairs, and the most tokens to keep of each, to their tokens.

    XLM-R's vocabulary comes in both forms. As tokenizer.json it takes 350 MB and two seconds.
    """
    if (folder / SENTENCEPIECE).exists():
        pieces = SentencePieceProcessor(model_proto=(folder / SENTENCEPIECE).read_bytes())
        return lambda texts, limit: [_xlm_r(pieces, text, limit) for text in texts]
    compiled = Tokenizer.from_file(folder / "tokenizer.json").compile()
    encode = partial(compiled.encode_batch, padding=None)
    return lambda texts, limit: [
        (each.ids, each.type_ids) for each in encode(texts, truncation=Truncation(limit))
    ]


def _xlm_r(pieces: SentencePieceProcessor, text: Text, limit: int) -> Tokens:
    """`<s> A </s>` or `<s> A </s> </s> B </s>`. XLM-R's ids are one above SentencePiece's."""
    parts = [
        [piece + 1 if piece else _UNKNOWN for piece in pieces.encode(part)]
        for part in ([text] if isinstance(text, str) else text)
    ]
    for _ in range(sum(map(len, parts)) + 2 * len(parts) - limit):
        max(parts, key=len).pop()
    ids = [_START, *[token for part in parts for token in (_END, *part, _END)][1:]]
    return ids, [0] * len(ids)
